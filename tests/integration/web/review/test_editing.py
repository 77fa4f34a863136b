"""Edits made through the form are exact, and what is not touched is not an edit."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.domain.mismatches import mismatch
from approvals.formats import exact_json
from approvals.formats.line_endings import as_shown, restore_line_endings
from approvals.models import Action
from tests.harness.api import an_ask
from tests.integration.web.review.forms import Form, text_of

pytestmark = pytest.mark.one_database

AWKWARD = (
    '{"long": 0.12345678901234567890123, "zeros": 40.10, "power": 1E5, "minus": -0, "figure": "007",'
    ' "crlf": "a\\r\\nb\\r\\n", "mixed": "a\\r\\nb\\nc\\rd", "nul": "a\\u0000b", "half": "\\ud83d",'
    ' "leading": "\\n\\nx", "padded": "  x ", "empty": "", "none": null, "no": false, "day": "2027-02-28",'
    ' "a.b": 1, "\\u0000": "</textarea>&amp;", "nest": {"list": [1, "1", [], {}]}, "note": "plain"}'
)
tricky_text = st.text(st.sampled_from("ab \r\n\0\ud83d\ufffd<&é"), max_size=20)
any_json = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | tricky_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky_text, inner, max_size=3),
    max_leaves=8,
)


def park_awkward(cast):
    fields = an_ask(editable=["payload", "preview.body"], preview="\none\r\ntwo\0\n")
    ask = Ask.read(fields | {"payload": exact_json.parse(AWKWARD)})
    return lifecycle.park_action(actor=cast.agent.actor, ask=ask).subject


def approved(form, action):
    response = form.press("approve")
    assert response.status_code == 204, response.text
    return Action.objects.get(id=action.id).current


def question(cast, schema):
    return cast.agent.park(answer_schema=schema, payload=None, editable=None)


def test_an_untouched_form_edits_nothing(desk, cast):
    action = park_awkward(cast)
    final = approved(Form(desk, action), action)
    assert not final.edited


def test_one_edit_leaves_every_other_value_as_it_was_spelled(desk, cast):
    action = park_awkward(cast)
    form = Form(desk, action)
    form["note"] = "changed"
    final = approved(form, action)
    assert final.edited == ["payload.note"]
    assert exact_json.dumps(final.payload) == exact_json.dumps(action.current.payload).replace(
        "plain", "changed"
    )


@pytest.mark.slow
def test_no_payload_is_changed_by_the_trip_through_the_form(desk, cast):
    @settings(max_examples=40)
    @given(any_json)
    def holds(value):
        action = cast.agent.park(payload={"value": value}, editable=["payload"])
        assert not approved(Form(desk, action), action).edited

    holds()


@given(tricky_text, tricky_text)
def test_retyped_text_reads_as_typed_and_is_unchanged_if_left_alone(original, typed):
    assert restore_line_endings(original, as_shown(original)) == original
    assert as_shown(restore_line_endings(original, typed)) == as_shown(typed)


@pytest.mark.parametrize(
    ("original", "typed", "expected"),
    [
        ("a\nb\n", "a\r\nB\r\nc\r\n", "a\nB\nc\n"),
        ("a\r\nb\r\n", "a\nB\nc\n", "a\r\nB\r\nc\r\n"),
        ("a\r\nb\nc\r\nd\ne", "A\nb\nc\nd\nE", "A\r\nb\nc\r\nd\nE"),
        ("x\0y\n\ud83d", "x\ufffdy!\n\ufffd", "x\0y!\n\ud83d"),
        ("one line", "one\r\nline", "one\nline"),
    ],
)
def test_an_edit_keeps_line_ends_and_what_a_field_cannot_hold(original, typed, expected):
    assert restore_line_endings(original, typed) == expected


def test_typed_values_keep_their_types_and_digits(desk, cast):
    action = park_awkward(cast)
    form = Form(desk, action)
    form["zeros"], form["figure"], form["none"], form["a.b"] = " 100.50 ", "100", '{"x": 1.0}', "2"
    form["no"], form["day"] = "true", "2027-03-01"
    final = approved(form, action)
    assert exact_json.dumps(
        [final.payload[key] for key in ("zeros", "figure", "none", "a.b", "no", "day")]
    ) == ('[100.50,"100",{"x":1.0},2,true,"2027-03-01"]')
    assert "payload.a\\.b" in final.edited


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("2", "Must be at least 3."),
        ("3.5", "Must be a whole number."),
        ("abc", "Enter a number"),
        ("", "Enter a number"),
        ("1,5", "Enter a number"),
        ("NaN", "Enter a number"),
        ("1e99999999999999999999", "out of range"),
    ],
)
def test_a_bad_value_gets_an_error_at_its_field(desk, cast, typed, error):
    schema = {
        "properties": {"qty": {"type": "integer", "minimum": 3, "title": "Quantity"}},
        "required": ["qty"],
    }
    action = cast.agent.park(payload={"qty": 5}, editable=["payload.qty"], payload_schema=schema)
    form = Form(desk, action)
    form["Quantity"] = typed
    assert error in form.error_at(form.check(), "Quantity")
    assert error in form.error_at(form.press("approve"), "Quantity")
    assert Action.objects.get().is_pending


def test_only_editable_paths_have_fields_and_the_rest_stays_in_view(desk, cast):
    payload = {"to": "ann@example.com", "items": [{"sku": "A", "qty": 1}, {"sku": "B", "qty": 2}]}
    action = cast.agent.park(payload=payload, editable=["payload.items.1.qty"])
    form = Form(desk, action)
    assert list(form.names) == ["qty"]
    assert form.html.count("ann@example.com") == 2  # to read, and beside the field
    form["qty"] = "7"
    final = approved(form, action)
    assert (final.edited, [item["qty"] for item in final.payload["items"]]) == (
        ["payload.items.1.qty"],
        [1, 7],
    )


def test_even_an_empty_key_has_a_label(desk, cast):
    assert Form(desk, cast.agent.park(payload={"": "x"}, editable=["payload"]))['""'] == "x"


def test_items_are_removed_from_a_list_and_added_to_it(desk, cast):
    action = cast.agent.park(payload={"cc": ["a@example.com", "b@example.com"]}, editable=["payload.cc"])
    form = Form(desk, action)
    form.choose("Remove")
    name = form.names["0"].rpartition("-")[0]
    form.values |= {f"{name}-added": ["2"], f"{name}-n0": ["c@example.com"], f"{name}-n1": [""]}
    assert "required" in form.press("approve").text
    form.values[f"{name}-n1"] = ["d@example.com"]
    assert approved(form, action).payload == {"cc": ["b@example.com", "c@example.com", "d@example.com"]}


def test_choices_and_absent_keys_come_from_the_schema(desk, cast):
    address = {"type": "object", "properties": {"city": {"type": "string"}, "floor": {"type": "integer"}}}
    properties = {
        "size": {"enum": [1, "1", None]},
        "tags": {"type": "array", "items": {"enum": ["x", "y", "z"]}},
        "to": {"anyOf": [{"$ref": "#/$defs/address"}, {"type": "null"}]},
        "memo": {"type": "string"},
        "unused": {"type": "boolean"},
    }
    action = cast.agent.park(
        payload={"size": "1", "tags": ["z"], "to": {"city": "Porto"}},
        payload_schema={"properties": properties, "$defs": {"address": address}},
        editable=["payload"],
    )
    form = Form(desk, action)
    form.select("size", "null")
    form.choose("x", also=True)
    form["floor"], form["memo"] = "3", "hello"
    expected = {"size": None, "tags": ["z", "x"], "to": {"city": "Porto", "floor": 3}, "memo": "hello"}
    assert approved(form, action).payload == expected


@pytest.mark.slow
def test_a_payload_too_large_for_fields_is_edited_as_json(desk, cast):
    action = cast.agent.park(payload=list(range(5000)), editable=["payload"])
    form = Form(desk, action)
    form["payload"] = form["payload"].replace("4999", "1.50")
    assert exact_json.dumps(approved(form, action).payload[-2:]) == "[4998,1.50]"


@pytest.mark.slow
def test_a_schema_that_refers_to_itself_still_gives_a_form(desk, cast):
    node = {"type": "object", "properties": {key: {"$ref": "#"} for key in "abcdef"}}
    form = Form(desk, cast.agent.park(payload={}, editable=["payload"], payload_schema=node))
    assert 1 < len(form.values) < 400


def test_a_question_is_a_form_with_defaults_and_required_fields(desk, cast):
    properties = {
        "name": {"type": "string"},
        "seats": {"type": "integer", "default": 2},
        "vegan": {"type": "boolean"},
        "note": {"type": "string"},
    }
    action = question(cast, {"type": "object", "properties": properties, "required": ["name"]})
    form = Form(desk, action)
    assert form.error_at(form.press("approve"), "name") == "This is required."
    form["name"] = "Ann"
    form.values = {
        name: form.values[name] for name in ("revision", form.names["name"])
    }  # as the desk sends it
    assert approved(form, action).answer == {"name": "Ann", "seats": 2, "vegan": False}


@pytest.mark.parametrize(
    ("schema", "label", "answer"),
    [
        ({"enum": ["DHL", "UPS"]}, "UPS", "UPS"),
        ({"type": "boolean"}, "No", False),
        ({"oneOf": [{"const": 0, "title": "Keep"}, {"const": 1, "title": "Drop"}]}, "Keep (0)", 0),
    ],
)
def test_a_single_choice_must_be_made(desk, cast, schema, label, answer):
    action = question(cast, schema)
    form = Form(desk, action)
    assert "required" in form.press("approve").text
    form.choose(label)
    assert json.dumps(approved(form, action).answer) == json.dumps(answer)


def test_checking_shows_the_change_and_that_the_preview_is_stale(desk, cast):
    form = Form(desk, cast.agent.park())
    form["amount"] = "100"
    said = text_of(form.check().text)
    assert "249.5 → 100" in said
    assert "still says “249.50”, but amount is “100”" in said
    form["Preview"] = "Refund 100 EUR."
    assert "differ" not in form.check().text
    assert Action.objects.get().chain_length == 1


@pytest.mark.parametrize(
    ("body", "old", "new", "warning"),
    [
        ("Pay $1,250.00.", 1250, 10, "still says “1,250.00”"),
        ("Zahle 1.250,00 €", 1250, 10, "still says “1.250,00”"),
        ("Write to ann@example.com", "ann@example.com", "bo@example.com", "still says “ann@example.com”"),
        ("Pay $12.50", 1250, 10, "still says “12.50”"),
        ("Pay twelve dollars", 12, 10, "may now differ"),
    ],
)
def test_a_stale_preview_is_recognised_however_it_spells_the_value(body, old, new, warning):
    assert warning in mismatch(Proposal({"body": body}, {"x": old}), Proposal({"body": body}, {"x": new}))
