from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from standardwebhooks import Webhook

from approvals.models import Delivery
from hitl_client import Ask, Client, NotApproved, Workflow, _records
from tests.harness.receivers import hang
from tests.integration.delivery.outbox import ended
from tests.integration.delivery.support import settled


def test_a_decision_arrives_signed_exact_and_without_its_context(agent, reviewer, receiver):
    hook = receiver()
    action = agent.park(callback_url=hook.url, context={"summary": "private"})
    reviewer.reject(action, comment="Use €40, not €400")

    [request] = hook.wait_for()
    event = Webhook(agent.read("/me")["webhook_secret"]).verify(request.body, request.headers)
    expected = agent.action(action)
    del expected["context"]
    assert event == {"type": "action.settled", "timestamp": expected["updated_at"], "data": expected}
    assert event["data"]["decision"]["comment"] == "Use €40, not €400"
    assert ended().state == "sent"


def like_express(handler):
    return 413 if len(handler.received.body) > 100 * 1024 else 200


def test_a_receiver_that_answers_413_gets_the_short_form_at_once(server, cast, agent, reviewer, receiver):
    hook, text = receiver(like_express), "x" * 30_000
    action = agent.park(callback_url=hook.url, preview=text, payload={"text": text}, editable=None)
    reviewer.approve(action)

    whole, short = hook.wait_for(2)
    assert short.headers["webhook-id"] == whole.headers["webhook-id"]
    event = Webhook(agent.read("/me")["webhook_secret"]).verify(short.body, short.headers)
    names = {
        name: whole.json["data"][name] for name in ("id", "status", "title", "inbox_url", "kind", "run_id")
    }
    assert event == whole.json | {"short": True, "data": names}
    [attempt] = ended(state="sent").attempts.all()
    assert attempt.summary == "HTTP 413, then the short form: HTTP 200"

    told = Client(server.url, cast.agent.key).verify_webhook(short.body, short.headers)
    assert told.action.approval().payload == {"text": text}
    with pytest.raises(NotApproved):
        _records.parse_event(event).action.approval()  # as 0.2.0 does, which fetches nothing


def test_a_run_is_resumed_from_the_short_form(server, cast, reviewer, receiver):
    hook, text = receiver(like_express), "x" * 30_000
    echo = Workflow("echo", lambda run: run.state, client=Client(server.url, cast.agent.key))
    run = echo.park("kept", Ask("note.send", "Send it", text, payload=text), callback_url=hook.url)
    reviewer.approve({"id": run.actions[0].id})

    _, short = hook.wait_for(2)
    assert len(short.body) < 1000
    assert _records.parse_event(short.json).run.status == "ready"  # all that 0.2.0 goes by
    assert echo.handle_webhook(short.body, short.headers).result == "kept"


def test_each_attempt_says_how_things_stand_then(agent, reviewer, receiver):
    hook = receiver(lambda handler: hang(handler) and 500, 200)
    action = agent.park(callback_url=hook.url)
    reviewer.approve(action)
    hook.wait_for()
    agent.ok(f"/actions/{action['id']}/cancel")
    hook.released.set()

    told = [(one.json["type"], one.json["data"]["status"]) for one in hook.wait_for(3)]
    assert told[0] == ("action.settled", "approved")
    assert set(told[1:]) == {("action.settled", "expired"), ("action.withdrawn", "expired")}


def test_what_a_kill_cuts_off_or_never_starts_is_delivered_after_the_restart(start_server, cast, receiver):
    hook, other = receiver(hang, 200), receiver()
    server = start_server()
    server.api(cast.reviewer).approve(server.api(cast.agent).park(callback_url=hook.url))
    hook.wait_for()
    server.kill()
    cut_off = Delivery.objects.get()
    assert cut_off.state == "waiting"
    assert cut_off.due_at - timezone.now() < timedelta(seconds=10)
    settled(cast, other.url)  # committed, with nobody to send it

    server.start()
    assert {one.headers["webhook-id"] for one in hook.wait_for(2)} == {str(cut_off.id)}
    assert other.wait_for()[0].json["data"]["status"] == "approved"
    attempts = ended(id=cut_off.id).attempts.all()
    assert [(bool(one.ended_at), one.succeeded) for one in attempts] == [(False, False), (True, True)]


@pytest.mark.postgres_only
def test_an_answer_that_comes_after_the_connections_were_cut_is_still_recorded(start_server, cast, receiver):
    hook = receiver(hang)
    start_server()
    settled(cast, hook.url)
    hook.wait_for()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    connection.pool.drain()
    hook.released.set()

    assert ended().state == "sent"
    assert len(hook.requests) == 1
