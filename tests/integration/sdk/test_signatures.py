"""How a gated function's arguments travel: into a payload, past a reviewer, and back."""

import __future__

import asyncio
import datetime
import enum
import inspect
import itertools
import sys
import textwrap
import threading
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, SecretStr

import hitl_client as hitl
from hitl_client import Client, _json, gate
from hitl_client._records import ask_document
from tests.harness.stub import Reply, action, decision, grant

pytestmark = pytest.mark.one_database


class Colour(enum.Enum):
    RED = "red"


class Line(BaseModel):
    price: Decimal
    due: datetime.date


@dataclass
class Box:
    colour: Colour
    sizes: set[int]


def as_asked(body):
    return action(kind=body["kind"], decision=decision(final_payload=body["payload"]))


@pytest.fixture
def approve(stub):
    """Has the stub approve whatever is asked, with these edits."""

    def approve(**edits):
        def granted(body):
            [asked] = stub.sent("POST actions")
            final = decision(final_payload={**asked["payload"], **edits})
            return Reply(200, _json.dumps(grant(body, kind=asked["kind"], decision=final)).encode())

        stub.on("POST actions", as_asked)
        stub.on("POST actions/a1/claim", granted)

    return approve


def through_json(gated, *args, **kwargs):
    """What the function is called with after its ask was parked, and approved as it was."""
    payload = _json.loads(_json.dumps(ask_document(gated.ask(*args, **kwargs))))["payload"]
    return gated._hitl_gate._signature.call(payload, {})


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.decimals(allow_nan=False, allow_infinity=False).filter(lambda d: d or not d.is_signed()),
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(),
    st.integers(),
)
def test_numbers_come_back_from_a_parked_run_with_every_digit(exact, real, whole):
    @gate
    def pay(exact: Decimal, real: float, whole: int, untyped):
        return exact, real, whole, untyped

    assert repr(through_json(pay, exact, real, whole, real)) == repr((exact, real, whole, real))


def test_rich_types_and_every_kind_of_parameter_come_back_from_a_parked_run():
    @gate
    def ship(box: Box, /, lines: list[Line], *days: datetime.date, note=None, **tags: Colour):
        return box, lines, days, note, tags

    day = datetime.date(2027, 1, 2)
    box, lines = Box(Colour.RED, {1, 2}), [Line(price=Decimal("0.1000000000000000000010"), due=day)]
    assert through_json(ship, box, lines, day, lid=Colour.RED) == (
        box,
        lines,
        (day,),
        None,
        {"lid": Colour.RED},
    )


def test_the_ask_comes_from_the_signature():
    @gate(editable=["amount"], hidden=["lock"], idempotency_key="refund-{order}", priority=lambda **_: "high")
    def refund(order: str, amount: Annotated[Decimal, Field(gt=0)], lock: "NeverImported"):  # noqa: F821
        """Refund an order."""

    ask = refund.ask("A-1", Decimal("40.10"))
    assert (ask.kind, ask.title, ask.priority) == ("refund", "Refund an order.", "high")
    assert _json.dumps(ask.payload) == '{"order":"A-1","amount":40.10}'
    assert (ask.editable, ask.idempotency_key) == (["payload.amount"], "refund-A-1")
    assert ask.payload_schema["properties"] == {"amount": {"type": "number", "exclusiveMinimum": 0}}


def test_an_edit_is_converted_and_the_rest_are_the_very_objects_passed(approve):
    class Shop:
        @gate(hidden=["lock"])
        def refund(self, lines: list[int], amount: Decimal, token: SecretStr, lock):
            return self, lines, amount, token, lock

    approve(amount=_json.Number("40.10"))
    passed = Shop(), [1], Decimal(400), SecretStr("s"), threading.Lock()
    received = passed[0].refund(*passed[1:])
    assert repr(received[2]) == "Decimal('40.10')"
    assert [one is other for one, other in zip(passed, received, strict=True)] == [
        True,
        True,
        False,
        True,
        True,
    ]


def test_an_argument_that_changes_during_the_wait_runs_as_it_was_shown(stub, approve):
    recipients = ["ann"]

    @gate
    def send(to: list[str]):
        return to

    approve()
    stub.on("POST actions", lambda body: recipients.append("everyone") or as_asked(body))
    assert send(recipients) == ["ann"]


