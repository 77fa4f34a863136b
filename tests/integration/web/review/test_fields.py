"""What a form shows is what is sent: left out, null, empty, a default, or an error at the field."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from approvals.models import Action
from tests.harness.cast import set_policies
from tests.integration.web.review import any_form
from tests.integration.web.review.forms import Form, text_of
from tests.integration.web.review.test_editing import approved, question

pytestmark = pytest.mark.one_database

EMAIL, DATE = ({"type": "string", "format": name} for name in ("email", "date"))
TWO_APPROVALS = '[[policy]]\nname = "Four eyes"\napprovals = 2'


def or_null(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def an_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def editable(cast, payload, schema, paths=("payload",)):
    return cast.agent.park(payload=payload, payload_schema=schema, editable=list(paths))


@pytest.mark.slow
def test_what_any_form_shows_is_what_is_recorded(desk, cast):
    outcomes = []

    @settings(max_examples=160, phases=[Phase.generate], report_multiple_bugs=False)
    @given(any_form.asks(), st.randoms(use_true_random=True))
    def holds(ask, chance):
        action = cast.agent.park(**ask)
        outcomes.append(any_form.fill_and_approve(chance, ask, action, any_form.StandIn(desk, action)))

    holds()
    assert outcomes.count(True) > 60
    assert outcomes.count(False) > 10


@pytest.mark.parametrize("paths", [["payload"], ["payload.x"]])
@pytest.mark.parametrize(
    ("schema", "required", "held", "said", "final"),
    [
        (or_null(EMAIL), True, "ann@example.com", "null", {"x": None}),
        (EMAIL | {"type": ["string", "null"]}, True, "ann@example.com", "null", {"x": None}),
        (EMAIL | {"nullable": True}, True, "ann@example.com", "null", {"x": None}),
        (EMAIL, False, "ann@example.com", "left out", {}),
        (DATE, False, "2027-02-28", "left out", {}),
        ({"type": "number"}, False, 5, "left out", {}),
        ({"type": "string"}, False, "a", "empty text", {"x": ""}),
        ({"type": ["string", "array", "null"]}, True, "a", "null", {"x": None}),
    ],
)
def test_an_emptied_field_says_what_it_becomes(desk, cast, paths, schema, required, held, said, final):
    action = editable(cast, {"x": held}, an_object(["x"] * required, x=schema), paths)
    form = Form(desk, action)
    form["x"] = ""
    assert f"{held} → {said}" in text_of(form.check().text)
    decided = approved(form, action)
    assert (decided.payload, decided.edited) == (final, ["payload.x"])


@pytest.mark.parametrize(("option", "final"), [("null", {"x": None}), ("empty text", {"x": ""})])
def test_a_key_that_is_left_out_can_be_made_null_or_empty(desk, cast, option, final):
    action = editable(cast, {}, an_object(x=or_null({"type": "string"})))
    form = Form(desk, action)
    form.select("x, when blank", option)
    assert approved(form, action).payload == final


def test_a_key_that_a_colleague_left_out_can_be_put_back(client_of, desk, cast):
    set_policies(TWO_APPROVALS)
    action = editable(cast, {"to": "Ann", "limit": 5}, an_object(limit={"type": "number"}), ["payload.limit"])
    theirs = Form(client_of(cast.teammate), action)
    theirs["limit"] = ""
    assert approved(theirs, action).payload == {"to": "Ann"}
    mine = Form(desk, action)
    mine["limit"] = "7"
    assert approved(mine, action).payload == {"to": "Ann", "limit": 7}


@pytest.mark.parametrize(
    "schema", [or_null({"type": "string"}), or_null({"enum": ["a"]}), {"enum": ["a", None]}]
)
def test_an_answer_may_be_null_where_the_schema_says_so(desk, cast, schema):
    action = question(cast, schema)
    form = Form(desk, action)
    if "enum" in schema:
        form.choose("null")
    assert approved(form, action).answer is None
    assert Action.objects.get().verdict == "approve"
    assert "Answernull" in text_of(Form(desk, action).html)


def test_a_null_answer_replaces_a_colleagues_and_does_not_approve_it(desk, cast):
    set_policies(TWO_APPROVALS)
    action = question(cast, or_null({"type": "string"}))
    cast.teammate.approve(action, answer="Theirs")
    form = Form(desk, action)
    form["Answer"] = ""
    assert approved(form, action).answer is None
    assert Action.objects.get().approvers == ["reviewer"]


def test_a_colleagues_answer_gains_no_defaults_by_being_opened(desk, cast):
    set_policies(TWO_APPROVALS)
    action = question(cast, an_object(seats={"type": "integer", "default": 2}, vegan={"type": "boolean"}))
    cast.teammate.approve(action, answer={})
    assert approved(Form(desk, action), action).answer == {}
    assert Action.objects.get().approvers == ["teammate", "reviewer"]


@pytest.mark.parametrize(("presence", "answer"), [("filled in", {"retry": {"times": 3}}), ("left out", {})])
def test_an_optional_group_is_sent_with_the_defaults_that_it_shows(desk, cast, presence, answer):
    action = question(cast, an_object(retry=an_object(times={"type": "integer", "default": 3})))
    form = Form(desk, action)
    assert form["times"] == "3"
    if presence != "filled in":
        form.select("retry", presence)
    assert approved(form, action).answer == answer


def test_the_defaults_that_will_apply_are_shown_and_not_sent(desk, cast):
    schema = an_object(force={"$ref": "#/$defs/flag"}, to={"type": "string"})
    schema["$defs"] = {"flag": {"type": "boolean", "default": True}}
    row = "forcetrue by default"
    for payload, paths, in_form in [
        ({}, ["payload"], "left out (default: true)"),
        ({"to": "A"}, ["payload.to"], row),
    ]:
        action = editable(cast, payload, schema, paths)
        form = Form(desk, action)
        to_read, to_edit = map(text_of, form.html.split('<div class="sheet if-editing">'))
        assert row in to_read
        assert "empty object" not in to_read
        assert row in text_of(desk.get("/bulk/", {"id": action.id}).text)
        assert in_form in to_edit
        assert approved(form, action).payload == payload


@pytest.mark.parametrize("schema", [DATE, or_null(DATE)])
@pytest.mark.parametrize(("sent", "error"), [("unreadable", "no such day"), ("0027-04-30", "four digits")])
def test_a_date_that_was_not_meant_is_an_error_at_its_field(desk, cast, schema, sent, error):
    for action in (editable(cast, {}, an_object(due=schema)), question(cast, an_object(due=schema))):
        form = Form(desk, action)
        form["due"] = sent
        for response in (form.check(), form.press("approve"), form.press("changes", comment="Later")):
            assert error in form.error_at(response, "due")
        assert Action.objects.get(id=action.id).is_pending


def test_every_error_is_shown_at_once_and_stays_until_its_own_field_is_put_right(desk, cast):
    schema = an_object(["name", "to"], name={"type": "string"}, to=EMAIL, seats={"type": "integer"})
    form = Form(desk, question(cast, schema))
    form.values = {"revision": ["0"]}  # the desk sends only what was changed
    form["to"], form["seats"] = "nobody", "many"
    assert not form.error_at(form.check(), "name")
    refused = form.press("approve")
    assert all(form.error_at(refused, label) for label in ("name", "to", "seats"))
    form["seats"] = "2"
    checked = form.check(marked=[form.names[label] for label in ("name", "to", "seats")])
    assert [label for label in ("name", "to", "seats") if form.error_at(checked, label)] == ["name", "to"]


def test_a_request_for_changes_passes_on_the_edits_and_a_rejection_does_not(desk, cast):
    suggested = (
        "Too much\n\nSuggested in the form:\n--- a/preview.body\n+++ b/preview.body\n@@ -1,1 +1,1 @@\n"
        "-Refund 249.50\n+Refund 100\npayload.amount: 249.5 → 100"
    )
    for intent, comment in [("changes", suggested), ("reject", "Too much")]:
        action = cast.agent.park(preview="Refund 249.50\n")
        form = Form(desk, action)
        form["amount"], form["Preview"] = "100", "Refund 100\n"
        assert form.press(intent, comment="Too much").status_code == 204
        decided = Action.objects.get(id=action.id)
        assert (decided.decision.fields["comment"], decided.current.payload["amount"]) == (comment, 249.5)


@pytest.mark.parametrize(
    ("typed", "added"), [("", ""), ("2", '\n\nSuggested in the form:\nanswer: {"seats":2}')]
)
def test_a_request_for_changes_passes_on_an_unfinished_answer(desk, cast, typed, added):
    action = question(cast, an_object(["name"], name={"type": "string"}, seats={"type": "integer"}))
    form = Form(desk, action)
    form.values = {"revision": ["0"], form.names["seats"]: [typed]}
    form.press("changes", comment="Whose name?")
    assert Action.objects.get().decision.fields["comment"] == f"Whose name?{added}"


def test_edits_that_cannot_be_passed_on_stop_a_request_for_changes(desk, cast):
    set_policies(TWO_APPROVALS)
    action = cast.agent.park()
    form = Form(desk, action)
    form["Preview"] = "x" * 20_000
    assert "over 20,000 characters" in form.press("changes", comment="Longer").text
    form["Preview"] = "Short"
    cast.teammate.approve(action, edited={"payload.amount": 1})
    assert "Someone has edited this" in form.press("changes", comment="Shorter").text
    assert Action.objects.get().is_pending


def test_approving_again_says_that_nothing_changed(desk, cast):
    set_policies(TWO_APPROVALS)
    form = Form(desk, cast.agent.park())
    assert "1 of 2 approvals" in form.press("approve")["HX-Trigger"]
    assert "Nothing changed" in form.press("approve")["HX-Trigger"]
