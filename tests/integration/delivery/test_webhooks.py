import threading
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from approvals import health, keyring
from approvals.db.transactions import write_transaction
from approvals.delivery import engine as outbox_engine
from approvals.delivery import outbox
from approvals.delivery.concurrency import Destination, Limiter
from approvals.delivery.transports.base import SendResult, failure
from approvals.delivery.transports.webhook.transport import WebhookTransport
from approvals.models import Agent, Attempt, Delivery
from tests.harness.receivers import hang
from tests.harness.waits import eventually
from tests.integration.delivery.outbox import ended, failed_once
from tests.integration.delivery.support import plain, settled


def queue_more(action, count):
    now = timezone.now()
    more = [
        Delivery(event_type="action.settled", action_id=action.id, created_at=now, due_at=now)
        for _ in range(count)
    ]
    with write_transaction():
        Delivery.objects.bulk_create(more)
        outbox.wake()


@pytest.mark.slow
def test_after_500_and_500_it_is_delivered_under_one_id(engine, cast, receiver, time_machine):
    hook = receiver((500, b"broken \0 \xff"), 500, 200)
    cast.reviewer.approve(cast.agent.park(callback_url=hook.url))

    first, second = hook.wait_for(2)
    due_at = failed_once(tries=2).due_at
    assert 5 <= (due_at - Attempt.objects.last().ended_at).total_seconds() < 6
    time_machine.move_to(due_at)
    delivery = ended(state="sent")
    assert {one.headers["webhook-id"] for one in hook.requests} == {str(delivery.id)}
    assert 1 <= second.at - first.at < 5
    assert len(hook.requests) == 3
    assert list(delivery.attempts.values_list("succeeded", "summary", "detail")) == [
        (False, "HTTP 500", "broken \ufffd \ufffd"),
        (False, "HTTP 500", "ok"),
        (True, "HTTP 200", ""),
    ]


def test_a_ready_run_arrives_with_its_actions_and_no_checkpoint(engine, cast, receiver):
    hook = receiver()
    run = cast.agent.park_run(callback_url=hook.url, checkpoint={"token": "kept back"})
    cast.reviewer.approve(run.actions.get())

    [request] = hook.wait_for()
    assert request.json["type"] == "run.ready"
    assert [one["status"] for one in request.json["data"]["actions"]] == ["approved"]
    assert b"kept back" not in request.body


@pytest.mark.parametrize(("hours_ago", "old_one_works"), [(23, True), (25, False)])
def test_the_previous_secret_signs_too_for_a_day(engine, cast, receiver, hours_ago, old_one_works):
    hook, old = receiver(), cast.agent.agent
    rotated_at = timezone.now() - timedelta(hours=hours_ago)
    Agent.objects.update(
        secret_seed="new", previous_secret_seed=old.secret_seed, secret_rotated_at=rotated_at
    )
    settled(cast, hook.url)

    [request] = hook.wait_for()
    assert Webhook(keyring.webhook_secret("new")).verify(request.body, request.headers)
    try:
        worked = bool(Webhook(old.webhook_secret).verify(request.body, request.headers))
    except WebhookVerificationError:
        worked = False
    assert worked == old_one_works


def test_it_backs_off_for_three_days_and_then_gives_up(cast, time_machine):
    settled(cast, "http://127.0.0.1/never-called")
    first = timezone.now()
    while due_at := outbox.next_due(Limiter([])):
        time_machine.move_to(max(due_at, first) + timedelta(milliseconds=1))
        [taken] = outbox.take(Limiter([]))
        outbox.record([outbox.EndedAttempt(taken, failure("HTTP 500"), timezone.now())])

    assert Delivery.objects.get().state == "failed"
    assert timedelta(days=3) <= Attempt.objects.last().started_at - first < timedelta(days=3, hours=8)


@pytest.mark.slow
def test_a_slow_attempt_keeps_its_lease_and_a_clean_stop_hands_it_back(
    start_engine, cast, receiver, monkeypatch
):
    monkeypatch.setattr(outbox_engine, "_RENEW_S", 0.1)
    hook = receiver(hang, 200)
    stop = start_engine()
    settled(cast, hook.url)
    hook.wait_for()
    leased_until = Delivery.objects.get().due_at
    eventually(lambda: Delivery.objects.get().due_at > leased_until)

    stop.set()
    eventually(lambda: Delivery.objects.get().due_at < leased_until - timedelta(seconds=1))


