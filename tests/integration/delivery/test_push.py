"""Web Push, decrypted by a stand-in on loopback."""

import json
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from ipaddress import ip_address

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone
from hypothesis import example, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.config import devices, push_key
from approvals.delivery import concurrency, notices, outbox
from approvals.delivery.concurrency import Destination, Limiter
from approvals.delivery.transports import messages
from approvals.delivery.transports.push import contents, sending
from approvals.delivery.transports.webhook import http
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.subscriptions import Subscription
from approvals.models import Attempt, Delivery, Device, Event, Notice, Preference, StoredSecret
from tests.harness import push
from tests.harness.cast import set_policies
from tests.harness.receivers import hang
from tests.harness.waits import at_once, eventually
from tests.integration.audit.history import faults
from tests.integration.delivery.outbox import ended, failed_once
from tests.integration.devices import add_device, removals, server_key
from tests.integration.operations.backup.copying import lose_and_restore
from tests.integration.people import set_people_policies
from tests.integration.web.admin.pages import Visitor


def all_ended():
    eventually(lambda: not Notice.objects.exists() and not Delivery.objects.filter(state="waiting").exists())


def take_all(limiter):
    return [one.destination.medium for one in outbox.take(limiter) or ()]


@pytest.mark.slow
def test_a_push_says_what_a_notification_does_and_no_more(engine, cast, add_phone):
    set_people_policies()
    mine = add_phone(cast.reviewer)
    action = cast.agent.park(
        kind="also", preview="Private words", payload={"amount": 5, "order": 7, "to": "Private"}
    )

    [sent] = mine.wait_for()
    assert (sent.json["title"], sent.json["path"]) == ("Approval needed", f"actions/{action.id}/")
    assert sent.json["body"].startswith("Refund order 1042\nSummary: 5 for order 7\nKind: also\n")
    assert "Private" not in sent.text
    assert [sent.headers[name] for name in ("ttl", "urgency", "topic")] == [
        "86400",
        "high",
        sent.json["topic"],
    ]
    assert ended().state == "sent"
    assert Device.objects.get().last_sent_at


@pytest.mark.slow
def test_a_burst_is_one_topic_that_counts_them_all_and_a_timeout_another(
    engine, cast, add_phone, time_machine
):
    set_policies('[[policy]]\nname = "Brief"\ntimeout = "1h"\non_timeout = "reject"')
    mine = add_phone(cast.reviewer)
    for _ in range(8):
        for _ in range(3):
            cast.agent.park()
        eventually(lambda: not Notice.objects.exists())
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    all_ended()
    burst = [one.json for one in mine.pushes]
    assert sum(one["count"] for one in burst) == 24
    assert len(burst) <= 5
    assert {one["topic"] for one in burst} == {contents.WAITING}
    assert (burst[-1]["path"], burst[-1]["body"].splitlines()[5]) == (
        "",
        f"and {burst[-1]['count'] - 5} more",
    )

    time_machine.shift(timedelta(hours=2))
    lifecycle.sweep_due()
    late = mine.wait_for(len(burst) + 1)[-1]
    assert (late.headers["topic"], late.headers["urgency"]) == (contents.TIMED_OUT, "normal")


_LINES = st.builds(lambda text, times: text * times, st.text(min_size=1, max_size=4), st.integers(1, 500))


@pytest.mark.slow
@examples(max_examples=20)
@given(line=_LINES, count=st.integers(1, 1000))
@example(line="😀" * 500, count=1)
@example(line="e" + "\U000e0100" * 499, count=1000)
@example(line='"\\\x00\ud800' * 125, count=1)
def test_any_text_fits_a_push(line, count):
    line = messages._safe_line(line)
    entry = messages.MessageEntry("Approval needed", line, [("Summary", line)] * 12, "")
    shown = contents.of(messages.Message(entry.heading, [entry] * min(count, 10), count, count > 1), ["new"])
    browser = push.Subscription("http://127.0.0.1")
    body = sending._encrypted(Subscription.read(browser.fields), shown)
    assert len(body) <= 3072
    assert json.loads(browser.decrypt(body)) == asdict(shown)


