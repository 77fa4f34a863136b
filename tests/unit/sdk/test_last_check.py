"""The check that every gated body passes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from datetime import time
from io import BytesIO
from itertools import count
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, SecretStr

from hitl_client._errors import NotRun
from hitl_client._execution import _failure
from hitl_client._last_check import Approvals, Call
from hitl_client._records import Action, Decision


def approvals(*payloads, approved=True):
    held = Approvals()
    for number, payload in enumerate(payloads):
        decision = SimpleNamespace(payload=payload)
        held.add(
            SimpleNamespace(id=number, approved=approved, approval=lambda one=decision: one),
            "pay",
            hint=number,
        )
    return held


@pytest.mark.parametrize(
    "call",
    [
        Call("wire", {"amount": 1}),
        Call("pay", {"amount": 1}, scope="another agent"),
        Call("pay", {"amount": 2}, hint=0),
        Call("pay", {"amount": True}),
        Call("pay", {"amount": 1, "tip": None}),
        Call("pay", {}),
        Call("pay", {"amount": 1}, convert=lambda payload: 1 / 0),
        Call("pay", {"amount": 2.0}, convert=lambda payload: {"amount": float("nan")}),
    ],
)
def test_any_other_call_is_denied_and_leaves_the_approval(call):
    held = approvals({"amount": 1})
    with pytest.raises(NotRun):
        held.take(call)
    assert held.take(Call("pay", {"amount": 1})).id == 0


def test_a_no_is_not_an_approval():
    with pytest.raises(NotRun, match="Nobody has approved"):
        approvals({}, approved=False).take(Call("pay", {}))


def test_a_hint_only_chooses_among_approvals_that_fit():
    held = approvals({"amount": 1}, {"amount": 1}, {"amount": 2})
    assert [held.take(Call("pay", {"amount": 1}, hint=hint)).id for hint in (1, 2)] == [1, 0]


def test_each_approval_is_taken_once_among_threads():
    held = approvals(*[{}] * 10)

    def take(_):
        with suppress(NotRun):
            return held.take(Call("pay", {})).id

    with ThreadPoolExecutor(8) as threads:
        assert sorted(one for one in threads.map(take, range(100)) if one is not None) == list(range(10))


def test_secrets_are_compared_by_value_and_not_named_in_the_reason():
    class Login(BaseModel):
        password: SecretStr

    call = Call("log_in", Login(password="other"), Login.model_validate)
    assert call.mismatch({"password": "other"}) is None
    assert call.mismatch({"password": "approved"}).endswith("than were approved (password).")


def test_a_body_that_an_inner_refusal_escapes_is_not_said_never_to_have_run():
    refusal = NotRun("No.")
    assert [_failure(refusal), _failure(refusal)] == ["NotRun: No.", "It raised NotRun: No."]


def test_objects_without_equality_are_compared_by_what_they_hold():
    ticks = count()

    class Sum:
        __slots__ = ("__amount",)

        def __init__(self, amount):
            self.__amount = amount

    class Account(Sum):
        def __init__(self, amount):
            super().__init__(amount)
            self.lock, self.opened = threading.Lock(), time(microsecond=next(ticks))

    for kind in (Sum, Account, lambda amount: BytesIO(bytes([amount]))):
        assert Call("pay", kind(1), kind).mismatch(1) is None
        assert "other arguments" in Call("pay", kind(2), kind).mismatch(1)


def record(kind, **given):
    return kind(**dict.fromkeys(field.name for field in fields(kind)) | given)


def test_changing_the_approved_arguments_in_place_does_not_change_the_approval():
    decision = record(Decision, verdict="approve", payload={"to": {"iban": "DE01"}})
    action, held = record(Action, status="approved", decision=decision), Approvals()
    held.add(action, "pay")
    arguments = action.approval().payload
    arguments["to"]["iban"] = "FR02"
    with pytest.raises(NotRun, match="other arguments"):
        held.take(Call("pay", arguments))
    assert held.take(Call("pay", {"to": {"iban": "DE01"}})) is action
