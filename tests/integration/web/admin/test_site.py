import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group
from django.urls import reverse
from django.utils import timezone

from approvals.models import Agent, Event, Heartbeat, Key, Policy
from approvals.web.admin import configuration, site
from approvals.web.admin.base import url_of
from tests.harness.cast import set_policies
from tests.integration.web.admin.pages import Visitor


def test_a_stranger_is_sent_to_the_one_sign_in_page(client, database):
    assert client.get("/admin/approvals/event/").url == "/login/?next=/admin/approvals/event/"
    assert client.get("/admin/login/").url == "/login/?next=/admin/"


def test_the_admins_own_sign_in_form_lets_nobody_in(client, cast):
    client.post("/admin/login/", {"username": cast.admin.name, "password": "correct horse battery staple"})
    assert client.get("/admin/").status_code == 302


def test_a_reviewer_is_forbidden_even_with_djangos_staff_flag(cast):
    cast.reviewer.user.is_staff = True
    cast.reviewer.user.save()
    visitor = Visitor(cast.reviewer).client
    for path in ["/admin/", "/admin/approvals/event/", "/admin/approvals/event/export.csv", "/admin/seal/"]:
        assert visitor.get(path).status_code == 403


def test_the_index_groups_pages_by_what_they_are_for(admin, auditor):
    index = admin.open("/admin/")
    assert {"Policies", "Policy tester", "Events", "People", "Teams", "Agents", "Keys"} <= index.links.keys()
    assert "Authentication" not in index.html
    assert "Groups" not in index.html
    for_auditors = auditor.open("/admin/").links.keys()
    assert {"Events", "Actions", "Runs", "Waiting runs", "Latest seal"} <= for_auditors
    assert for_auditors.isdisjoint({"Policies", "Policy tester", "People", "Teams", "Agents", "Keys", "Add"})


@pytest.mark.slow
def test_an_auditor_reaches_no_configuration_and_no_button(cast, auditor):
    set_policies('[[policy]]\nname = "All"')
    assert cast.agent.key
    configuration = [
        Policy.objects.get(),
        cast.agent.agent,
        Key.objects.get(),
        cast.admin.user,
        Group.objects.first(),
    ]
    paths = [reverse("admin:policy_tester")]
    for row in configuration:
        listed = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_changelist")
        paths += [listed, f"{listed}add/", url_of(row), url_of(row, "delete"), url_of(row, "history")]
    for row in [*configuration, cast.agent.park(), cast.agent.park_run()]:
        paths += [url_of(row, name) for name in site.get_model_admin(type(row)).row_pages]
    recorded = Event.objects.count()
    answers = {
        (path, call(path).status_code) for path in paths for call in (auditor.client.get, auditor.client.post)
    }
    assert answers == {(path, 403) for path in paths}
    assert Event.objects.count() == recorded


def test_a_change_is_undone_if_it_cannot_be_recorded(admin, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("no record")

    monkeypatch.setattr(configuration, "record_configuration", fail)
    with pytest.raises(RuntimeError, match="no record"):
        admin.send("/admin/approvals/agent/add/", name="ghost")
    assert not Agent.objects.exists()


def test_djangos_own_log_is_not_kept_beside_the_record(admin):
    admin.send("/admin/approvals/agent/add/", name="mailer")
    assert Event.objects.filter(type="agent.created").exists()
    assert not LogEntry.objects.exists()


def test_a_malformed_address_or_a_filter_that_no_page_offers_is_a_bad_request(admin):
    malformed = ["agent/a%00b/change/", "agent/?q=a%00b", "event/?older_than=x", "agent/?name__regex=("]
    secret = ["agent/?secret_seed__gt=8", "channel/?encrypted_url__gt=g", "key/?digest__startswith=a"]
    for path in malformed + secret:
        assert admin.client.get(f"/admin/approvals/{path}").status_code == 400, path
    assert admin.client.get("/admin/auth/user/?password__startswith=a").status_code == 400


@pytest.mark.slow
def test_every_filter_that_a_list_offers_works(admin):
    for path in ["/admin/auth/user/", "/admin/approvals/agent/", "/admin/approvals/delivery/"]:
        offered = [link for link in admin.open(path).links.values() if link.startswith("?") and "__" in link]
        assert offered
        assert {admin.client.get(path + link).status_code for link in offered} == {200}


def test_the_admin_warns_when_no_worker_has_been_heard_from(admin, time_machine):
    assert "No worker is running" in admin.open("/admin/").text
    Heartbeat.objects.create(at=timezone.now())
    assert "No worker is running" not in admin.open("/admin/").text
    time_machine.move_to(timezone.now().timestamp() + 61)
    assert "No worker is running" in admin.open("/admin/").text