def test_devices_are_told_exactly_when_their_owners_are_mailed(cast, add_phone, settings):
    settings.HITL_EMAIL_ENABLED = True
    set_people_policies()
    add_phone(cast.teammate)  # so that no device has its owner's id
    for person in (cast.admin, cast.auditor, cast.outsider, cast.reviewer, cast.teammate):
        add_phone(person)

    def told(**ask):
        cast.agent.park(**ask)
        notices.distribute()
        mailed = set(Delivery.objects.filter(medium="email").values_list("user__username", flat=True))
        pushed = Delivery.objects.filter(medium="push").values_list("device", flat=True)
        assert sorted(pushed) == [one.id for one in Device.objects.filter(user__username__in=mailed)]
        Delivery.objects.all().delete()
        return mailed

    assert told() == {"reviewer", "teammate"}
    assert told(kind="only", requested_by="teammate") == {"teammate"}
    assert told(kind="excluded", requested_by="teammate") == {"reviewer"}
    assert told(kind="also") == {"outsider", "reviewer", "teammate"}
    Preference.objects.create(user=cast.outsider.user, muted=["new"])
    User.objects.filter(username="reviewer").update(is_active=False)
    assert told(kind="also") == {"teammate"}


@pytest.mark.slow
def test_what_waits_is_not_sent_to_whoever_may_no_longer_hear_it(start_engine, cast, add_phone):
    for person in (cast.lead, cast.outsider, cast.admin):
        person.user.groups.set(cast.reviewer.user.groups.all())
    kept, removed = add_phone(cast.reviewer), add_phone(cast.reviewer)
    others = [add_phone(person) for person in (cast.lead, cast.outsider, cast.admin)]
    cast.agent.park()
    notices.distribute()
    assert Delivery.objects.count() == 5

    devices.remove(Device.objects.filter(id=removed.device.id), devices.Removal.ASKED, actor=COMMAND_LINE)
    cast.lead.user.groups.clear()
    User.objects.filter(username="outsider").update(is_active=False)
    Preference.objects.create(user=cast.admin.user, muted=["new"])
    start_engine()
    all_ended()
    assert [len(one.pushes) for one in (kept, removed, *others)] == [1, 0, 0, 0, 0]


