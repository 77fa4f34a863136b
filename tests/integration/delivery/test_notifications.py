import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals import lifecycle
from approvals.delivery import notices
from approvals.models import Action, Attempt, Channel, Delivery, Notice, Preference
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.receivers import hang
from tests.harness.waits import eventually
from tests.integration.delivery.outbox import ended, failed_once
from tests.integration.delivery.support import plain


@pytest.mark.slow
def test_each_step_of_a_timeline_reaches_the_right_people_and_channels(
    engine, cast, mailbox, receiver, add_channel, time_machine
):
    set_policies("""[[policy]]
        name = "Refunds"
        timeout = "1h"
        escalate = [{ team = "Leads", timeout = "4h" }]
        on_timeout = "reject" """)
    assert all([cast.reviewer, cast.lead, cast.outsider])
    hook = receiver()
    add_channel(hook, "Leads")
    action = cast.agent.park()
    mailbox.wait_for()

    while (action := Action.objects.get()).is_pending:
        count = len(mailbox.messages) + (1 if action.remind_at and not action.step else 2)
        time_machine.move_to(action.due_at + timedelta(seconds=1))
        lifecycle.sweep_due()
        mailbox.wait_for(count)
        eventually(lambda: not Delivery.objects.filter(state="waiting").exists())

    def told(name):
        return [one["Subject"].partition(":")[0] for one in mailbox.messages if one["To"].startswith(name)]

    later = ["Escalated", "Reminder", "Timed out and rejected"]
    assert told("reviewer")[0] == "Approval needed"
    assert told("reviewer")[-3:] == told("lead") == [one.json["title"] for one in hook.requests] == later
    assert told("outsider") == []


@pytest.mark.slow
def test_a_burst_of_500_becomes_a_few_digests_that_count_them_all(engine, cast, mailbox, time_machine):
    assert cast.reviewer
    for _ in range(20):
        cast.agent.park_run(*[an_ask()] * 25)
        eventually(lambda: not Notice.objects.exists())
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    eventually(lambda: not Delivery.objects.filter(state="waiting").exists())

    counts = [int(re.fullmatch(r"Approvals: (\d+) new", one["Subject"])[1]) for one in mailbox.messages]
    assert sum(counts) == 500
    assert len(counts) <= 7
    assert plain(mailbox.messages[0]).count("Refund order 1042") == 10


def test_a_digest_puts_the_urgent_first_and_says_when_it_is_cut_short(
    start_engine, cast, mailbox, monkeypatch
):
    monkeypatch.setattr(notices, "_MAX_MENTIONS", 12)
    assert cast.reviewer
    cast.agent.park_run(*[an_ask()] * 14, an_ask(title="Fire", priority="urgent"))
    start_engine()

    [mail] = mailbox.wait_for()
    assert mail["Subject"] == "Approvals: 12 new, and more"
    assert plain(mail).splitlines()[2] == "Approval needed: Fire"


@pytest.mark.parametrize(
    "change",
    [
        lambda cast, action: cast.reviewer.approve(action),
        lambda cast, action: Action.objects.update(expires_at=timezone.now()),
        lambda cast, action: cast.reviewer.user.groups.clear(),
        lambda cast, action: User.objects.update(is_active=False),
        lambda cast, action: Preference.objects.create(user=cast.reviewer.user, muted=["new"]),
    ],
    ids=["decided", "past its deadline", "left the team", "deactivated", "turned off"],
)
def test_nothing_is_sent_once_there_is_no_point(start_engine, cast, mailbox, change):
    assert cast.reviewer
    action = cast.agent.park()
    notices.distribute()
    change(cast, action)
    start_engine()

    assert ended().state == "dropped"
    assert not mailbox.messages


def test_with_nobody_to_tell_a_batch_of_notices_costs_a_few_queries(cast):
    cast.agent.park_run(*[an_ask()] * 100)
    with CaptureQueriesContext(connection) as queries:
        notices.distribute()
    assert len(queries) <= 8
    assert not Notice.objects.exists()
    assert not Delivery.objects.exists()


def test_one_notice_that_cannot_be_addressed_loses_no_other(cast, mailbox):
    assert cast.reviewer
    first = cast.agent.park()
    Notice.objects.create(reason="defaulted", created_at=timezone.now())  # about nothing
    second = cast.agent.park()
    notices.distribute()

    assert [one for one, _ in Delivery.objects.get().mentions] == [str(first.id), str(second.id)]
    assert not Notice.objects.exists()


@pytest.mark.one_database
def test_an_agents_title_stays_text_in_headers_and_html(engine, cast, mailbox):
    assert cast.reviewer
    title = (
        "Hi\r\nBcc: eve@example.com\u2028=?utf-8?q?other?= <a href=//e.example>€40</a> \u202e " + "long " * 80
    )
    cast.agent.park(title=title)

    [mail] = mailbox.wait_for()
    assert mail.recipients == ["reviewer@example.com"]
    assert "Bcc" not in mail
    shown = "Hi Bcc: eve@example.com =?utf-8?q?other?= <a href=//e.example>€40</a> \ufffd long"
    assert mail["Subject"].replace("\u200b", "").strip().startswith(f"Approval needed: {shown}")
    assert "&lt;a href=//e.example&gt;€40" in mail.get_body(["html"]).get_content()


@pytest.mark.slow
def test_mail_that_is_refused_is_tried_again(engine, cast, mailbox):
    assert cast.reviewer
    mailbox.refusals.append("451 Greylisted")
    cast.agent.park()

    first, second = ended(state="sent").attempts.all()
    assert (first.summary, first.detail, second.succeeded) == (
        "The mail server answered 451",
        "Greylisted",
        True,
    )
    assert len(mailbox.messages) == 1


@pytest.mark.slow
def test_a_channel_that_hangs_delays_no_mail_channel_or_webhook(engine, cast, mailbox, receiver, add_channel):
    assert cast.reviewer
    stuck, live, hook = receiver(hang), receiver(), receiver()
    channel = add_channel(stuck)
    channel.url += "?rto=50"
    channel.save()
    add_channel(live)
    cast.agent.park()
    stuck.wait_for()

    action = cast.agent.park(title="Second", callback_url=hook.url)
    eventually(lambda: any("Second" in one.json["message"] for one in live.requests))
    eventually(lambda: any("Second" in plain(one) for one in mailbox.messages))
    cast.reviewer.approve(action)
    hook.wait_for()
    assert len(stuck.requests) == 1
    assert not Attempt.objects.get(delivery__channel=channel).ended_at


@pytest.mark.slow
def test_a_dead_channel_shows_leaks_no_url_and_gets_one_digest_on_its_return(
    start_engine, cast, receiver, add_channel, caplog, monkeypatch
):
    caplog.set_level("DEBUG")
    monkeypatch.setattr("approvals.delivery.outbox._RETRY_AFTER_S", [3600])
    hook = receiver((404, b"no such hook: /s3cret-token"), 200)
    add_channel(hook)
    start_engine()
    cast.agent.park()
    first = failed_once()
    channel = Channel.objects.get()
    assert (bool(channel.failing_since), channel.last_error) == (True, "HTTP 404")

    cast.agent.park()
    ended(state="sent")
    assert [one.json["title"] for one in hook.requests] == ["Approval needed", "Approvals: 2 new"]
    assert ended(id=first.id).remark == "It was joined to a later message."
    assert Channel.objects.get().failing_since is None
    stored = [list(model.objects.values()) for model in (Channel, Delivery, Attempt)]
    assert "s3cret" not in f"{stored}{caplog.text}"
