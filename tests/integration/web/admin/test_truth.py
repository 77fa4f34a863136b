"""The pages of configuration state only what is so."""

import re
from datetime import timedelta
from urllib.parse import urljoin
from zoneinfo import ZoneInfo

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from approvals import lifecycle
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Agent, Channel, Event, Key, Policy
from approvals.web.admin.base import url_of
from tests.harness.cast import Bot, set_policies
from tests.harness.receivers import Receiver

KEYS = "/admin/approvals/key/"
pytestmark = pytest.mark.one_database


def test_a_time_is_read_and_shown_in_the_zone_that_the_page_names(admin, cast):
    opened_in_utc = admin.open(f"{KEYS}add/")
    assert "In UTC." in opened_in_utc.text
    admin.client.cookies["hitl_zone"] = "America/Los_Angeles"
    typed = {"agent": cast.agent.name, "expires_at": "2099-01-02T03:04"}
    page = admin.go_on(f"{KEYS}add/", opened_in_utc, **typed)
    assert "Your time zone has changed to America/Los_Angeles" in page.text
    assert "In America/Los_Angeles." in page.text

    admin.go_on(f"{KEYS}add/", page)
    assert Key.objects.get().expires_at.isoformat() == "2099-01-02T11:04:00+00:00"
    assert "2099-01-02 03:04:00 PST" in admin.open(KEYS).text
    for path in ("/admin/auth/user/", "/admin/approvals/agent/", url_of(Key.objects.get())):
        assert timezone.now().astimezone(ZoneInfo("America/Los_Angeles")).tzname() in admin.open(path).text
    assert "In America/Los_Angeles." in admin.open("/admin/approvals/event/").text


@pytest.mark.slow
def test_a_key_is_not_called_valid_while_its_owner_is_inactive(admin, cast):
    assert cast.agent.key
    assert cast.lead.key
    for owner in (cast.agent.agent, cast.lead.user):
        admin.send(url_of(owner), is_active=None)
        assert "Issue a key" not in admin.open(url_of(owner)).links
    assert admin.open(KEYS).text.count("Refused while its owner is inactive") == 2
    admin.send(url_of(cast.lead.user), is_active="on")
    assert admin.open(KEYS).text.count("Valid") == 1


@pytest.mark.slow
def test_saving_or_revoking_to_no_effect_says_so_and_records_nothing(admin, cast):
    expiry = timezone.now() + timedelta(days=1, microseconds=1)
    key, revoked = (
        people.issue_key(cast.agent.agent, actor=COMMAND_LINE, expires_at=expiry)[0] for _ in "ab"
    )
    admin.send(url_of(revoked, "revoke"))
    rows = [key, cast.agent.agent, cast.reviewer.user, Group.objects.create(name="Empty")]
    recorded = Event.objects.count()
    for row in rows:
        said = admin.send(url_of(row)).text
        assert "Nothing was changed" in said
        assert "successfully" not in said
    assert "revoked already" in admin.client.post(url_of(revoked, "revoke"), follow=True).text
    assert Event.objects.count() == recorded


def test_a_first_password_is_asked_for_again_when_another_field_failed(admin):
    here = "/admin/auth/user/add/"
    page = admin.send(here, username="not a name", first_password="a long and rare phrase")
    assert "Type this again" in admin.go_on(here, page, username="dana").text
    assert not User.objects.filter(username="dana").exists()


@pytest.mark.parametrize("name", [".", ".."])
def test_an_agent_named_with_dots_has_a_page_and_the_form_makes_no_more(admin, name):
    assert "means a folder" in admin.send("/admin/approvals/agent/add/", name=name).text
    Bot(name)
    as_a_browser_reads_it = urljoin("http://testserver/", admin.open("/admin/approvals/agent/").links[name])
    assert "changed successfully" in admin.send(as_a_browser_reads_it, is_active=None, _continue="on").text
    assert not Agent.objects.get().is_active


def history(admin, row):
    """The type and name of each event that the row's History button leads to, oldest first."""
    links = re.findall(r"/event/(\d+)/change/", admin.open(admin.open(url_of(row)).links["History"]).html)
    return [(one.type, one.facts["name"]) for one in Event.objects.filter(id__in=links).order_by("id")]


@pytest.mark.slow
def test_a_change_of_membership_is_in_both_histories_whichever_page_made_it(admin, cast):
    lead, other = cast.lead.user, cast.outsider.user
    leads, finance = lead.groups.get(), other.groups.get()
    admin.send(url_of(leads), members=[lead.pk, other.pk])
    admin.send(url_of(lead), groups=[leads.pk, finance.pk])
    admin.send(url_of(lead), first_name="Finance")
    prefix = cast.outsider.key[:11]

    created = [("team.created", "Finance"), ("user.created", "outsider")]
    assert history(admin, finance) == [*created, ("user.changed", "lead")]
    assert history(admin, other) == [created[1], ("team.changed", "Leads"), ("key.created", prefix)]
    assert ("team.changed", "Leads") not in history(admin, lead)


@pytest.mark.slow
def test_a_history_follows_a_rename_and_leaves_out_others_of_that_name(admin, cast):
    assert cast.reviewer
    set_policies('[[policy]]\nname = "B"')
    set_policies('[[policy]]\nname = "A"\nkind = "a"')
    first = Policy.objects.get()
    admin.send(url_of(first), name="B")
    admin.send("/admin/approvals/policy/add/", name="A", kind="other")
    admin.client.post(url_of(first, "move"), {"down": ""})

    moved = ("policy.reordered", "policies")
    assert history(admin, first) == [("policy.created", "A"), ("policy.changed", "B"), moved]
    assert history(admin, Policy.objects.get(name="A")) == [("policy.created", "A"), moved]

    teams = dict(Group.objects.values_list("name", "pk"), Leads=cast.lead.user.groups.get().pk)
    with Receiver() as hook:
        url = f"json://127.0.0.1:{hook.port}/"
        admin.send("/admin/approvals/channel/add/", name="#a", team=teams["Reviewers"], url=url)
        admin.send(url_of(Channel.objects.get()), name="#b", team=teams["Leads"])
    assert [name for _, name in history(admin, Channel.objects.get())] == ["#a (Reviewers)", "#b (Leads)"]


@pytest.mark.parametrize("change", ["rename", "delete"])
def test_a_harmless_edit_is_taken_after_its_policy_is_renamed_or_deleted(admin, cast, change):
    set_policies('[[policy]]\nname = "P"\nteam = "Finance"\nescalate = [{ team = "Leads", timeout = "1h" }]')
    assert cast.outsider
    action = cast.agent.park()
    if change == "rename":
        lifecycle.reroute_action(
            actor=cast.admin.actor, action_id=action.id, team=cast.lead.user.groups.get()
        )
        admin.send(url_of(Policy.objects.get()), name="Q")
    else:
        admin.send(url_of(Policy.objects.get(), "delete"))
    assert not Policy.objects.filter(name="P").exists()
    editor = cast.lead if change == "rename" else cast.outsider
    assert editor.approve(action, edited={"payload.amount": 200}).status == "approved"
