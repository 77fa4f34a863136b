"""What a batch of pushed updates costs, and where its links lead."""

import pytest
from django.db import connection
from django.test.signals import template_rendered
from django.test.utils import CaptureQueriesContext
from django.urls import clear_script_prefix

from approvals.models import Action
from approvals.security import sessions
from approvals.web.review import feed
from approvals.web.review.queue import KnownActions, Selection
from approvals.web.review.updates import Shown
from tests.harness.browser import session_cookie
from tests.harness.cast import Person


def desks_of(person):
    sign_in = sessions.signed_in(session_cookie(person)[1])
    return [feed.Desk(sign_in, one, Shown({}, "")) for one in (Selection(), Selection(agent="billing-bot"))]


def cost(desks):
    drawn = []

    def note(template, **signal):
        drawn.append(template.name)

    template_rendered.connect(note)
    with CaptureQueriesContext(connection) as queries:
        assert all("Shared" in update.html for update in feed.draw(desks, KnownActions()))
    template_rendered.disconnect(note)
    return len(queries), drawn.count("review/queue/row.html")


@pytest.mark.slow
def test_a_row_is_read_and_drawn_once_however_many_teammates_see_it(cast):
    cast.agent.park(title="Shared")
    desks = [desk for number in range(5) for desk in desks_of(Person(f"person-{number}", "Reviewers"))]
    queries, _ = cost(desks[:2])
    assert cost(desks) == (queries, 1)


def test_an_action_that_changes_between_being_found_and_being_loaded_is_left_out(cast, monkeypatch):
    action, in_bulk = cast.agent.park(), Action.objects.in_bulk

    def after_a_change(keys):
        cast.reviewer.reject(action)
        return in_bulk(keys)

    monkeypatch.setattr(Action.objects, "in_bulk", after_a_change)
    assert KnownActions().load(Action.objects.filter(status="pending")) == []


def test_links_lead_below_the_sub_path(cast, settings):
    action, desks = cast.agent.park(), desks_of(cast.reviewer)
    settings.FORCE_SCRIPT_NAME = "/review"
    try:
        assert f'href="/review/actions/{action.id}/"' in feed.draw(desks, KnownActions())[0].html
    finally:
        clear_script_prefix()