@pytest.mark.slow
def test_each_device_is_retried_ended_or_given_up_by_itself(engine, cast, add_phone, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    monkeypatch.setattr(outbox, "_RETRY_AFTER_S", [0.01] * 5)

    def quoting(handler):
        return 403, handler.path.encode()

    phones = [
        add_phone(cast.reviewer, *answers) for answers in ([201], [429, 503, 201], [404], [410], [quoting])
    ]
    cast.agent.park()
    all_ended()
    eventually(lambda: Device.objects.count() == 3)

    assert [len(one.pushes) for one in phones] == [1, 3, 1, 1, 1]
    assert [one.last_error for one in Device.objects.all()] == ["", "", "HTTP 403"]
    assert removals() == [("reviewer", "hitl", "gone")] * 2
    assert faults() == []

    admin = Visitor(cast.admin)
    paths = [
        "/admin/approvals/delivery/",
        *(f"/admin/approvals/delivery/{one.id}/change/" for one in Delivery.objects.all()),
    ]
    pages = "".join(admin.open(path).html for path in paths)
    assert "Phone (reviewer)" in pages
    with connection.cursor() as cursor:
        tables = connection.introspection.django_table_names(only_existing=True)
        stored = [(cursor.execute(f'SELECT * FROM "{table}"'), cursor.fetchall())[1] for table in tables]
    everything = f"{pages}{stored}{caplog.text}"
    secrets = [value.rpartition("/")[2] for one in phones for value in one.fields.values()]
    assert [one for one in [*secrets, "PRIVATE KEY"] if one in everything] == []


@pytest.mark.slow
def test_a_push_waits_for_as_long_as_its_service_asks_within_reason(engine, cast, add_phone, monkeypatch):
    monkeypatch.setattr(outbox, "_RETRY_AFTER_S", [60])

    def busy(asked, handler):
        handler.send_response(429)
        handler.send_header("retry-after", asked)
        handler.end_headers()

    minutes = {"600": 10, "1": 1, "9" * 5000: 60, "soon": 1}
    phones = [add_phone(cast.reviewer, partial(busy, asked)) for asked in minutes]
    cast.agent.park()
    waiting = [failed_once(device=one.device) for one in phones]
    waits = [(one.due_at - one.attempts.get().ended_at) // timedelta(minutes=1) for one in waiting]
    assert waits == list(minutes.values())


@pytest.mark.slow
def test_the_admin_is_warned_only_while_no_device_is_reached(engine, cast, add_phone):
    admin = Visitor(cast.admin)
    add_phone(cast.reviewer, 403)
    cast.agent.park()
    all_ended()
    link = admin.open("/admin/").links["No device is being reached by push: HTTP 403."]
    assert "Given up" in admin.open(link).text
    add_phone(cast.teammate)
    cast.agent.park()
    all_ended()
    assert "No device" not in admin.open("/admin/").text


@pytest.mark.slow
def test_a_name_that_leads_to_a_private_address_and_a_redirect_are_not_followed(
    engine, cast, push_service, receiver, settings, monkeypatch
):
    monkeypatch.setattr(http, "look_up", lambda host: [ip_address("127.0.0.1")])
    settings.HITL_ALLOWED_TARGETS = ["listed.example"]
    elsewhere = receiver()

    def redirect(handler):
        handler.send_response(307)
        handler.send_header("location", f"http://listed.example:{elsewhere.port}/")
        handler.end_headers()

    hidden = add_device(cast.reviewer, push.Subscription(f"http://hidden.example:{elsewhere.port}"))
    moved = add_device(cast.reviewer, push.Subscription(f"http://listed.example:{receiver(redirect).port}"))
    cast.agent.park()
    assert "HITL_ALLOWED_TARGETS" in failed_once(device=hidden).attempts.first().summary
    assert "redirects are not followed" in failed_once(device=moved).attempts.first().summary
    assert not elsewhere.requests


@pytest.mark.slow
def test_devices_that_hang_delay_nothing_else(
    engine, cast, add_phone, mailbox, receiver, add_channel, monkeypatch
):
    monkeypatch.setattr(concurrency, "_CROWDED", 4)
    monkeypatch.setattr(concurrency, "_FULL", 8)
    hanging = [add_phone(cast.teammate, hang) for _ in range(10)]
    cast.agent.park()
    for one in hanging:
        one.wait_for()

    mine, chat, hook = add_phone(cast.reviewer), receiver(), receiver()
    add_channel(chat)
    cast.reviewer.approve(cast.agent.park(callback_url=hook.url))
    cast.agent.park()
    for one in (mine, chat, hook):
        one.wait_for()
    eventually(lambda: ["reviewer@example.com"] in [one.recipients for one in mailbox.messages])
    stuck = Attempt.objects.filter(delivery__device__user=cast.teammate.user)
    assert list(stuck.values_list("ended_at", flat=True)) == [None] * 10


def test_pushes_go_last_and_have_a_bound_of_their_own(cast, add_phone, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "_BATCH", 4)
    monkeypatch.setattr(outbox, "_PUSHES_IN_BATCH", 2)
    for _ in range(6):
        add_phone(cast.reviewer)
    cast.agent.park()
    notices.distribute()
    cast.reviewer.approve(cast.agent.park(callback_url=receiver().url))
    assert take_all(Limiter([])) == ["webhook", "push", "push"]

    nearly_full = Limiter([Destination("push", str(one), str(one)) for one in range(511)])
    assert take_all(nearly_full) == ["push"]
    assert outbox.next_due(nearly_full) > timezone.now()  # so the engine sleeps
    cast.reviewer.approve(cast.agent.park(callback_url=receiver().url))
    assert take_all(nearly_full) == ["webhook"]


def test_the_key_is_made_once_however_many_ask_at_once(database):
    def ask():
        try:
            return server_key()
        finally:
            connection.close()

    assert push_key.current() is None
    assert set(at_once([ask] * 6)) == {push_key.current().public}
    assert Event.objects.filter(type="delivery.push_key_created").count() == 1


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["the secret key", "its row"])
def test_after_a_lost_key_nothing_is_sent_until_a_device_subscribes_again(
    engine, cast, add_phone, settings, loss
):
    old = add_phone(cast.reviewer)
    if loss == "its row":
        StoredSecret.objects.all().delete()
    else:
        settings.SECRET_KEY = "another secret key"
    stored = list(StoredSecret.objects.values())
    cast.agent.park()
    assert "must be added again" in ended().remark
    assert list(StoredSecret.objects.values()) == stored  # the worker may only have been given the wrong key

    new = add_phone(cast.reviewer)
    cast.agent.park()
    all_ended()
    assert (len(old.pushes), len(new.pushes), devices.stopped(cast.reviewer.user)) == (0, 1, [old.device])


@pytest.mark.slow
def test_devices_and_the_key_survive_a_backup(start_engine, cast, add_phone, tmp_path):
    mine, removed = add_phone(cast.reviewer), add_phone(cast.reviewer)
    cast.agent.park()
    notices.distribute()
    devices.remove(Device.objects.filter(id=removed.device.id), devices.Removal.ASKED, actor=COMMAND_LINE)
    lose_and_restore(tmp_path / "backup.hitl")
    start_engine()
    all_ended()
    assert (len(mine.pushes), len(removed.pushes), faults()) == (1, 0, [])
