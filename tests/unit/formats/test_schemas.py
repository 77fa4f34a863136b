import datetime
import enum
import json
import re
import subprocess
import sys
import time
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.formats import exact_json
from approvals.formats.exact_json import Number
from approvals.formats.schemas import budget, resolve, schema_issues, value_issues

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
TOO_HARD = {"payload": "Too large or complex to check against the schema."}
SLOW_PATTERN, SLOW_TEXT = "^(a+)+$", "a" * 64 + "!"


def exact(value):
    return exact_json.parse(json.dumps(value))


def faults(value, schema):
    assert schema_issues(schema, at="schema") == []
    return {issue.path: issue.message for issue in value_issues(value, schema, at="payload")}


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Card(pydantic.BaseModel):
    method: Literal["card"]
    last_four: str = pydantic.Field(pattern=r"^\d{4}$")


class Bank(pydantic.BaseModel):
    method: Literal["bank"]
    iban: str


class Refund(pydantic.BaseModel, extra="forbid"):
    id: uuid.UUID
    amount: Annotated[Decimal, pydantic.Field(max_digits=6, decimal_places=2)]
    quantity: Annotated[int, pydantic.Field(ge=3)] | None
    speed: Speed = pydantic.Field(title="How fast")
    to: Card | Bank = pydantic.Field(discriminator="method")
    at: datetime.datetime
    parts: list["Refund"] = []


REFUND_SCHEMA = exact(Refund.model_json_schema())
REFUND = {
    "id": str(uuid.UUID(int=1)),
    "amount": "249.50",
    "quantity": None,
    "speed": "slow",
    "to": {"method": "card", "last_four": "4242"},
    "at": "2030-01-31T09:30:00",
}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {}),
        ({"quantity": Number("3.0"), "amount": Number("1.5")}, {}),
        ({"quantity": 2}, {"payload.quantity": "Must be at least 3."}),
        ({"quantity": "abc"}, {"payload.quantity": "Must be a whole number or null."}),
        ({"quantity": True}, {"payload.quantity": "Must be a whole number or null."}),
        ({"speed": "warp"}, {"payload.speed": 'Must be "slow" or "fast".'}),
        ({"to": {"method": "bank"}}, {"payload.to.iban": "Required."}),
        ({"a.b": 1}, {"payload.a\\.b": "Not allowed here."}),
        ({"parts": [REFUND | {"id": "7"}]}, {"payload.parts.0.id": "Must be a UUID."}),
    ],
)
def test_a_pydantic_schema_gives_plain_messages_at_the_field(change, expected):
    assert faults(REFUND | change, REFUND_SCHEMA) == expected


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$",
        r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,2}|(?=[\d.]{1,5}0*$)\d{0,2}\.\d{0,2}0*$)",
        r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}$|(?=[\d.]{1,4}0*$)\d*\.\d*0*$)",
        r"^(?!\.)(?!.*\.\.)(?=.*(1|-))[\d.]+$",
        r"^[\u0030-\u0031]+\u002e\S$",
    ],
)
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(text=st.text("001.-", max_size=7))
def test_patterns_from_schema_generators_mean_what_they_mean_elsewhere(pattern, text):
    assert (faults(text, {"pattern": pattern}) == {}) == bool(re.search(pattern, text))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": Number("0.01")}, Number("19.99"), Number("19.999")),
        ({"multipleOf": Number("1e-999999999")}, Number("7e999999999"), Number("1e-1000000000")),
        ({"multipleOf": 3}, Number("3e999999999"), Number("1e999999999")),
        ({"type": "integer"}, Number("1e999999999"), Number("1.0000000000000000000000000000000001")),
        ({"enum": [1, [0]]}, Number("1.0"), True),
        ({"const": {"a": 0, "b": 10}}, {"b": Number("1e1"), "a": Number("-0")}, {"a": False, "b": 10}),
        ({"uniqueItems": True}, [1, True, "1"], [{"a": 1}, {"a": Number("1.0")}]),
        ({"format": "date"}, "2028-02-29", "2030-02-29"),
        ({"format": "date-time"}, "2030-01-31t09:30:00.5+01:00", "2030-01-31"),
        ({"format": "email"}, "änn@example.com", "ann@example.com, bob@example.com"),
        ({"format": "uri"}, "https://example.com/a", "example.com"),
        ({"pattern": r"^\ud83d\ude00.$"}, "😀\ud800", "😀\x00\x00"),
        ({"pattern": "^a$"}, "a", "a\n"),
        ({"$schema": DRAFT_4, "minimum": 3, "exclusiveMinimum": True}, 4, 3),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", 1]),
        ({"items": {"$schema": DRAFT_7, "dependencies": {"a": ["b"]}}}, [{}], [{"a": 1}]),
        ({"$id": "urn:x:y", "$defs": {"n": {"$anchor": "n", "type": "null"}}, "$ref": "#n"}, None, 1),
    ],
)
def test_keywords_are_exact(schema, good, bad):
    assert faults(good, schema) == {}
    assert faults(bad, schema) != {}


