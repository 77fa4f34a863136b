"""When an action has a receipt, and what that says. They are read as another language's service would."""

import hashlib
import json
import random
from contextlib import suppress

import jwt
import pytest
from django.test import Client
from django.utils import timezone

from approvals import lifecycle
from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import Refusal
from approvals.models import Action, Event
from tests.harness.cast import set_policies
from tests.harness.records import now, refused
from tests.integration.allowances import covered, grant
from tests.integration.operations.backup.copying import lose_and_restore
from tests.integration.web.api.test_django_client import client_of, sub_path  # noqa: F401

KEYS = "/.well-known/jwks.json"


def read(token):
    key = jwt.PyJWKSet.from_dict(Client().get(KEYS).json())[jwt.get_unverified_header(token)["kid"]]
    return jwt.decode(token, key, algorithms=["EdDSA"])


@pytest.fixture
def receipt(cast):
    return lambda action: read(lifecycle.issue_receipt(actor=cast.agent.actor, action_id=action.id))


def test_it_holds_the_final_payload_to_the_digit_and_changes_nothing(cast, steps, clock, settings):
    payload = f'{{"amount":400.10,"big":{10**30}.5e-1,"to":"Zoë\\u0000\\ud83d{"x" * 300}"}}'
    ask = '{"kind":"pay","title":"Pay","preview":"Pay","editable":["payload","preview.body"],"payload":%s}'
    agent = client_of(cast.agent)
    action = Action.objects.get(id=agent.post("/v1/actions", ask % payload, "application/json").json()["id"])
    edits = '{"verdict":"approve","edited":{"payload.amount":40.00,"preview.body":"Pay 40 €\\r\\n\\ud83d"}}'
    client_of(cast.reviewer).post(f"/v1/actions/{action.id}/decision", edits, "application/json")
    steps.claim(action)
    events, issued_at = Event.objects.count(), int(timezone.now().timestamp())

    assert read(agent.get(f"/v1/actions/{action.id}/receipt").json()["receipt"]) == {
        "iss": settings.HITL_BASE_URL,
        "sub": str(action.id),
        "jti": str(action.id),
        "iat": issued_at,
        "exp": issued_at + 300,
        "agent": "billing-bot",
        "kind": "pay",
        "decided_by": {"type": "reviewer", "name": "reviewer"},
        "approvers": ["reviewer"],
        "payload": payload.replace("400.10", "40.00"),
        "preview_sha256": hashlib.sha256(b"Pay 40 \xe2\x82\xac\r\n\xed\xa0\xbd").hexdigest(),
        "attachments": [],
    }
    assert Event.objects.count() == events


def test_it_lists_the_digests_of_attachments_in_order(cast, steps, receipt):
    ids = {data: cast.agent.upload(data, "a.txt") for data in (b"first", b"second")}
    named = [b"second", b"first", b"second"]
    steps.claim(action := steps.approved(payload=None, editable=[], attachments=[ids[one] for one in named]))
    digests = [hashlib.sha256(one).hexdigest() for one in named]
    assert (receipt(action)["attachments"], receipt(action)["payload"]) == (digests, "null")


def test_only_an_approval_of_this_very_action_is_a_reviewers(cast, steps, clock, receipt):
    def deciders(action):
        steps.claim(action)
        claims = receipt(action)
        return claims["decided_by"]["type"], claims["decided_by"]["name"], claims["approvers"]

    assert deciders(grant(cast)) == ("reviewer", "reviewer", ["reviewer"])
    assert deciders(covered(cast)) == ("policy", "Alike", [])
    assert deciders(cast.agent.park(kind="once")) == ("policy", "Once", [])

    set_policies(
        '[[policy]]\nname = "Two"\napprovals = 2\ntimeout = "1m"\non_timeout = "apply_recommendation"'
    )
    by_two, by_one = (steps.approved(recommendation={"verdict": "approve"}) for _ in range(2))
    assert deciders(cast.teammate.approve(by_two)) == ("reviewer", "teammate", ["reviewer", "teammate"])
    clock.passes(61)
    assert deciders(by_one) == ("policy", "Two", ["reviewer"])


