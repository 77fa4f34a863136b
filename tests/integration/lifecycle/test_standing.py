"""What a standing approval covers, and what ends it."""

import pytest

from approvals import lifecycle
from approvals.config import pauses, standing
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.inputs import Decision
from approvals.models import StandingApproval
from approvals.reads.standing import live
from tests.harness.api import an_ask
from tests.harness.cast import sent, set_policies
from tests.harness.records import now, refused, shown
from tests.integration.audit.history import actions_of, faults

POLICY = '[[policy]]\nname = "Refunds"\nstanding = {{ longest = "1h", vary = ["payload.order"]{} }}\n'
BOUNDS = {"for_s": 600, "uses": 5}


@pytest.fixture(autouse=True)
def _policy(cast):
    set_policies(POLICY.format(""))


def give(cast, asked=None, edited=None, **bounds):
    action = cast.agent.park(**{"session": "one"} | (asked or {}))
    return cast.reviewer.approve(action, edited=edited, standing=BOUNDS | bounds)


def is_covered(cast, **fields):
    return cast.agent.park(**{"session": "one"} | fields).status == "approved"


def test_it_covers_later_actions_and_names_its_giver(cast):
    earlier = cast.agent.park(session="one")
    given = shown(give(cast, uses=2))["decision"]["standing"]
    assert given["granted_by"] == "reviewer"
    run = cast.agent.park_run(
        *[an_ask(payload={"order": n, "amount": 249.5}) for n in (1, 2, 3)], session="one"
    )
    first, second, third = actions_of(run)
    for covered in (shown(first), shown(second)):
        assert (covered["decision"]["standing"], covered["decision"]["decided_by"]["type"]) == (
            given,
            "policy",
        )
    assert (now(earlier).status, third.status, live().count()) == ("pending", "pending", 0)
    assert faults() == []


@pytest.mark.parametrize(
    "unlike",
    [
        {"session": "two"},
        {"session": None},
        {"kind": "refund.other"},
        {"payload": {"order": 1042, "amount": 250}},
        {"payload": {"order": "1042", "amount": 249.5}},
        {"payload": {"amount": 249.5}},
        {"payload": {"order": 1042, "amount": 249.5, "to": "me"}},
        {"preview": "Something else"},
        {"target_url": "https://shop.test/"},
        {"idempotent": True},
        {"answer_schema": {"type": "string"}},
    ],
    ids=str,
)
def test_it_covers_nothing_else(cast, unlike):
    give(cast)
    assert not is_covered(cast, **unlike)
    assert cast.other_agent.park(session="one").status == "pending"
    assert is_covered(cast, title="Another title")


def test_it_covers_what_was_finally_approved(cast):
    give(cast, edited={"payload.amount": 10})
    assert [is_covered(cast), is_covered(cast, payload={"order": 7, "amount": 10})] == [False, True]


def test_conditions_and_a_total_bind(cast):
    give(cast, when=[{"path": "payload.order", "op": "lt", "value": 50}], total=60, of="payload.order")
    found = [is_covered(cast, payload={"order": n, "amount": 249.5}) for n in (50, -1, 40, 21, 20, 0)]
    assert found == [False, False, True, False, True, False]


def test_a_policy_can_lift_both_rules_on_sessions(cast):
    set_policies(POLICY.format(", across_sessions = true"))
    give(cast, {"session": None})
    assert [is_covered(cast), is_covered(cast, session=None)] == [True, True]


def test_it_never_covers_a_match_that_could_not_be_judged(cast):
    set_policies(POLICY.format("") + 'when = [{ path = "context.data", op = "lt", value = 5 }]')
    give(cast, {"context": {"data": 1}})
    assert [is_covered(cast), is_covered(cast, context={"data": 2})] == [False, True]


def test_a_run_keeps_its_session_and_a_repeat_may_name_another(cast, steps):
    give(cast)
    run = cast.agent.park_run(session="one", idempotency_key="k")
    assert cast.agent.park_run(session="two", idempotency_key="k") == run
    assert steps.park_again(run, claim_id=steps.claim(run)).status == "ready"
    assert faults() == []


def test_what_cannot_give_one_is_refused_and_stays_pending(cast):
    stale = cast.agent.park(session="one")
    set_policies("")
    plain = cast.agent.park(session="one")
    set_policies(POLICY.format(""))
    good = cast.agent.park(session="one")
    for action, fields, cause in (
        (stale, {}, "has changed"),
        (plain, {}, "allows no standing"),
        (cast.agent.park(), {}, "no session"),
        (cast.agent.park(session="one", answer_schema=True), {"answer": 1}, "question"),
        (good, {"standing": BOUNDS | {"for_s": 3601}}, "1 hour"),
        (good, {"verdict": "reject"}, "goes with an approval"),
    ):
        with refused(422, saying=cause):
            cast.reviewer.decide(action, **{"verdict": "approve", "standing": BOUNDS} | fields)
        assert now(action).status == "pending"
    assert not StandingApproval.objects.exists()


def test_only_someone_who_is_still_in_a_team_of_the_policy_gives_one(cast):
    action, earlier_rights = cast.agent.park(session="one"), cast.reviewer.actor
    cast.reviewer.user.groups.clear()
    decision = sent(Decision, {"verdict": "approve", "standing": BOUNDS})
    with refused(403):
        lifecycle.decide_action(actor=earlier_rights, action_id=action.id, decision=decision)
    lifecycle.reroute_action(actor=COMMAND_LINE, action_id=action.id, team=cast.outsider.user.groups.get())
    with refused(422, saying="sent on from Reviewers"):
        cast.outsider.approve(action, standing=BOUNDS)


def test_repeating_the_decision_gives_only_one(cast):
    cast.reviewer.approve(give(cast), standing=BOUNDS)
    assert StandingApproval.objects.count() == 1


def _leave_and_return(cast):
    team = cast.reviewer.user.groups.get()
    team.user_set.remove(cast.reviewer.user)
    team.user_set.add(cast.reviewer.user)


def _deactivate_for_a_moment(cast):
    for cast.reviewer.user.is_active in (False, True):
        cast.reviewer.user.save()


ENDINGS = [
    ("revoked", lambda cast: standing.revoke(live().get().id, actor=cast.teammate.actor)),
    ("giver_left", _leave_and_return),
    ("giver_left", _deactivate_for_a_moment),
    ("policy_changed", lambda _: set_policies(POLICY.format("") + 'timeout = "1h"')),
    ("policy_changed", lambda _: (set_policies(""), set_policies(POLICY.format("")))),
    (
        "agent_paused",
        lambda _: [do("billing-bot", actor=COMMAND_LINE) for do in (pauses.pause, pauses.resume)],
    ),
    (
        "restored",
        lambda _: lifecycle.take_over_backup(actor=COMMAND_LINE, backup_made_at="", source_stopped=True),
    ),
]


@pytest.mark.parametrize(("ending", "cause"), ENDINGS)
def test_it_ends_for_good(cast, ending, cause):
    give(cast)
    cause(cast)
    assert (is_covered(cast), StandingApproval.objects.get().ending) == (False, ending)
    assert faults() == []


def test_it_ends_with_its_time_and_only_its_team_can_revoke_it(cast, clock):
    given = give(cast).standing_id
    with refused(404):
        standing.revoke(given, actor=cast.outsider.actor)
    with refused(403):
        standing.revoke(given, actor=cast.agent.actor)
    clock.passes(599)
    assert is_covered(cast)
    clock.passes(1)
    assert not is_covered(cast)
