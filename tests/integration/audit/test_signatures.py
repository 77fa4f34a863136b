"""`verify` checks each passkey's signature again, against a forger who also repairs the chain."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from approvals.config import passkeys as changes
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Action, Content, Event
from approvals.security import ceremonies, passkeys
from approvals.web.admin.base import url_of
from approvals.web.review.timeline import timeline
from tests.harness.cast import set_policies
from tests.harness.passkeys import enrol
from tests.integration.audit.history import Moves, faults, fresh
from tests.integration.audit.support import events, stored_anywhere, tampering
from tests.integration.audit.test_verify import rehash
from tests.integration.operations.backup.copying import lose_and_restore
from tests.integration.passkeys import approval, lose_track_of, retry
from tests.integration.web.admin.pages import Visitor


@pytest.fixture
def signed(cast, laptop, phone):
    """Its second event is an edit, and its third the approval."""
    action = cast.agent.park(kind="two", target_url="http://localhost/orders/1")
    laptop.confirm(approval(cast.reviewer, action, edited={"payload.amount": 40}))
    return phone.confirm(approval(cast.teammate, action, revision=1, comment="Fine"))


def forge(action, position, **columns):
    with tampering():
        events(action).filter(position=position).update(**columns)
        rehash(action)


def forge_facts(action, position, **facts):
    forged = events(action).get(position=position).facts | facts
    forge(action, position, data=json.dumps({name: one for name, one in forged.items() if one is not ...}))


def forge_content(action, position, old, new):
    content = events(action).get(position=position).content
    assert old in content.body
    content.body = content.body.replace(old, new)
    with tampering():
        Content.objects.filter(id=content.id).update(body=content.body)
    forge(action, position, content_digest=content.digest())


def evidence(action, position):
    return events(action).get(position=position).facts["passkey"]


def assert_found(position, words):
    found = faults()
    assert any(f"event {position} " in fault and words in fault for fault in found), found


@pytest.mark.parametrize("is_erased", [False, True])
def test_every_part_of_the_evidence_is_checked(cast, do, signed, is_erased):
    salt = signed.ask.salt
    if is_erased:
        do.erase(do.report(signed))
        assert stored_anywhere(salt) == []
    assert faults() == []
    true, other = evidence(signed, 3), evidence(signed, 2)
    other |= {"origin": "http://localhost:8001", "expires_at": true["expires_at"] + 1}
    for part in true:
        assert other[part] != true[part] or part == "authenticator_data"
        forge_facts(signed, 3, passkey=true | {part: other[part] if other[part] != true[part] else "A" * 50})
        assert_found(3, "signature that does not hold")
    forge_facts(signed, 3, passkey=...)
    assert_found(3, "has no passkey's signature")


@pytest.mark.parametrize(
    ("position", "old", "new", "caught_at"),
    [
        (1, "orders/1", "orders/2", 2),
        (2, '"amount":40', '"amount":41', 2),
        (3, '"amount":40', '"amount":40.0', 3),
        (3, "249.50 EUR", "2 EUR", 3),
        (3, "Fine", "Do more", 3),
    ],
    ids=["the ask", "an edit", "the final payload", "the final preview", "the comment"],
)
def test_content_that_was_not_signed_is_found(signed, position, old, new, caught_at):
    forge_content(signed, position, old, new)
    assert_found(caught_at, "over other content")


def test_a_signature_moved_to_another_action_person_or_time_is_found(cast, laptop):
    one, two, three, four = (laptop.confirm(approval(cast.reviewer, cast.agent.park())) for _ in range(4))
    forge_facts(one, 2, passkey=evidence(two, 2))
    forge(two, 2, actor_name="teammate")
    forge(three, 2, at=three.settled_at + timedelta(minutes=6))
    forge_facts(four, 2, approvers=["teammate", "reviewer"])
    found = faults()
    for action, words in [
        (one, "not hold"),
        (two, "not hold"),
        (three, "expired"),
        (four, "counts teammate"),
    ]:
        assert any(str(action.id) in fault and words in fault for fault in found), found


def test_what_a_server_with_its_checks_removed_lets_through_is_found(cast, laptop, phone, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(ceremonies, "verify_assertion", lambda *args, **kwargs: 0)
        unverified = approval(cast.reviewer, cast.agent.park())
        unverified(laptop.proof_for(unverified, verified=False))
    assert_found(2, "user was not verified")

    phone.row.user = cast.reviewer.user
    phone.row.save()
    phone.confirm(approval(cast.reviewer, cast.agent.park()))
    assert_found(2, "that reviewer did not have")


def test_a_decision_with_fewer_signatures_than_its_policy_demands_is_found(cast, laptop):
    action = cast.agent.park(kind="two")
    row = Action.objects.filter(id=action.id)
    row.update(frozen_policy=replace(action.rule, approvals=1).freeze(), approvals_needed=1)
    assert laptop.confirm(approval(cast.reviewer, action)).status == "approved"
    row.update(frozen_policy=action.frozen_policy, approvals_needed=2)
    assert_found(2, "1 of the 2 signatures")


def test_a_signature_that_is_recorded_twice_is_found(cast, laptop):
    team, action = cast.reviewer.user.groups.get(), cast.agent.park(kind="two")
    laptop.confirm(approval(cast.reviewer, action))
    cast.reviewer.user.groups.remove(team)
    cast.reviewer.user.groups.add(team)
    laptop.confirm(approval(cast.reviewer, action))
    forge_facts(action, 4, passkey=evidence(action, 2))
    assert_found(4, "repeats an earlier")


def test_a_passkey_that_was_put_back_after_its_removal_is_found(cast, laptop):
    changes.reset(cast.reviewer.user, actor=COMMAND_LINE)
    laptop.row.save()
    laptop.confirm(approval(cast.reviewer, cast.agent.park()))
    assert_found(2, "that reviewer did not have")


@pytest.mark.parametrize(
    "actor", [{}, {"actor_type": "policy"}, {"actor_type": "system"}], ids=["a person", "the policy", "hitl"]
)
def test_no_one_approves_or_retries_without_a_signature(cast, laptop, time_machine, actor):
    time_machine.move_to(laptop.row.created_at)
    action = laptop.confirm(approval(cast.reviewer, cast.agent.park()))
    laptop.confirm(retry(cast.reviewer, lose_track_of(cast, action, time_machine)))
    for position in (2, 5):
        forge_facts(action, position, passkey=...)
        forge(action, position, channel="web", **actor)
        assert_found(position, "has no passkey's signature")


@pytest.mark.slow
def test_it_verifies_after_a_reset_a_move_a_restore_and_an_erasure(
    cast, laptop, phone, signed, settings, tmp_path
):
    waiting = cast.agent.park(kind="two")
    phone.confirm(approval(cast.teammate, waiting))
    Moves(cast).report(signed)
    changes.reset(cast.reviewer.user, actor=COMMAND_LINE)
    set_policies("policy = []")
    lose_and_restore(tmp_path / "backup")
    assert enrol(cast.reviewer).confirm(approval(cast.reviewer, waiting)).approvers == [
        "teammate",
        "reviewer",
    ]

    settings.HITL_BASE_URL = "https://hitl.localhost/review"
    assert not passkeys.usable().exists()
    assert faults() == []
    Moves(cast).erase(Action.objects.get(id=signed.id))
    assert faults() == []


@pytest.mark.slow
def test_the_histories_say_so(cast, signed):
    said = [entry.did for entry in timeline(cast.reviewer.actor, fresh(signed)).entries]
    assert said[-1] == "approved, with a passkey"
    auditor = Visitor(cast.auditor)
    page = auditor.open(url_of(signed)).text
    assert "by teammate, at revision 1, with a passkey" in page
    assert evidence(signed, 3)["signature"] not in page
    assert "with a passkey" in auditor.open(url_of(Event.objects.get(type="action.approved"))).text
