"""Judging past actions by other policies."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import lifecycle
from approvals.config import policy_file
from approvals.config import replay as replaying
from approvals.config.replay import Counts, replay
from approvals.models import Action
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.integration.lifecycle.conftest import Clock

APPROVE = '[[policy]]\nname = "All"\ndecide = "approve"\n'
MIXED = """
[[policy]]
name = "Small"
when = [{ path = "payload.amount", op = "lt", value = 1 }]
decide = "approve"
limit = { per = "1h", count = 3, total = 0.6, of = "payload.amount" }

[[policy]]
name = "Huge"
when = [{ path = "payload.amount", op = "gt", value = 100 }]
decide = "reject"
"""


@pytest.fixture
def clock(database, time_machine):
    return Clock(time_machine)


def replayed(toml, since=None, **options):
    return replay(policy_file.read(toml.encode()), since=since, **options)


@pytest.mark.slow
def test_it_gives_what_parking_gave_under_the_same_policies(cast, clock):
    set_policies(MIXED)
    random, parked = Random(1), Counter()
    for _ in range(70):
        clock.passes(random.choice([0, 0, 0, 900]))
        amount = random.choice([0, 0.1, 0.1, 0.2, 0.2, 0.3, -1, 50, 500, "5"])
        action = random.choice([cast.agent, cast.other_agent]).park(payload={"amount": amount}, editable=None)
        parked[action.rule.name, action.review_reason or action.status] += 1
    assert len(parked) == 5

    result = replayed(MIXED)
    over = parked["Small", "limit"]
    assert result.by_policy == {
        "Small": Counts(would_approve=parked["Small", "approved"], would_review=over, over_limit=over),
        "Huge": Counts(would_reject=parked["Huge", "rejected"], would_review=parked["Huge", "pending"]),
        None: Counts(would_review=parked[None, "pending"]),
    }
    assert result.actions == 70


def test_an_approval_leaves_the_window_exactly_when_its_time_is_up(cast, clock):
    for wait in (0, 3599, 1):
        clock.passes(wait)
        cast.agent.park()
    assert replayed(APPROVE + 'limit = { per = "1h", count = 1 }').by_policy["All"] == Counts(2, 0, 1, 1)


@pytest.mark.slow
def test_only_a_persons_rejection_or_edit_goes_against_it(cast, clock):
    set_policies(
        '[[policy]]\nname = "No"\nkind = "no"\ndecide = "reject"\n'
        '[[policy]]\nname = "Two"\nkind = "two"\napprovals = 2\n'
        '[[policy]]\nname = "Late"\nkind = "late"\ntimeout = "1s"\non_timeout = "reject"'
    )
    edit = {"edited": {"payload.amount": 1}}
    rejected = cast.reviewer.reject(cast.agent.park())
    edited = cast.reviewer.approve(cast.agent.park(), **edit)
    edited_by_one_of_two = cast.reviewer.approve(cast.agent.park(kind="two"), **edit)
    cast.reviewer.approve(cast.agent.park())
    cast.reviewer.reject(cast.agent.park(answer_schema={"type": "string"}))
    cast.agent.park(kind="no")
    late = cast.agent.park(kind="late")
    clock.passes(2)
    assert Action.objects.get(id=late.id).status == "rejected"

    # The edit to 1 would not match: it is what the agent asked that is judged.
    result = replayed(APPROVE + 'when = [{ path = "payload.amount", op = "gt", value = 1 }]')
    assert result.would_approve_against_people == [rejected.id, edited.id, edited_by_one_of_two.id]
    assert [one.how for one in result.examples] == ["rejected", "edited", "edited"]
    assert (result.would_approve, result.would_review) == (6, 1)


def test_an_erased_action_is_counted_and_not_judged(cast):
    action = cast.reviewer.reject(cast.agent.park())
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=action.id)
    result = replayed(APPROVE)
    assert (result.actions, result.erased, result.would_approve) == (1, 1, 0)


def test_since_most_and_kind_choose_the_actions(cast, clock, monkeypatch):
    actions = []
    for kind in "aaba":
        clock.passes(0.5)
        actions.append(cast.reviewer.reject(cast.agent.park(kind=kind)))

    def chosen(**options):
        result = replayed(APPROVE, **options)
        ids = [one.id for one in actions]
        return list(map(ids.index, result.would_approve_against_people)), result.is_partial

    assert chosen(since=actions[1].created_at) == ([1, 2, 3], False)
    assert chosen(since=actions[1].created_at + timedelta(microseconds=1)) == ([2, 3], False)
    assert chosen(most=2, kind="a") == ([1, 3], True)
    assert chosen(most=4) == ([0, 1, 2, 3], False)
    monkeypatch.setattr(replaying, "_PAGE_BYTES", 1)
    assert chosen(most=4) == ([3], True)


@pytest.mark.parametrize(
    ("terms", "approved", "reads_contexts"),
    [
        ("", 4, False),
        ('when = [{ path = "context.data", op = "eq", value = 7 }]', 3, True),
        ('limit = { per = "1d", total = 100, of = "context.data" }', 3, True),
    ],
)
def test_it_writes_nothing_and_reads_contexts_only_if_a_policy_does(cast, terms, approved, reads_contexts):
    shared = {"summary": "long " * 300, "data": 7}
    cast.agent.park_run(an_ask(context=shared), an_ask(context=shared), context=shared)
    cast.agent.park(context={"data": 7})
    cast.agent.park(context=None)
    done = []
    with CaptureQueriesContext(connection) as queries:
        assert replayed(APPROVE + terms, advance=done.append).would_approve == approved
    assert sum(done) == 4
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert any('."context"' in query["sql"] for query in queries) == reads_contexts
