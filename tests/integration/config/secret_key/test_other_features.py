"""What a rotation does to passkeys, receipts, the event feed and another ASGI server."""

import asyncio

import pytest

from approvals import lifecycle
from approvals.errors import WrongKey
from approvals.models import Event
from approvals.security import receipts
from hitl import asgi
from hitl_client.receipts import InvalidReceipt, Verifier
from tests.harness.records import refused
from tests.integration.audit.history import Moves
from tests.integration.config.secret_key.support import NEW, OLD
from tests.integration.passkeys import approval
from tests.integration.reads.test_event_feed import Reader
from tests.integration.web.accounts.test_passkeys import signing_in, who_gets_in
from tests.integration.web.api.test_django_client import through_asgi


def test_passkeys_go_on_working_and_what_they_signed_verifies(hitl, cast, laptop, phone):
    action = cast.agent.park(kind="two", attachments=[cast.agent.upload()])
    laptop.confirm(approval(cast.reviewer, action, edited={"payload.amount": 40}))
    second = approval(cast.teammate, action, revision=1)
    prompted_before = phone.proof_for(second)
    kept = hitl.keep_seal()

    hitl.rotate()
    with refused(403, "passkey_required"):
        second(prompted_before)
    assert phone.confirm(second).approvers == ["reviewer", "teammate"]
    assert who_gets_in(signing_in(laptop)) == "reviewer"
    assert "The record verifies." in hitl.ok(f"audit verify --seal {kept}")


def test_a_service_takes_only_receipts_of_the_new_key(hitl, cast, settings):
    def receipt():
        return lifecycle.issue_receipt(actor=cast.agent.actor, action_id=action.id)

    (do := Moves(cast)).claim(action := do.approved())
    before = receipt()
    hitl.rotate()
    verifier = Verifier(settings.HITL_BASE_URL, keys=receipts.key_set())
    assert verifier.verify(receipt(), kind=action.kind).jti == str(action.id)
    with pytest.raises(InvalidReceipt, match="not signed with a key"):
        verifier.verify(before, kind=action.kind)


@pytest.mark.parametrize(("words", "fallbacks"), [("secret rotate", [OLD]), ("secret reset --lost", [])])
def test_a_cursor_from_before_goes_on_without_gap_or_repeat(hitl, cast, words, fallbacks):
    reader = Reader(cast.auditor)
    Moves(cast).executed()
    hitl.keep_seal()
    reader.read(limit=2)  # so that it stands inside a seal
    cast.agent.park()  # unsealed when the key changes
    hitl.ok(words, key=NEW, fallbacks=fallbacks)
    cast.agent.park()
    reader.catch_up(limit=3)
    assert reader.ids == list(Event.objects.order_by("id").values_list("id", flat=True))


def test_another_asgi_server_publishes_no_replaced_key(hitl, request):
    def keys_published_with(key):
        hitl.use(key)
        asgi._key_refusal.cache_clear()  # as a second later
        return asyncio.run(through_asgi("GET", "/.well-known/jwks.json", b"", {})).json()

    request.addfinalizer(asgi._key_refusal.cache_clear)
    hitl.rotate()
    assert keys_published_with(NEW) == receipts.key_set()
    with pytest.raises(WrongKey):
        keys_published_with(OLD)
