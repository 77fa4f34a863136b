"""Schemas as generators make them, keywords that cannot be checked, and faults that an edit inherits."""

import datetime
import itertools
import json
import re
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.domain import edits
from approvals.domain.asks import Ask
from approvals.errors import Unacceptable
from approvals.formats import exact_json
from approvals.formats.schemas import budget, schema_issues, unchecked, value_issues

ZOD = exact_json.parse((Path(__file__).parent / "zod_schemas.json").read_text())
TWICE = r"^(.)\1$"  # no engine runs a back-reference in linear time


def fits(value, schema):
    assert schema_issues(schema, at="schema") == []
    return value_issues(value, schema, at="") == []


def unchecked_keywords(schema):
    return [(one.field, one.keyword) for one in unchecked(schema)]


@pytest.mark.parametrize("case", ZOD)
def test_the_verdict_is_zods_own_for_every_target(case):
    for schema in case["schemas"]:
        assert unchecked(schema) == []
        assert [value for value in case["good"] + case["bad"] if fits(value, schema)] == case["good"], schema


def test_zods_duration_keeps_its_meaning_without_its_look_aheads():
    pattern = next(one["pattern"] for case in ZOD for one in case["schemas"] if "(?!.*W)" in str(one))
    pieces = itertools.product(["", "1W", "1Y", "1"], ["", "2D", "T"], ["", "T"], ["", "3H", "4.5S", "P"])
    for text in ("P" + "".join(one) for one in pieces):
        assert fits(text, {"pattern": pattern}) == bool(re.search(pattern, text)), text


def text_like(pattern):
    return Annotated[str, pydantic.Field(pattern=pattern)]


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (text_like(r"^[\w ]+$"), "José Ñ", "José!"),
        (text_like(r"^[\p{L} ]{1,100}$"), "é" * 100, "é" * 101),
        (text_like(r"^.{1,1024}$"), "é" * 1024, "é" * 1025),
        (text_like(r"^a.{1,1024}$"), "a" * 1025, "a" * 1026),
        (text_like(r"(?i)^[[:alpha:]]\x{e9}\pL$"), "aÉb", "1éb"),
        (text_like(r"(?x) ^ \d+ - \d+ $"), "1-2", "1 - 2"),
        (text_like(r"^\[[^]]*\][]a]$"), "[bc]]", "[b]c]]"),
        (datetime.timedelta, "-P1DT0.5S", "soon"),
        (datetime.timedelta, "09:30:00", "09:60:00"),
        (datetime.timedelta, "2 days, 09:30:00", "2 weeks"),
        (pydantic.UUID4, "123e4567-e89b-42d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174000"),
        (tuple[int, str], [1, "a"], ["a", 1]),
    ],
)
def test_the_verdict_is_pydantics_own(annotation, good, bad):
    adapter = pydantic.TypeAdapter(annotation)
    adapter.validate_python(good)
    with pytest.raises(pydantic.ValidationError):
        adapter.validate_python(bad)
    schema = adapter.json_schema()
    assert (fits(good, schema), fits(bad, schema), unchecked(schema)) == (True, False, [])


ATOMS = st.sampled_from(["a", "b", ".", r"\d", r"\w", r"\.", "[a1]", "[^a]", r"[\d-]", r"[+-1]", "(?:a|b1)"])
RUNS = st.lists(
    st.tuples(ATOMS, st.sampled_from(["", "", "*", "?", "{2}", "{1,2}"])).map("".join), max_size=2
)
LOOKS = st.tuples(st.sampled_from(["(?=", "(?!"]), RUNS.map("".join), st.just(")")).map("".join)
PIECES = st.lists(RUNS.map("".join) | LOOKS | st.sampled_from(["|", "$"]), max_size=4) | st.tuples(
    ATOMS, LOOKS
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(pieces=PIECES, texts=st.lists(st.text("ab1.-", max_size=4), min_size=5, max_size=5))
def test_a_pattern_is_judged_as_python_does_or_else_is_listed(pieces, texts):
    schema = {"pattern": "^" + "".join(pieces)}
    for text in texts:
        assert fits(text, schema) == bool(unchecked(schema) or re.search(schema["pattern"], text))


@pytest.mark.parametrize(
    ("keywords", "keyword", "good", "bad"),
    [
        ({"pattern": TWICE, "maxLength": 2}, "pattern", "ab", "abc"),
        ({"pattern": "(?<=a)b", "type": "string"}, "pattern", "c", 1),
        ({"pattern": "[a-z&&[^c]]", "type": "string"}, "pattern", "a", 1),
        ({"format": "jwt", "type": "string"}, "format", "a", 1),
        ({"not": {"pattern": TWICE, "maxLength": 2}, "minLength": 2}, "pattern", "ab", "a"),
        ({"oneOf": [{"pattern": TWICE, "maxLength": 2}, {"const": "ab"}]}, "pattern", "ab", "abc"),
        ({"if": {"pattern": TWICE}, "then": {"const": "aa"}, "else": {"const": "b"}}, "pattern", "b", "c"),
        (
            {"patternProperties": {TWICE: False, "^n$": {"minimum": 1}}, "additionalProperties": False},
            "patternProperties",
            {"ab": 1},
            {"n": 0},
        ),
    ],
)
def test_a_keyword_that_cannot_be_checked_loses_only_itself(keywords, keyword, good, bad):
    schema = {"properties": {"code": keywords, "n": {"maximum": 5}}}
    assert unchecked_keywords(schema) == [("code", keyword)]
    assert fits({"code": good, "n": 5}, schema)
    assert not fits({"code": bad}, schema)
    assert not fits({"code": good, "n": 6}, schema)


@pytest.mark.parametrize(
    ("keywords", "keyword"),
    [
        ({"type": "text"}, "type"),
        ({"required": True}, "required"),
        ({"required": ["a", 1, 2]}, "required"),
        ({"$ref": "#/components/schemas/Pet"}, "$ref"),
        ({"not": {"$ref": "https://example.com/pet.json"}}, "$ref"),
        ({"pattern": "("}, "pattern"),
        ({"$schema": "mine"}, "$schema"),
        ({"$ref": "#/properties/properties"}, "properties"),
        ("string", "properties"),
    ],
)
def test_a_lenient_schema_loses_only_its_faulty_keyword(keywords, keyword):
    schema = {"properties": {"properties": keywords, "n": {"maximum": 5}}, "additionalProperties": False}
    assert schema_issues(schema, at="schema")
    schema["x-hitl-lenient"] = True
    assert unchecked_keywords(schema) == [("properties", keyword)]
    assert [fits({"properties": "a", "n": n}, schema) for n in (5, 6)] == [True, False]


def test_an_octal_escape_is_one_character():
    assert [fits(text, {"pattern": r"^\012$"}) for text in ("\n", "\x0012")] == [True, False]


LONG = "x" * 300_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "lost", "good"),
    [
        ({"a": {"description": LONG}}, [], {}),
        ({"a": {"type": "string", "enum": [LONG, "b"]}}, [("a", "enum")], {"a": "b"}),
        ({"a": {"not": {"enum": [LONG]}}}, [("a", "enum")], {"a": "b"}),
        ({"a": {"oneOf": [{"const": n} for n in range(20_000)]}}, [("a", "oneOf")], {"a": 19_999}),
        (
            {f"p{n}": {"type": "string", "description": LONG[:99]} for n in range(3000)},
            [("p2999", "type"), ("", "additionalProperties")],
            {"p2999": "a"},
        ),
    ],
)
def test_a_lenient_schema_that_is_too_large_loses_only_what_does_not_fit(fields, lost, good):
    schema = {
        "properties": {"n": {"maximum": 5}, **fields},
        "additionalProperties": False,
        "$defs": {"Unused": {"enum": [LONG]}},
    }
    assert "256 KiB" in schema_issues(schema, at="schema")[0].message
    schema["x-hitl-lenient"] = True
    assert unchecked_keywords(schema)[-2:] == lost
    assert [fits({"n": n, **good}, schema) for n in (5, 6)] == [True, False]


