import re

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from approvals import lifecycle
from approvals.delivery import notices, outbox
from approvals.delivery.concurrency import Limiter
from approvals.delivery.transports.base import SendResult, failure
from approvals.models import Attempt, Channel, Content, Delivery, Event, Notice
from approvals.web.admin.base import url_of
from tests.harness.waits import eventually
from tests.integration.delivery.outbox import ended, failed_once
from tests.integration.web.admin.pages import Visitor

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


def attempt_all(outcome):
    outbox.send_again(Delivery.objects.all())
    outbox.record([outbox.EndedAttempt(one, outcome, timezone.now()) for one in outbox.take(Limiter([]))])


@pytest.mark.slow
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


@pytest.mark.slow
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
    attempt_all(SendResult(True, "Accepted"))
    assert 'class="warnings"' not in admin.get("/admin/").text


@pytest.mark.slow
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


@pytest.mark.slow
def test_people_turn_off_their_own_mail_and_nobody_elses(engine, client, cast, mailbox):
    assert cast.teammate
    client.force_login(cast.reviewer.user)
    assert client.get("/notifications/").text.count(" checked") == len(Notice.Reason) - 1  # not suspensions
    page = client.post("/notifications/", {"wanted": ["attention"]}, follow=True)
    assert page.text.count(" checked") == 1
    assert "notifications_changed" in recorded("user")
    assert (
        "Nothing was changed" in client.post("/notifications/", {"wanted": ["attention"]}, follow=True).text
    )

    cast.agent.park()
    eventually(lambda: mailbox.messages and not Delivery.objects.filter(state="waiting").exists())
    assert [one.recipients for one in mailbox.messages] == [["teammate@example.com"]]


@pytest.mark.slow
def test_a_new_url_is_asked_for_again_when_another_field_failed(cast, receiver, add_channel):
    admin, channel = Visitor(cast.admin), add_channel(receiver())
    here, old, new = url_of(channel), channel.url, f"json://127.0.0.1:{receiver().port}/n3w"
    page = admin.send(here, url=new, name="")
    for _ in range(2):
        assert "n3w" not in page.html
        page = admin.go_on(here, page, name="#renamed")
        assert "Type this again" in page.text
    assert Channel.objects.get().url == old
    admin.go_on(here, page, url=new)
    assert (Channel.objects.get().url, Channel.objects.get().name) == (new, "#renamed")

    Channel.objects.update(last_sent_at=timezone.now())
    page = admin.send(here, url=new)
    assert "Nothing was changed" in page.text
    assert "Working" in page.text


def test_a_channel_is_refused_for_auditors_and_under_a_name_that_is_taken(admin, receiver, add_channel):
    url = add_channel(receiver()).url
    auditors = Group.objects.get(name="Auditors").pk
    assert "Select a valid choice" in admin.post(f"{CHANNELS}add/", channel_form(url, team=auditors)).text
    assert "has a channel of this name" in admin.post(f"{CHANNELS}add/", channel_form(url)).text
    assert Channel.objects.count() == 1


@pytest.mark.slow
def test_old_mail_shows_the_address_that_it_went_to(engine, cast, mailbox):
    user = cast.reviewer.user
    cast.agent.park()
    delivery, admin = ended(), Visitor(cast.admin)
    admin.send(url_of(user), email="new@example.com")
    for path in (DELIVERIES, url_of(delivery)):
        assert "reviewer <reviewer@example.com>" in admin.open(path).text
        assert "new@example.com" not in admin.open(path).text
    assert "It goes to new@example.com" in admin.open(url_of(delivery, "resend")).text

    Attempt.objects.update(address="")  # as for mail from before addresses were kept
    assert "@example.com" not in admin.open(DELIVERIES).text


@pytest.mark.slow
def test_what_would_not_be_sent_again_has_no_button_and_says_why(cast, receiver, add_channel):
    admin, hook = Visitor(cast.admin), receiver()
    add_channel(hook)
    decided, erased = (cast.agent.park(callback_url=hook.url) for _ in range(2))
    notices.distribute()
    for action in (decided, erased):
        cast.reviewer.reject(action)
    attempt_all(SendResult(True, "Accepted"))
    lifecycle.erase_content(actor=cast.admin.actor, model=type(erased), subject_id=erased.id)
    cast.reviewer.reject(cast.agent.park(callback_url=hook.url))
    sendable, before = Delivery.objects.get(action=decided), list(Delivery.objects.order_by("id").values())

    for delivery in Delivery.objects.exclude(id=sendable.id):
        assert "Send again" not in admin.open(url_of(delivery)).links
        assert "Nothing was sent again." in admin.client.post(url_of(delivery, "resend"), follow=True).text
    assert (list(Delivery.objects.order_by("id").values()), recorded("delivery")) == (before, [])

    everything = {"action": "send_selected_again", "_selected_action": [one["id"] for one in before]}
    said = admin.client.post(DELIVERIES, everything, follow=True).text
    assert "1 delivery will be sent again." in said
    for reason in ("Its content was erased", "It is already on its way", "What it is about has been dealt"):
        assert f"1 delivery will not be sent again. {reason}" in said
    assert Event.objects.get(type="delivery.resent").content.fields["after"] == {"ids": [str(sendable.id)]}


@pytest.mark.slow
def test_the_index_warns_of_failing_webhooks_by_receiver_until_they_arrive(cast, receiver, monkeypatch):
    admin, hook = Visitor(cast.admin), receiver()
    for _ in range(2):
        cast.reviewer.approve(cast.agent.park(callback_url=f"{hook.url}?token=s3cret"))
    assert "webhooks to" not in admin.open("/admin/").text

    for retries, said in [([60], "failed and will be tried again"), ([], "could not be delivered")]:
        monkeypatch.setattr("approvals.delivery.outbox._RETRY_AFTER_S", retries)
        attempt_all(failure("HTTP 500"))
        link = admin.open("/admin/").links[f"2 webhooks to http://127.0.0.1:{hook.port} {said}."]
        assert admin.open(link).text.count("HTTP 500") == 2
    attempt_all(SendResult(True, "HTTP 200"))
    assert "webhooks to" not in admin.open("/admin/").text
