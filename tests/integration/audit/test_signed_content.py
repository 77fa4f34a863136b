"""A signature covers what other features add to an action: a choice, files, and a run's shared context."""

import hashlib

import pytest

from approvals.models import File
from tests.harness.api import an_ask
from tests.harness.records import now, refused, story
from tests.integration.audit.history import Moves, actions_of, faults, fresh
from tests.integration.audit.test_signatures import assert_found, forge_content
from tests.integration.lifecycle.test_choices import BRIEF, MIXED, question, told
from tests.integration.passkeys import approval, lose_track_of, retry


@pytest.mark.parametrize(("old", "new"), [('"index":1', '"index":2'), ('"Warm"', '"Brief"'), ("Done", "No")])
def test_an_edited_choice_is_signed_as_the_agent_is_told_it(cast, laptop, old, new):
    action = question(cast)
    proof = laptop.proof_for(approval(cast.reviewer, action, choice=1, answer=BRIEF))
    with refused(403, "passkey_required"):
        approval(cast.reviewer, action, choice=2, answer=BRIEF)(proof)
    approval(cast.reviewer, action, choice=1, answer=BRIEF)(proof)
    assert (told(action), faults()) == ((BRIEF, (1, "Warm")), [])
    forge_content(action, 2, old, new)
    assert_found(2, "over other content")


@pytest.mark.parametrize("last", [2, 3], ids=["false", "null"])
def test_another_choice_needs_everyone_s_signature_again(cast, laptop, phone, last):
    action = question(cast, MIXED, kind="two")
    laptop.confirm(approval(cast.reviewer, action, choice=0, answer={"to": "bo"}))
    phone.confirm(approval(cast.teammate, action, revision=1, choice=last))
    laptop.confirm(approval(cast.reviewer, action, revision=2))
    assert (story(action), faults()) == (["created", "edited", "edited", "approved"], [])
    assert now(action).current.choice_index == last


def test_a_file_is_signed_with_the_approval_and_its_retry(cast, laptop, time_machine):
    time_machine.move_to(laptop.row.created_at)
    action = cast.agent.park(attachments=[cast.agent.upload(b"Pay 40 EUR.")])
    laptop.confirm(approval(cast.reviewer, action, edited={"payload.amount": 40}))
    laptop.confirm(retry(cast.reviewer, lose_track_of(cast, action, time_machine)))
    assert faults() == []

    forge_content(action, 1, *(hashlib.sha256(one).hexdigest() for one in (b"Pay 40 EUR.", b"Pay 99 EUR.")))
    for position in (2, 5):
        assert_found(position, "over other content")


def test_a_run_s_shared_context_and_file_verify_before_and_after_erasure(cast, laptop):
    do, ask = Moves(cast), an_ask(context={"summary": "long " * 500}, attachments=[cast.agent.upload()])
    run = cast.agent.park_run(ask, ask, context=ask["context"])
    for action in actions_of(run):
        laptop.confirm(approval(cast.reviewer, action))
    claim = do.resume(fresh(run))
    for action in actions_of(run):
        do.report(action, claim_id=do.claim(action, run_claim_id=claim))
    do.finish(run, claim)
    assert faults() == []
    do.erase(run)
    assert (faults(), File.objects.exists()) == ([], False)
