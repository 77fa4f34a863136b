"""Pausing, resuming and withdrawing in the admin."""

import pytest

from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.lifecycle import withdraw
from approvals.models import Action, Agent
from approvals.web.admin import stop_button
from approvals.web.admin.agents import AgentAdmin
from approvals.web.admin.base import url_of
from tests.integration.web.admin.pages import last_event

AGENTS = "/admin/approvals/agent/"


def paused():
    return list(Agent.objects.exclude(paused_at=None).values_list("name", "paused_by"))


@pytest.mark.slow
def test_one_agent_or_all_are_paused_and_resumed_and_it_shows(admin, cast):
    agent, _ = cast.agent.agent, cast.other_agent
    admin.open(url_of(agent, "pause"))
    assert paused() == []
    assert "Paused by admin at" in admin.send(url_of(agent, "pause")).text
    assert admin.open("/admin/").links["The agent billing-bot is paused, by admin."] == url_of(agent)

    listed = admin.send(f"{AGENTS}pause-all/").text
    assert ("Paused other-bot." in listed, listed.count("Paused by admin")) == (True, 2)
    assert "2 agents are paused: billing-bot and other-bot." in admin.open("/admin/").text
    admin.send(url_of(agent, "resume"))
    assert "billing-bot was not paused" in admin.send(url_of(agent, "resume")).text
    assert paused() == [("other-bot", "admin")]
    assert ("Resumed other-bot." in admin.send(f"{AGENTS}resume-all/").text, paused()) == (True, [])


def test_an_auditor_stops_nothing(auditor, cast):
    pages = [url_of(cast.agent.agent, page) for page in ("pause", "resume", "withdraw")]
    for path in [*pages, f"{AGENTS}pause-all/", f"{AGENTS}resume-all/"]:
        assert auditor.client.get(path).status_code == auditor.client.post(path).status_code == 403


@pytest.mark.slow
def test_the_form_records_most_pending_and_never_undoes_a_pause(admin, cast, monkeypatch):
    path = url_of(cast.agent.agent)
    assert "greater than or equal to 1" in admin.send(path, most_pending="0").text
    form = admin.open(path)
    pauses.pause(cast.agent.name, actor=COMMAND_LINE)
    monkeypatch.setattr(AgentAdmin, "get_object", lambda *_: cast.agent.agent)  # as read before the pause
    admin.go_on(path, form, most_pending="25")
    assert (paused(), Agent.objects.get().most_pending) == ([("billing-bot", "command line")], 25)
    assert [side["most_pending"] for side in last_event().content.fields.values()] == [None, 25]


@pytest.mark.slow
def test_a_long_withdrawal_goes_on_over_several_requests_and_ends(admin, cast, monkeypatch):
    monkeypatch.setattr(stop_button, "_WITHDRAWING_S", 0)
    monkeypatch.setattr(withdraw, "_ACTIONS_AT_ONCE", 2)
    assert [cast.agent.park_run(), *(cast.agent.park() for _ in range(3))]
    path = url_of(cast.agent.agent, "withdraw")
    page = admin.open(path)
    assert "1 run and 3 other actions" in page.text
    for progress in ("1 action. 3 to go.", "3 actions. 1 to go.", "4 actions. Left: 2 actions that came"):
        page = admin.go_on(path, page)
        assert f"Cancelled 1 run and {progress}" in page.text
        cast.agent.park()
    assert Action.objects.filter(status="pending").count() == 3