def test_an_answer_of_no_cannot_be_passed_off_as_an_approval(cast, steps, receipt):
    question = cast.agent.park(title="Should this be paid?", answer_schema={"type": "boolean"})
    steps.claim(cast.reviewer.approve(question, answer=False))
    with refused(409, saying="A question has no receipt"):
        receipt(question)


def test_a_lapsed_lease_ends_it_before_any_sweep_and_a_retry_has_the_same_jti(steps, clock, receipt):
    steps.claim(action := steps.approved(), lease_s=10)
    first = receipt(action)
    clock.passes(10, swept=False)
    with refused(409, saying="may or may not have run"):
        receipt(action)
    steps.claim(steps.resolve(action, "retry"))
    assert receipt(action) == first | {"iat": first["iat"] + 10, "exp": first["exp"] + 10}


@pytest.mark.slow
def test_a_restore_that_puts_it_in_doubt_withholds_it(steps, receipt, tmp_path):
    steps.claim(action := steps.approved())
    lose_and_restore(tmp_path / "stopped.hitl", source_stopped=True)
    assert receipt(action)["jti"] == str(action.id)
    lose_and_restore(tmp_path / "running.hitl")
    with refused(409, saying="may or may not have run"):
        receipt(action)


@pytest.mark.slow
def test_in_any_history_there_is_one_exactly_while_a_claim_is_live_and_nobody_has_paused(
    cast, steps, clock, receipt
):
    weights = {"approve": 4, "claim": 4, "wait": 4, "pause": 1, "resume": 3, "retry": 2, "end": 1}
    action, lease_left, claim_id, is_paused, outcomes = cast.agent.park(), 0, None, False, set()
    for move in random.Random(1).choices(list(weights), weights.values(), k=250):
        with suppress(Refusal):
            match move:
                case "approve" if now(action).closed_at:
                    action, claim_id = cast.agent.park(), None
                case "approve":
                    cast.reviewer.approve(action)
                case "claim":
                    claim_id, lease_left = steps.claim(action, lease_s=2), 2
                case "wait":
                    clock.passes(1, swept=False)
                    lease_left -= 1
                case "pause" | "resume":
                    getattr(pauses, move)(cast.agent.name, actor=COMMAND_LINE)
                    is_paused = move == "pause"
                case "retry":
                    steps.resolve(action, "retry")
                case "end" if claim_id:
                    steps.report(action, "executed", claim_id=claim_id)
                    lease_left = 0
                case "end":
                    steps.cancel(action)
        try:
            got = json.loads(receipt(action)["payload"])["order"]
        except Refusal as refusal:
            got = refusal.code
        assert got == ("conflict" if lease_left <= 0 else "agent_paused" if is_paused else 1042)
        outcomes.add(got if lease_left > 0 else now(action).status)
    assert outcomes == {1042, "agent_paused", "pending", "approved", "outcome_unknown", "executed", "expired"}


@pytest.mark.one_database
def test_another_secret_key_ends_the_receipts_of_the_last(cast, steps, settings):
    steps.claim(action := steps.approved())
    token = lifecycle.issue_receipt(actor=cast.agent.actor, action_id=action.id)
    settings.SECRET_KEY = "another"
    [key] = Client().get(KEYS).json()["keys"]
    assert key["kid"] != jwt.get_unverified_header(token)["kid"]
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(token, jwt.PyJWK(key), algorithms=["EdDSA"])


@pytest.mark.usefixtures("sub_path")
def test_the_keys_are_public_need_no_database_and_hold_nothing_private():
    [key] = Client().get(f"/hitl{KEYS}").json()["keys"]
    assert key.keys() == {"kty", "crv", "x", "kid", "alg", "use"}
    assert (key["kty"], key["crv"], key["alg"]) == ("OKP", "Ed25519", "EdDSA")
    assert Client().get(KEYS).json() == {"keys": [key]}
    assert Client().post(KEYS).json()["error"] == "method_not_allowed"
