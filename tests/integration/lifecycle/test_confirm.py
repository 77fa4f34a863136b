"""Under `confirm`, nothing but a fresh signature of the approver's, over what would run, approves."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connections
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.config import passkeys as changes
from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.inputs import BulkDecision
from approvals.errors import Refusal
from approvals.models import Event, Passkey
from approvals.security.passkeys import Proof, Unsigned
from tests.harness.api import an_ask
from tests.harness.cast import sent, set_policies
from tests.harness.passkeys import Authenticator, enrol
from tests.harness.records import now, refused, shown, story
from tests.integration.audit.history import AWKWARD, Moves, actions_of, faults, sweep
from tests.integration.passkeys import approval, lose_track_of, retry

REQUIRED = (403, "passkey_required")


def test_each_of_several_approvals_is_signed_and_an_edit_starts_again(cast, laptop, phone):
    action = cast.agent.park(kind="two")
    laptop.confirm(approval(cast.reviewer, action))
    phone.confirm(approval(cast.teammate, action, edited={"payload.amount": 40}, comment="Less"))
    with refused(*REQUIRED):
        cast.reviewer.approve(action, revision=1)
    laptop.confirm(approval(cast.reviewer, action, revision=1))

    assert story(action) == ["created", "approval_given", "edited", "approved"]
    assert (shown(action)["confirm"], shown(action)["payload"]["amount"]) == ("passkey", 40)
    assert faults() == []


@pytest.mark.parametrize("channel", ["api", "bulk", "mcp", "admin"])
def test_no_other_route_approves_even_with_a_proof_and_each_can_reject(cast, laptop, channel):
    action = cast.agent.park()
    proof = laptop.proof_for(approval(cast.reviewer, action))
    with refused(*REQUIRED, saying="its own page"):
        approval(cast.reviewer, action, channel=channel)(proof)
    assert approval(cast.reviewer, action, channel=channel, verdict="reject")(None).status == "rejected"
    assert faults() == []


def test_chat_and_bulk_cannot_approve(cast, laptop):
    set_policies('[[policy]]\nname = "Both"\nchat = true\nconfirm = "passkey"')
    action = cast.agent.park()
    with refused(*REQUIRED):
        approval(cast.reviewer, action, channel="slack")(None)
    bulk = sent(BulkDecision, {"ids": [str(action.id)], "verdict": "approve"})
    [outcome] = lifecycle.decide_in_bulk(actor=cast.reviewer.actor, bulk=bulk)
    assert (outcome.refusal.code, story(action)) == ("passkey_required", ["created"])


_VALUES = st.sampled_from([1, 1.0, 1e22, "1", "", AWKWARD, None, [1], {"b": 1, "a": 2}])
_INTENTS = {
    "action": st.sampled_from([0, 1]),
    "person": st.sampled_from(["reviewer", "teammate"]),
    "payload": _VALUES,
    "preview": st.sampled_from(["Refund", "Refund ", AWKWARD]),
    "answer": _VALUES.filter(lambda value: value is not None),
    "comment": st.sampled_from([None, "Fine", AWKWARD]),
}


@pytest.mark.slow
@pytest.mark.one_database
def test_a_signature_approves_what_was_signed_and_nothing_that_differs(cast, laptop, phone):
    devices = {"reviewer": laptop, "teammate": phone}
    ask = {"payload": {"to": None}, "editable": ["payload.to", "preview.body"], "answer_schema": {}}

    @settings(max_examples=12)
    @given(st.fixed_dictionaries(_INTENTS), st.data())
    def check(meant, data):
        twins = [cast.agent.park(**ask) for _ in range(2)]

        def attempt(action, person, payload, preview, **said):
            edited = {"payload.to": payload, "preview.body": preview}
            return approval(getattr(cast, person), twins[action], edited=edited, **said)

        proof = devices[meant["person"]].proof_for(attempt(**meant))
        for part, values in _INTENTS.items():
            other = data.draw(values.filter(lambda value, part=part: repr(value) != repr(meant[part])))
            with refused(*REQUIRED):
                attempt(**meant | {part: other})(proof)
        assert [story(one) for one in twins] == [["created"]] * 2
        assert attempt(**meant)(proof).status == "approved"

    check()
    assert faults() == []


def test_a_signature_that_is_unsound_in_any_way_approves_nothing(cast, laptop, phone, time_machine):
    action = cast.agent.park()
    attempt = approval(cast.reviewer, action)
    good, other, impostor = laptop.proof_for(attempt), laptop.proof_for(attempt), Authenticator()
    impostor.id = laptop.id
    parts = json.loads(good.response)
    unsound = [
        laptop.proof_for(attempt, verified=False),
        laptop.proof_for(attempt, origin="http://localhost:8001"),
        laptop.proof_for(attempt, host="other.localhost"),
        phone.proof_for(attempt),
        impostor.proof_for(attempt),
        laptop.proof(changes.adding(cast.reviewer.user)),
        Proof(other.ticket, good.response),
        Proof(good.ticket[:-1], good.response),
        *(Proof(ticket, good.response) for ticket in ("", AWKWARD, f"{AWKWARD}:a")),
        *(
            Proof(good.ticket, text)
            for text in ("{", "[]", "[" * 9000, AWKWARD, good.response + " " * 16_000)
        ),
        *(
            Proof(good.ticket, json.dumps(parts | {"response": parts["response"] | {name: junk}}))
            for name in parts["response"]
            for junk in ("", "AAAA", "A", "é", None)
        ),
    ]
    for proof in unsound:
        with refused(*REQUIRED):
            attempt(proof)
    time_machine.move_to(action.created_at.timestamp() + 400)
    with refused(*REQUIRED, saying="expired"):
        attempt(good)
    assert story(action) == ["created"]


def test_a_copy_of_a_passkey_that_counts_is_refused(cast, laptop):
    laptop.count = 7
    laptop.confirm(approval(cast.reviewer, cast.agent.park()))
    with refused(*REQUIRED, saying="sign count"):
        laptop.confirm(approval(cast.reviewer, cast.agent.park()))


def test_a_repeat_is_harmless_and_a_replay_does_not_renew_an_approval_that_lapsed(cast, laptop, phone):
    action, team = cast.agent.park(kind="two"), cast.reviewer.user.groups.get()
    attempt = approval(cast.reviewer, action, comment="Fine")
    proof = laptop.proof_for(attempt)
    assert [attempt(proof).approvers for _ in range(2)] == [["reviewer"]] * 2
    cast.reviewer.user.groups.remove(team)
    cast.reviewer.user.groups.add(team)
    with refused(*REQUIRED, saying="used already"):
        attempt(proof)
    laptop.row.save()  # as if it had been removed and added again
    with refused(*REQUIRED, saying="used already"):
        attempt(proof)
    assert story(action) == ["created", "approval_given", "approval_lapsed"]


def test_a_signature_is_for_one_revision_even_if_a_later_one_is_the_same(cast, laptop, phone):
    action = cast.agent.park(kind="two")
    proof = laptop.proof_for(approval(cast.reviewer, action))
    for revision, amount in enumerate([1, 249.5]):
        phone.confirm(approval(cast.teammate, action, edited={"payload.amount": amount}, revision=revision))
    with refused(409, "stale_revision"):
        approval(cast.reviewer, action)(proof)
    with refused(*REQUIRED):
        approval(cast.reviewer, action, revision=2)(proof)
    assert faults() == []


def test_no_passkey_is_asked_for_what_would_be_refused_anyway(cast, laptop):
    action = cast.agent.park()
    with refused(422):
        cast.reviewer.approve(action, edited={"payload.order": 1})
    with refused(*REQUIRED, saying="You have none yet"):
        cast.teammate.approve(action)
    pauses.pause(cast.agent.name, actor=COMMAND_LINE)
    with refused(409, "agent_paused"):
        cast.reviewer.approve(action)


@pytest.mark.parametrize("is_noticed", [True, False], ids=["at once", "at the next approval"])
def test_an_approval_lapses_with_its_passkey(cast, laptop, phone, monkeypatch, is_noticed):
    spare = enrol(cast.reviewer, "Spare", existing=laptop)
    by_laptop, by_spare = cast.agent.park(kind="two"), cast.agent.park(kind="two")
    laptop.confirm(approval(cast.reviewer, by_laptop))
    spare.confirm(approval(cast.reviewer, by_spare))
    if not is_noticed:
        monkeypatch.setattr("approvals.lifecycle.votes.recount_all", lambda: None)
    changes.remove(laptop.row, existing=spare.proof(changes.removing(laptop.row)))

    assert now(by_laptop).approvers == ([] if is_noticed else ["reviewer"])
    done = [phone.confirm(approval(cast.teammate, one)).status for one in (by_laptop, by_spare)]
    assert done == ["pending", "approved"]
    with refused(*REQUIRED, saying="was removed"):
        laptop.confirm(approval(cast.reviewer, by_laptop))
    assert faults() == []


def test_each_retry_of_an_unknown_outcome_is_signed_afresh(cast, laptop, phone, time_machine):
    time_machine.move_to(laptop.row.created_at)
    action = cast.agent.park()
    unused = laptop.proof_for(approval(cast.reviewer, action, edited={"payload.amount": 40}))
    phone.confirm(approval(cast.teammate, action, edited={"payload.amount": 40}))
    lose_track_of(cast, action, time_machine)
    for attempt, proof in [
        (retry(cast.reviewer, action), unused),
        (retry(cast.reviewer, action, channel="api"), None),
    ]:
        with refused(*REQUIRED):
            attempt(proof)

    too_early = laptop.proof_for(retry(cast.reviewer, action))
    assert phone.confirm(retry(cast.teammate, action, comment="It did not")).status == "approved"
    lose_track_of(cast, action, time_machine)
    with refused(*REQUIRED):
        retry(cast.reviewer, action)(too_early)
    assert Moves(cast).resolve(action, "executed").status == "executed"
    assert faults() == []


def test_what_is_signed_and_has_not_run_needs_no_second_signature(cast, laptop, time_machine):
    time_machine.move_to(laptop.row.created_at)
    do, harmless = Moves(cast), cast.agent.park(idempotent=True)
    run = cast.agent.park_run(an_ask(), context={"summary": "x" * 2000})
    for action in (harmless, *actions_of(run)):
        laptop.confirm(approval(cast.reviewer, action))
    do.resume(run, lease_s=1)
    assert lose_track_of(cast, harmless, time_machine).status == "approved"
    assert (now(run).status, do.resolve(run, "retry").status) == ("stalled", "ready")
    assert faults() == []


def test_no_timeout_approves_but_one_can_reject(cast, laptop, time_machine):
    set_policies(
        '[[policy]]\nname = "A"\nconfirm = "passkey"\ntimeout = "1m"\non_timeout = "apply_recommendation"'
    )
    advised = [cast.agent.park(recommendation={"verdict": verdict}) for verdict in ("approve", "reject")]
    time_machine.move_to(advised[0].created_at.timestamp() + 120)
    sweep()
    assert [now(one).status for one in advised] == ["expired", "rejected"]
    assert faults() == []


def test_a_policy_that_approves_asks_for_a_passkey_only_of_people(cast, laptop):
    set_policies(
        '[[policy]]\nname = "A"\ndecide = "approve"\nconfirm = "passkey"\nlimit = { count = 1, per = "1h" }'
    )
    within, over = cast.agent.park(), cast.agent.park()
    assert (within.status, over.status) == ("approved", "pending")
    assert laptop.confirm(approval(cast.reviewer, over)).status == "approved"
    assert faults() == []


def test_an_edit_cannot_bring_an_action_under_confirm(cast, laptop):
    set_policies(
        '[[policy]]\nname = "Large"\nconfirm = "passkey"\n'
        'when = [{ path = "payload.amount", op = "gt", value = 1000 }]'
    )
    small, large = cast.agent.park(), cast.agent.park(payload={"amount": 2000})
    with refused(422, "stricter_policy", saying="needs a passkey"):
        cast.reviewer.approve(small, edited={"payload.amount": 2000})
    with pytest.raises(Unsigned):  # nor out from under it
        cast.reviewer.approve(large, edited={"payload.amount": 1})


@pytest.mark.postgres_only
@pytest.mark.slow
def test_an_approval_that_races_a_reset_comes_wholly_before_it_or_not_at_all(cast, laptop):
    def in_thread(work):
        try:
            with suppress(Refusal):
                work()
        finally:
            connections.close_all()

    device = laptop
    with ThreadPoolExecutor(2) as pool:
        for _ in range(8):
            attempt = approval(cast.reviewer, cast.agent.park(kind="two"))
            proof = device.proof_for(attempt)
            works = [
                lambda a=attempt, p=proof: a(p),
                lambda: changes.reset(cast.reviewer.user, actor=COMMAND_LINE),
            ]
            list(pool.map(in_thread, works))
            assert not Passkey.objects.exists()
            device = enrol(cast.reviewer)
    given, lapsed = (
        Event.objects.filter(type=f"action.approval_{what}").count() for what in ("given", "lapsed")
    )
    assert (given, faults()) == (lapsed, [])
