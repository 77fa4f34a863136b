import re

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from approvals.delivery import notices, outbox
from approvals.delivery.lanes import Traffic
from approvals.delivery.sending import Outcome, failure
from approvals.models import Channel, Content, Delivery, Event, Notice
from tests.admin.pages import Visitor
from tests.delivery.outbox import ended, failed_once
from tests.harness.waits import eventually

CHANNELS, DELIVERIES = "/admin/approvals/channel/", "/admin/approvals/delivery/"


@pytest.fixture
def admin(client, cast):
    client.force_login(cast.admin.user)
    return client


def channel_form(url, **fields):
    team = Group.objects.get(name="Reviewers").id
    return {"name": "#refunds", "team": team, "url": url, "wanted": ["new"], "is_active": "on", **fields}


def recorded(noun):
    events = Event.objects.filter(type__startswith=f"{noun}.").order_by("position")
    return [one.type.partition(".")[2] for one in events]


def test_a_channel_is_added_tested_and_changed_and_its_url_never_shows(admin, receiver, caplog):
    caplog.set_level("DEBUG")
    hook = receiver(200, 403)
    url = f"json://127.0.0.1:{hook.port}/s3cret"
    pages = [admin.post(f"{CHANNELS}add/", channel_form(url), follow=True)]
    here = f"{CHANNELS}{Channel.objects.get().id}/"

    pages.append(admin.get(f"{here}test/"))
    assert not hook.requests
    pages.append(admin.post(f"{here}test/", follow=True))
    assert "JSON accepted the test." in pages[-1].text
    assert hook.requests[0].json["title"] == "A test from hitl"
    pages.append(admin.post(f"{here}test/", follow=True))
    assert "The test failed: HTTP 403." in pages[-1].text
    pages.append(admin.get(CHANNELS))
    assert "Failing" in pages[-1].text

    pages.append(admin.post(f"{here}change/", channel_form("", wanted=["attention"]), follow=True))
    channel = Channel.objects.get()
    assert (channel.url, "new" in channel.muted, "attention" in channel.muted) == (url, True, False)
    pages.append(admin.post(f"{here}change/", channel_form(f"{url}2", wanted=["attention"]), follow=True))
    assert "Not tried yet" in pages[-1].text
    pages.append(admin.post(f"{here}change/", channel_form("nonsense://s3cret")))
    assert "Apprise cannot use this URL" in pages[-1].text

    assert recorded("channel") == ["created", "tested", "tested", "changed", "changed"]
    kept = [[one.fields for one in Content.objects.all()], list(Event.objects.values()), vars(channel)]
    assert "s3cret" not in f"{[page.text for page in pages]}{kept}{caplog.text}"


def test_mending_a_channel_sends_what_it_missed_and_it_can_be_deleted(
    engine, admin, cast, receiver, add_channel, monkeypatch
):
    monkeypatch.setattr("approvals.delivery.outbox._RETRY_AFTER_S", [3600])
    channel, mended = add_channel(receiver(404)), receiver()
    cast.agent.park()
    failed_once()
    assert "HTTP 404" in admin.get(DELIVERIES, {"channel__exact": channel.id}).text

    admin.post(f"{CHANNELS}{channel.id}/change/", channel_form(f"json://127.0.0.1:{mended.port}/"))
    assert "Refund order 1042" in mended.wait_for()[0].json["message"]
    ended()
    admin.post(f"{CHANNELS}{channel.id}/delete/", {"post": "yes"})
    assert not Channel.objects.exists()
    assert recorded("channel") == ["changed", "deleted"]


def test_the_index_warns_admins_of_failing_mail_and_channels_until_they_work_again(
    admin, cast, receiver, add_channel, settings
):
    def attempt_all(outcome):
        outbox.send_again(Delivery.objects.all())
        outbox.record([outbox.Ended(one, outcome, timezone.now()) for one in outbox.take(Traffic([]))])

    settings.HITL_EMAIL_ENABLED = True
    assert cast.reviewer
    add_channel(receiver())
    cast.agent.park()
    notices.distribute()
    attempt_all(failure("Nobody is there"))
    index = admin.get("/admin/").text
    assert re.search(r"The last email failed, .*: Nobody is there", index)
    assert "The channel #refunds (Reviewers) is failing: Nobody is there" in index
    assert "Nobody is there" not in Visitor(cast.auditor).open("/admin/").text
    attempt_all(Outcome(True, "Accepted"))
    assert 'class="warnings"' not in admin.get("/admin/").text


def test_a_delivery_shows_each_attempt_as_text_and_is_sent_again_under_its_id(engine, admin, cast, receiver):
    hook = receiver((500, b"<script>boom</script>"), 200)
    cast.reviewer.approve(cast.agent.park(title="<b>Bold</b>", callback_url=f"{hook.url}?token=s3cret"))
    here = f"{DELIVERIES}{ended().id}/"

    pages = admin.get(f"{here}change/").text + admin.get(DELIVERIES).text + admin.get(f"{here}resend/").text
    assert all(one in pages for one in ("HTTP 500", "HTTP 200", "&lt;script&gt;boom", "&lt;b&gt;Bold"))
    assert not any(one in pages for one in ("<script>boom", "<b>Bold", "s3cret"))
    assert (
        admin.post(DELIVERIES, {"action": "send_selected_again", "_selected_action": "x"}).status_code == 400
    )
    assert not recorded("delivery")

    admin.post(f"{here}resend/")
    hook.wait_for(3)
    admin.post(DELIVERIES, {"action": "send_selected_again", "_selected_action": [ended().id]})
    assert len({one.headers["webhook-id"] for one in hook.wait_for(4)}) == 1
    assert recorded("delivery") == ["resent", "resent"]


@pytest.mark.parametrize("who", ["reviewer", "auditor"])
def test_only_an_admin_sees_or_sends_any_of_it(client, cast, receiver, add_channel, who):
    hook = receiver()
    channel = add_channel(hook)
    cast.reviewer.approve(cast.agent.park(callback_url=hook.url))
    delivery = Delivery.objects.get()
    client.force_login(getattr(cast, who).user)

    selection = {"action": "send_selected_again", "_selected_action": [delivery.id]}
    for path in (CHANNELS, DELIVERIES, f"{CHANNELS}{channel.id}/test/", f"{DELIVERIES}{delivery.id}/resend/"):
        assert client.get(path).status_code == client.post(path, selection).status_code == 403
    assert not hook.requests


def test_people_turn_off_their_own_mail_and_nobody_elses(engine, client, cast, mailbox):
    assert cast.teammate
    client.force_login(cast.reviewer.user)
    assert client.get("/notifications/").text.count(" checked") == len(Notice.Reason)
    page = client.post("/notifications/", {"wanted": ["attention"]}, follow=True)
    assert page.text.count(" checked") == 1
    assert "notifications_changed" in recorded("user")

    cast.agent.park()
    eventually(lambda: mailbox.messages and not Delivery.objects.filter(state="waiting").exists())
    assert [one.recipients for one in mailbox.messages] == [["teammate@example.com"]]