def test_a_lenient_schema_that_is_too_complex_keeps_the_definitions_that_it_uses(monkeypatch):
    monkeypatch.setattr(budget, "STEPS", 500)
    definitions = {f"D{n}": {"maximum": n} for n in range(500)}
    schema = {"properties": {"n": {"$ref": "#/$defs/D5"}}, "$defs": definitions}
    assert "too large or complex" in schema_issues(schema, at="schema")[0].message
    schema["x-hitl-lenient"] = True
    assert ([fits({"n": n}, schema) for n in (5, 6)], unchecked(schema)) == ([True, False], [])


class Person(pydantic.BaseModel):
    kind: Literal["person"] = "person"
    name: text_like(r"^[a-z]+$")
    amount: int = pydantic.Field(1, le=100)


class Firm(pydantic.BaseModel):
    kind: Literal["firm"]
    number: int


class Pet(pydantic.BaseModel):
    legs: int
    amount: int = pydantic.Field(le=100)


class Payment(Person):
    to: Person | Firm | None = None
    either: Person | Pet | None = None
    others: list[Person] = pydantic.Field([], max_length=2)
    reason: str


JOSE = {"kind": "person", "name": "José", "amount": 1}
ANN = JOSE | {"name": "ann"}
FAULTY = JOSE | {"to": JOSE, "either": JOSE, "others": [ANN, JOSE, ANN]}  # and it has no reason


def refused_at(edited, payload=FAULTY):
    schema = exact_json.parse(json.dumps(Payment.model_json_schema()))
    ask = Ask.from_stored({"payload": payload, "editable": ["payload"], "payload_schema": schema})
    try:
        edits.revise(ask, edits.Proposal.of(ask), edited=edited, answer=None)
    except Unacceptable as refusal:
        return [issue.path for issue in refusal.issues]
    return []


@pytest.mark.parametrize(
    ("edited", "paths"),
    [
        ({"payload.amount": 2}, []),
        ({"payload": FAULTY | {"amount": 2}}, []),
        ({"payload.to.amount": 2, "payload.either.amount": 2, "payload.others.1.amount": 2}, []),
        ({"payload.others": [JOSE]}, []),
        ({"payload.amount": 101}, ["payload.amount"]),
        ({"payload.name": "Zoë"}, ["payload.name"]),
        ({"payload.either.amount": 101}, ["payload.either"]),
        ({"payload.to.kind": "firm"}, ["payload.to.number"]),
        ({"payload.others": [JOSE, JOSE]}, ["payload.others.1.name"]),
        ({"payload.others": [ANN] * 4}, ["payload.others"]),
    ],
)
def test_an_edit_is_refused_only_for_faults_of_its_own(edited, paths):
    assert refused_at(edited) == paths


def test_many_old_faults_do_not_hide_a_new_one():
    payload = FAULTY | {"others": [JOSE] * 80}
    assert refused_at({"payload.others.79.amount": 101}, payload) == ["payload.others.79.amount"]


def test_an_edit_may_add_a_key_that_an_optional_model_declares():
    payload = ANN | {"to": {"name": "bob"}}
    assert refused_at({"payload.to.amount": 2}, payload) == []
    assert refused_at({"payload.to.amont": 2}, payload) == ["payload.to.amont"]