@pytest.mark.parametrize(
    ("schema", "path", "words"),
    [
        ("text", "schema", "Must be an object"),
        ({"properties": {"a": {"type": "text"}}}, "schema.properties.a.type", '"string"'),
        ({"required": True}, "schema.required", "Must be a list"),
        ({"$schema": "https://example.com/mine"}, "schema.$schema", "draft"),
        ({"$ref": "https://example.com/a.json"}, "schema.$ref", "nothing is fetched"),
        ({"$ref": DRAFT_7}, "schema.$ref", "nothing is fetched"),
        ({"items": {"$ref": "#/$defs/gone"}}, "schema.items.$ref", "#/$defs/gone"),
        ({"$ref": "#/title/x", "title": "a"}, "schema.$ref", "not a part"),
        ({"$ref": "#/x", "x": {"minimum": "3"}}, "schema.x.minimum", "Must be a number"),
        ({"$ref": "#/x", "x": {"pattern": "("}}, "schema.x.pattern", "unclosed group"),
        ({"$ref": "#"}, "schema", "without end"),
        ({"anyOf": [{"not": {"$ref": "#"}}]}, "schema", "without end"),
        ({"patternProperties": {"[a": {}}}, "schema.patternProperties", "unclosed character class"),
        ({"title": "x" * 300_000}, "schema", "256 KiB"),
    ],
)
def test_an_unusable_schema_is_refused_with_the_place_and_the_cause(schema, path, words):
    [issue] = schema_issues(schema, at="schema")
    assert issue.path == path
    assert words in issue.message


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW_PATTERN}, SLOW_TEXT),
        ({"items": {"$schema": DRAFT_7, "pattern": SLOW_PATTERN}}, [SLOW_TEXT]),
        ({"propertyNames": {"pattern": SLOW_PATTERN}}, {SLOW_TEXT: 1}),
        ({"patternProperties": {SLOW_PATTERN: {}}, "additionalProperties": False}, {SLOW_TEXT: 1}),
        ({"patternProperties": {SLOW_PATTERN: {}}, "unevaluatedProperties": False}, {SLOW_TEXT: 1}),
        (
            {"$schema": DRAFT_2019, "patternProperties": {SLOW_PATTERN: {}}, "unevaluatedProperties": False},
            {SLOW_TEXT: 1},
        ),
        ({"uniqueItems": True}, [{"n": n % 20_000} for n in range(20_001)]),
        ({"pattern": "[ab]{900}c"}, "ab" * 500_000),
        ({"multipleOf": 7}, Number("1" * 1_000_000)),
        ({"maxLength": 3}, "x" * 1_000_000),
    ],
    ids=range(10),
)
def test_what_would_run_long_is_answered_quickly_and_briefly(schema, value):
    started = time.thread_time()
    [message] = faults(value, schema).values()
    assert time.thread_time() - started < 1.5
    assert len(message) < 80


def test_references_that_multiply_run_out_of_steps(monkeypatch):
    levels = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2} for n in range(40)}
    monkeypatch.setattr(budget, "STEPS", 5000)
    assert faults(1, {"$defs": levels | {"n40": {}}, "$ref": "#/$defs/n0"}) == TOO_HARD


def test_costly_steps_run_out_of_time(monkeypatch):
    schema = {"anyOf": [{"type": "null"}] * 300}
    assert schema_issues(schema, at="schema") == []
    monkeypatch.setattr(budget, "CPU_SECONDS", 0.05)
    assert faults(["x"] * 200_000, schema) == TOO_HARD


@pytest.mark.parametrize(
    "schema",
    [{"$ref": "#"}, {"$ref": DRAFT_7}, {"type": "text"}, {"pattern": "("}, {"enum": 1}, 7, False],
)
def test_a_schema_that_was_never_checked_accepts_nothing(schema):
    assert [issue.path for issue in value_issues("x", schema, at="answer")] == ["answer"]


NAMES = st.sampled_from(["a", "b", "ab"])
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 2, "a", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
ONE_SCHEMA = "not if then else items contains additionalProperties unevaluatedProperties unevaluatedItems"
SCHEMAS = st.recursive(
    st.sampled_from(
        [True, False, {"type": "integer"}, {"const": 1}, {"required": ["a"]}, {"uniqueItems": True}]
    ),
    lambda inner: st.lists(
        st.tuples(st.sampled_from(ONE_SCHEMA.split()), inner)
        | st.tuples(st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]), st.tuples(inner, inner))
        | st.tuples(st.sampled_from(["properties", "patternProperties"]), st.dictionaries(NAMES, inner)),
        max_size=3,
    ).map(dict),
    max_leaves=6,
).map(exact)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(schema=SCHEMAS, values=st.lists(VALUES, min_size=3, max_size=3))
def test_the_verdict_is_that_of_stock_jsonschema(schema, values):
    for value in values:
        found = faults(value, schema)
        assert (found == {}) == jsonschema.Draft202012Validator(schema).is_valid(value)
        assert "faulty" not in str(found)


def test_resolving_follows_references_and_keeps_the_nearest_title():
    speed = resolve(resolve(REFUND_SCHEMA, REFUND_SCHEMA)["properties"]["speed"], REFUND_SCHEMA)
    assert speed == {"enum": ["slow", "fast"], "type": "string", "title": "How fast"}


@pytest.mark.parametrize("reference", ["#/$defs/loop", "#/nowhere", "https://example.com/a", 7])
def test_resolving_a_reference_that_leads_nowhere_adds_nothing(reference):
    root = {"$defs": {"loop": {"$ref": "#/$defs/loop"}}}
    assert resolve({"$ref": reference, "title": "T"}, root) == {"title": "T"}


def test_importing_the_module_loads_no_validator():
    code = "import sys, approvals.formats.schemas; sys.exit('jsonschema' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