@pytest.mark.slow
def test_receivers_that_hang_with_hundreds_queued_hold_up_no_other(engine, cast, receiver):
    shared = receiver(lambda handler: hang(handler) if handler.path == "/hook" else 200)
    stuck = [shared, *(receiver(hang) for _ in range(4))]
    for hook in stuck:
        queue_more(settled(cast, hook.url), 100)
    eventually(lambda: not Delivery.objects.filter(receiver="").exists())
    for hook in stuck:
        hook.wait_for(8)

    for hook, path in ((receiver(), "/hook"), (shared, "/another-path")):
        count = len(hook.requests)
        settled(cast, hook.url.replace("/hook", path))
        decided = time.monotonic()
        assert hook.wait_for(count + 1)[-1].at - decided < 3
    assert [len(hook.requests) for hook in stuck] == [9, 8, 8, 8, 8]


def test_in_a_crowd_only_a_receiver_with_nothing_open_is_admitted():
    def to(host):
        return Destination("webhook", f"https://{host}.example", f"the path of {host}")

    limiter = Limiter([to(number) for number in range(256)])
    assert not limiter.admit(to(1))
    assert limiter.admit(to("fresh"))


@pytest.mark.postgres_only
def test_several_engines_send_each_delivery_once(start_engine, cast, receiver):
    hook = receiver()
    for _ in range(3):
        start_engine()
    queue_more(settled(cast, hook.url), 99)

    eventually(lambda: Delivery.objects.filter(state="sent").count() == 100)
    assert len(hook.requests) == len({one.headers["webhook-id"] for one in hook.requests}) == 100


@pytest.mark.slow
def test_a_bad_row_and_an_outage_stop_nothing_and_repeat_nothing(start_engine, cast, receiver, monkeypatch):
    hook = receiver()
    bad, good = settled(cast, hook.url), settled(cast, hook.url)
    prepare, record, outages = WebhookTransport.prepare, outbox.record, [OperationalError("gone")] * 3

    def record_once_it_is_back(batch):
        if outages:
            raise outages.pop()
        record(batch)

    monkeypatch.setattr(outbox, "record", record_once_it_is_back)
    monkeypatch.setattr(
        WebhookTransport, "prepare", lambda self, one: prepare(self, one) if one.action == good else 1 / 0
    )
    start_engine()

    assert ended(action=good.id).state == "sent"
    assert "in hitl itself" in failed_once(action=bad.id).attempts.first().summary
    assert len(hook.requests) == 1


@pytest.mark.slow
def test_erasure_clears_replies_even_one_still_on_its_way_and_ends_the_attempts(engine, cast, receiver):
    hook = receiver((500, b"about Ann"), lambda handler: hang(handler) and (500, b"about Ann"))
    action = settled(cast, hook.url)
    hook.wait_for(2)
    with write_transaction():
        Delivery.objects.erase_about([action.id])
    hook.released.set()

    eventually(lambda: not Attempt.objects.filter(ended_at=None).exists())
    assert list(Attempt.objects.values_list("summary", "detail")) == [("HTTP 500", "")] * 2
    assert list(Delivery.objects.values_list("state", "due_at", "receiver")) == [("dropped", None, "")]


def test_only_what_ended_a_month_ago_is_pruned(cast, time_machine):
    settled(cast, "http://127.0.0.1/never-called")
    [taken] = outbox.take(Limiter([]))
    outbox.record([outbox.EndedAttempt(taken, SendResult(True, "HTTP 200"), timezone.now())])
    waiting = settled(cast, "http://127.0.0.1/never-called")
    assert not outbox.prune()

    time_machine.move_to(timezone.now() + timedelta(days=31))
    assert outbox.prune()
    assert Delivery.objects.get().action_id == waiting.id
    assert not Attempt.objects.exists()


@pytest.mark.slow
@pytest.mark.postgres_only
def test_it_goes_on_after_its_connections_are_cut(engine, cast, receiver, mailbox):
    hook = receiver(hang, 200)
    first = settled(cast, hook.url)
    hook.wait_for()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    hook.released.set()
    cast.agent.park(title="After the cut")
    second = settled(cast, hook.url)

    assert ended(action=first.id, medium="webhook").state == "sent"
    assert ended(action=second.id, medium="webhook").state == "sent"
    eventually(lambda: any("After the cut" in plain(mail) for mail in mailbox.messages))


@pytest.mark.slow
def test_a_stuck_dispatcher_shows_and_does_not_hold_up_stopping(database, settings, monkeypatch):
    answered, stop = threading.Event(), threading.Event()
    settings.HITL_DATABASE_TIMEOUT = 1
    monkeypatch.setattr(outbox, "next_due", lambda limiter: answered.wait() and None)
    monkeypatch.setattr(outbox_engine, "_POLL_S", 0.05)  # the other loop's passes must not hide it
    monkeypatch.setattr(outbox_engine, "_GRACE_S", 0.1)
    thread = threading.Thread(target=outbox_engine.run, args=[stop])
    thread.start()
    try:
        eventually(lambda: "deliveries" in health.stalled())
        stop.set()
        eventually(lambda: not thread.is_alive())
    finally:
        stop.set()
        answered.set()
    eventually(lambda: "deliveries" not in health.stalled())