def test_an_async_function_stays_async(approve):
    @gate
    async def double(number: int):
        return number * 2

    approve(number=4)
    assert inspect.iscoroutinefunction(double)
    assert list(inspect.signature(double).parameters) == ["number"]
    assert asyncio.run(double(1)) == 8


@pytest.mark.parametrize(
    ("edits", "error"), [({"number": "many"}, hitl.InvalidValue), ({"extra": 1}, hitl.ConfigurationError)]
)
def test_an_approved_payload_that_does_not_fit_fails_without_running(stub, approve, edits, error):
    @gate
    def double(number: int):
        pytest.fail("ran")

    approve(**edits)
    with pytest.raises(error):
        double(1)
    [result] = stub.sent("POST actions/a1/result")
    assert (result["status"], result["detail"][:8]) == ("execute_failed", "NotRun: ")


def test_what_the_approved_payload_does_not_convert_to_is_not_run(stub, approve):
    rates = itertools.count()

    @gate
    def pay(amount: Annotated[Decimal, AfterValidator(lambda one: one if one < 5 else one * next(rates))]):
        pytest.fail("ran")

    approve(amount=7)
    with pytest.raises(hitl.HitlError, match=r"other arguments than were approved \(amount\)"):
        pay(Decimal(1))
    assert stub.sent("POST actions/a1/result")[0]["detail"].startswith("NotRun: ")


def test_annotations_may_exist_only_for_type_checkers(stub, approve):
    source = """
        def tag(amount: int, tags: Sequence[str], day: date, db: Session) -> Receipt:
            return amount, tags, day, db
    """
    # Python 3.14 defers annotations by itself.
    flags = 0 if sys.version_info >= (3, 14) else __future__.annotations.compiler_flag
    exec(compile(textwrap.dedent(source), "tools.py", "exec", flags), module := {})
    tag, day = gate(module["tag"], hidden=["db"]), datetime.date(2030, 1, 31)

    approve(amount=2)
    assert tag(1, ["a"], day, "db") == (2, ["a"], day, "db")
    assert tag.ask(1, ["a"], None).editable == ["payload.amount"]
    with pytest.raises(hitl.InvalidValue, match="day would not come back"):
        tag.ask(1, ["a"], day)
    with pytest.raises(hitl.ConfigurationError, match="Sequence"):
        gate(module["tag"], hidden=["db"], editable=["tags"]).ask(1, ["a"], None)


def test_a_gate_does_not_run_on_another_kinds_approval(stub):
    @gate
    def wipe():
        pytest.fail("ran")

    with pytest.raises(hitl.ConfigurationError, match="kind k"):
        Client().execute(Client().get("a1"), wipe)
    assert not stub.sent("POST actions/a1/claim")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"count": "many"}, "count: Input should be a valid integer"),
        ({"anything": object()}, "anything"),
        ({"anything": Decimal("0.1")}, "anything would not come back"),
        ({"token": SecretStr("s")}, "token would not come back"),
    ],
)
def test_an_argument_that_cannot_be_parked_is_named(arguments, cause):
    @gate
    def step(count: int = 1, anything=None, token: SecretStr | None = None): ...

    with pytest.raises(hitl.InvalidValue, match=cause):
        step.ask(**arguments)


@pytest.mark.parametrize(
    "options", [{"editable": ["amont"]}, {"editable": "amount"}, {"hidden": ["db"]}, {"titel": "x"}]
)
def test_a_wrong_declaration_fails_at_import(options):
    with pytest.raises(hitl.ConfigurationError):
        gate(**options)(lambda amount: None)


def test_an_argument_of_which_a_part_would_go_unseen_is_refused(stub):
    with pytest.raises(hitl.InvalidValue, match="two keys"):
        gate(lambda amounts: pytest.fail("ran"))({1: 900, "1": 9})
    assert not stub.requests


def test_a_generator_cannot_be_gated():
    with pytest.raises(hitl.ConfigurationError, match="generator"):
        gate(lambda: (yield))


def test_a_default_of_none_meets_the_schema_so_other_fields_stay_editable():
    @gate
    def refund(amount: int, note: str = None): ...  # noqa: RUF013

    ask = refund.ask(1)
    jsonschema.validate({**ask.payload, "amount": 2}, ask.payload_schema)


def test_a_set_is_asked_about_in_one_order():
    assert _json.plain(set("gfedcba")) == list("abcdefg")
