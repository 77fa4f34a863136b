"""The verifier, on the server's own receipts. The example's test has the forgeries."""

import asyncio
import importlib
import json
import sys
import time
from decimal import Decimal

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.security import receipts
from hitl_client import ConfigurationError, Unavailable
from hitl_client import receipts as client
from hitl_client.receipts import InvalidReceipt, Verifier
from tests.harness.cast import set_policies
from tests.harness.receivers import Receiver
from tests.integration.lifecycle.conftest import steps  # noqa: F401

pytestmark = pytest.mark.one_database

KIND = "refund.issue"


@pytest.fixture
def issue(cast, request):
    def issued(action=None):
        moves = request.getfixturevalue("steps")
        moves.claim(action := action or moves.approved(payload={"amount": 0.1, "order": 10**30}))
        return lifecycle.issue_receipt(actor=cast.agent.actor, action_id=action.id)

    return issued


@pytest.fixture
def pinned(settings):
    return Verifier(f"{settings.HITL_BASE_URL}/", keys=receipts.key_set())


def present_keys(handler):
    return 200, json.dumps(receipts.key_set()).encode()


def test_it_gives_exact_numbers_and_checks_the_agent_if_asked(issue, pinned):
    receipt = pinned.verify(token := issue(), kind=KIND, agent="billing-bot")
    assert receipt.payload == {"amount": Decimal("0.1"), "order": 10**30}
    assert (receipt.by_person, receipt.decided_by, receipt.approvers) == (True, "reviewer", ("reviewer",))
    assert asyncio.run(pinned.averify(token, kind=KIND)) == receipt
    for wrong in ({"agent": "other-bot"}, {"agent": ""}, {"kind": "refund"}, {"kind": None}):
        with pytest.raises(InvalidReceipt, match="is for the"):
            asyncio.run(pinned.averify(token, **{"kind": KIND} | wrong))


def test_a_policys_approval_is_taken_only_when_asked_for(cast, issue, pinned):
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    token = issue(cast.agent.park())
    with pytest.raises(InvalidReceipt, match="No person approved this: the policy 'All' did"):
        pinned.verify(token, kind=KIND)
    assert pinned.verify(token, kind=KIND, accept_policy=True).by_person is False


def test_it_is_good_until_its_expiry_and_under_a_slow_clock(issue, pinned, time_machine):
    time_machine.move_to(began := int(time.time()), tick=False)
    token = issue()
    for seconds in (-30, 299):
        time_machine.move_to(began + seconds, tick=False)
        assert pinned.verify(token, kind=KIND)
    time_machine.move_to(began + 300, tick=False)
    with pytest.raises(InvalidReceipt, match="expired"):
        pinned.verify(token, kind=KIND)


@pytest.mark.slow
def test_no_text_put_anywhere_in_a_receipt_changes_what_it_says_or_crashes_it(issue, pinned):
    genuine = pinned.verify(token := issue(), kind=KIND)

    @given(st.integers(0, len(token)), st.integers(0, 3), st.text(st.characters(), max_size=3))
    def splice(at, cut, text):
        try:
            receipt = pinned.verify(token[:at] + text + token[at + cut :], kind=KIND)
        except InvalidReceipt:
            return
        assert receipt == genuine

    splice()
    claims = jwt.decode(token, options={"verify_signature": False})
    endless = receipts.sign({name: value for name, value in claims.items() if name != "exp"})
    for junk in (None, 7, "", "..", "\ud83d", endless):
        with pytest.raises(InvalidReceipt):
            pinned.verify(junk, kind=KIND)


def test_keys_are_fetched_once_again_for_a_new_key_and_not_for_each_forgery(issue, settings, monkeypatch):
    def later(seconds):
        monkeypatch.setattr(time, "monotonic", lambda was=time.monotonic: was() + seconds)

    with Receiver(present_keys) as server:
        verifier, old = Verifier(settings.HITL_BASE_URL, keys=server.url), issue()
        assert verifier.verify(old, kind=KIND)
        settings.SECRET_KEY = "another"
        new = issue()
        for _ in range(5):
            with pytest.raises(InvalidReceipt, match="not signed with a key of"):
                verifier.verify(new, kind=KIND)
        assert len(server.requests) == 1

        later(6)
        assert verifier.verify(new, kind=KIND)
        with pytest.raises(InvalidReceipt, match="not signed with a key of"):
            verifier.verify(old, kind=KIND)
        assert len(server.requests) == 2

        settings.SECRET_KEY = "a third"
        later(301)  # a replaced key is dropped even if no receipt of its successor comes
        with pytest.raises(InvalidReceipt, match="not signed with a key of"):
            verifier.verify(new, kind=KIND)


@pytest.mark.parametrize("answer", [503, 302, (200, b"<html>"), (200, b'{"keys": []}'), lambda handler: None])
def test_without_keys_nothing_is_accepted(issue, settings, answer):
    with Receiver(answer) as server, pytest.raises(Unavailable, match="could not be fetched"):
        Verifier(settings.HITL_BASE_URL, keys=server.url).verify(issue(), kind=KIND)


@pytest.mark.parametrize(
    ("issuer", "keys"), [("", None), ("http://hitl", {}), ("http://hitl", '{"keys": []}')]
)
def test_a_wrong_setting_is_refused_at_once(issuer, keys):
    with pytest.raises(ConfigurationError, match="needs hitl's base URL"):
        Verifier(issuer, keys=keys)


@pytest.mark.parametrize("missing", ["jwt", "cryptography"])
def test_without_the_extra_it_says_how_to_install_it(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, client.__name__)
    with pytest.raises(ModuleNotFoundError, match=r"pip install './sdk\[receipts\]'"):
        importlib.import_module(client.__name__)
