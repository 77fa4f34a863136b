"""openapi/ holds the document of each release. Add to it, and never change what is there."""

import json
from functools import reduce
from operator import getitem

import pytest

from tests.upgrades.breaking_changes import breaking_changes
from tests.upgrades.store import FROZEN_APIS, PUBLISHED_API

FIRST = FROZEN_APIS / "0.1.0.json"
GONE = object()

LIST = ["paths", "/v1/actions", "get"]
CANCEL = ["paths", "/v1/actions/{id}/cancel", "post"]


def shape(name, *rest):
    return ["components", "schemas", name, *rest]


def field(name, *rest):
    return shape(name, "properties", *rest)


def after(place, value):
    """What breaks when the first release's document is changed at one place."""
    document = json.loads(FIRST.read_text())
    holder = reduce(getitem, place[:-1], document)
    if value is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value(holder[place[-1]]) if callable(value) else value
    return breaking_changes(json.loads(FIRST.read_text()), document)


def plus(item):
    return lambda items: [*items, item]


@pytest.mark.parametrize("frozen", sorted({FIRST, *FROZEN_APIS.glob("*.json")}), ids=lambda path: path.stem)
def test_the_api_breaks_nothing_that_a_release_promised(frozen):
    assert breaking_changes(json.loads(frozen.read_text()), json.loads(PUBLISHED_API.read_text())) == []


@pytest.mark.parametrize(
    ("place", "value", "finding"),
    [
        (["paths", "/v1/me"], GONE, "GET /v1/me: was removed"),
        (LIST, GONE, "GET /v1/actions: was removed"),
        ([*LIST, "operationId"], "actions", "its operationId changed"),
        ([*LIST, "parameters", 0], GONE, "query status: was removed"),
        ([*LIST, "parameters", 0, "required"], True, "query status: is now required"),
        ([*LIST, "parameters", 5, "schema", "maximum"], 99, "query limit: its maximum is stricter"),
        ([*LIST, "parameters", 5, "schema", "default"], 20, "query limit: its default changed"),
        ([*LIST, "responses", "503"], GONE, "GET /v1/actions 503: was removed"),
        ([*LIST, "responses", "503", "headers"], GONE, "503 Retry-After: was removed"),
        ([*CANCEL, "requestBody", "required"], True, "cancel body: is now required"),
        (field("Ask", "undo"), GONE, "POST /v1/runs body actions[] undo: was removed"),
        (shape("Ask", "required"), plus("payload"), "body payload: is now required"),
        (field("Ask", "preview", "anyOf", 1), GONE, "body preview: no longer takes string"),
        (field("Ask", "payload", "type"), "object", "body payload: no longer takes array"),
        (field("Ask", "priority", "enum", 0), GONE, "body priority: its enum is stricter"),
        (field("Ask", "kind", "enum"), ["refund"], "body kind: its enum is stricter"),
        (field("Ask", "kind", "pattern"), "^[a-z]+$", "body kind: its pattern is stricter"),
        (field("Ask", "title", "maxLength"), 200, "body title: its maxLength is stricter"),
        (field("Preview", "body", "minLength"), 1, "body preview body: its minLength is stricter"),
        (field("Outcome", "diff"), GONE, "200 body items[] decision diff: was removed"),
        (shape("Claim", "required", 0), GONE, "claim id: may now be missing"),
        (field("Action", "created_at", "type"), "number", "created_at: may now be number"),
        (field("Action", "kind", "type"), ["string", "null"], "kind: may now be null"),
        (shape("ActionStatus", "enum"), plus("paused"), "status: its values changed"),
        (shape("RunStatus", "enum", 0), GONE, "status: its values changed"),
    ],
)
def test_a_breaking_change_is_named(place, value, finding):
    assert any(one.endswith(finding) for one in after(place, value)), after(place, value)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["paths", "/v1/teams"], {"get": {"responses": {}}}),
        ([*LIST, "parameters"], plus({"in": "query", "name": "team", "schema": {"type": "string"}})),
        ([*LIST, "description"], "In other words."),
        (field("Ask", "tags"), {"type": "array"}),
        (field("Ask", "title", "maxLength"), 1000),
        (field("Ask", "priority", "enum"), plus("someday")),
        (field("Decision", "revision", "type"), "number"),
        (shape("Ask", "required", 0), GONE),
        (field("Action", "tags"), {"type": "array"}),
        (field("Action", "policy"), {"type": "string"}),
    ],
)
def test_an_addition_or_a_loosening_is_allowed(place, value):
    assert after(place, value) == []
