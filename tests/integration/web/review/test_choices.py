"""Picking one of a question's choices on the desk, and editing it."""

import re

import pytest
from django.urls import reverse
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.domain.asks import Ask
from approvals.formats import exact_json, schemas
from hitl_client import Ask as ClientAsk
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.records import now
from tests.integration.lifecycle.test_choices import BRIEF, DRAFTS, FORMAL, MIXED, TWO, WARM, question, told
from tests.integration.web.review import any_form
from tests.integration.web.review.forms import HTMX, Form, text_of
from tests.integration.web.review.test_editing import AWKWARD, any_json, approved, tricky_text
from tests.integration.web.review.test_lost_replies import is_recorded, send

pytestmark = pytest.mark.one_database


def page(client, action):
    return text_of(client.get(f"/{action.page_path}", headers=HTMX).text)


@pytest.mark.slow
def test_any_choice_left_untouched_is_answered_exactly(desk, cast):
    @settings(max_examples=30)
    @given(st.lists(tricky_text | any_json, min_size=1, max_size=4), st.data())
    def holds(drafts, data):
        index = data.draw(st.integers(0, len(drafts) - 1))
        action = question(cast, ClientAsk.choose("Which?", drafts).answer_schema)
        form = Form(desk, action)
        form.choose(f"Choice {index + 1}")
        final = approved(form, action)
        assert (exact_json.dumps(final.answer), final.choice_index) == (
            exact_json.dumps(drafts[index]),
            index,
        )

    holds()


@pytest.mark.slow
def test_whatever_is_done_to_any_choice_the_answer_is_what_the_picked_one_shows(desk, cast):
    outcomes = set()
    branch = any_form.shapes().flatmap(
        lambda shape: shape[1].map(lambda value: shape[0] | {"default": value})
    )

    @settings(max_examples=40, phases=[Phase.generate])  # shrinking would take minutes
    @given(st.lists(branch, min_size=2, max_size=3), st.randoms(use_true_random=False))
    def holds(branches, chance):
        action = question(cast, {"oneOf": [one | {"title": f"T{n}"} for n, one in enumerate(branches)]})
        form = any_form.StandIn(desk, action, "choices")
        sheets, sent = [card.child("choice-fields") for card in form.sheet.elements], {}
        for sheet, one in zip(sheets, branches, strict=True):
            assert any_form.agree(any_form.Shown(sheet, is_drawn=True).value, one["default"])
            for _ in range(chance.randrange(4)):
                any_form.do_anything(
                    chance, form, chance.choice(any_form.Shown(sheet, is_drawn=False).in_use)
                )
            sent |= any_form.to_send(sheet, any_form.Shown(sheet, is_drawn=False))

        index = chance.randrange(len(branches))
        shown = any_form.Shown(sheets[index], is_drawn=False)
        response, after = send(desk, action, intent="approve", answer=f"c{index}", **sent), now(action)
        if shown.refused or schemas.value_issues(shown.value, branches[index], at=""):
            assert after.is_pending
            assert f"#error-answer-c{index}" in response.text
            outcomes.add("refused")
        else:
            assert after.current.choice_index == index
            assert any_form.agree(shown.value, after.current.answer)
            outcomes.add(exact_json.same(after.current.answer, branches[index]["default"]))

    holds()
    assert outcomes == {"refused", True, False}


def test_an_edit_leaves_every_other_digit_and_line_end(desk, cast):
    branches = [{"title": "Fields", "default": exact_json.parse(AWKWARD)}, DRAFTS["oneOf"][0]]
    ask = Ask.read(an_ask(payload=None, editable=None) | {"answer_schema": {"oneOf": branches}})
    for title, label, typed, expected in [
        ("Fields", "note", "changed", exact_json.parse(AWKWARD.replace("plain", "changed"))),
        ("Formal", "Formal", "Dear Ines,\nIt is done. ", "Dear Ines,\r\nIt is done. "),
    ]:
        action = lifecycle.park_action(actor=cast.agent.actor, ask=ask).subject
        form = Form(desk, action)
        form.choose(title)
        form[label] = typed
        assert exact_json.dumps(approved(form, action).answer) == exact_json.dumps(expected)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, None),
        ({"schema": DRAFTS | {"default": WARM}}, None),
        ({"recommendation": {"verdict": "approve"}}, None),
        ({"recommendation": {"verdict": "approve", "answer": "None of them"}}, None),
        ({"recommendation": {"verdict": "reject", "answer": WARM}}, None),
        ({"recommendation": {"verdict": "approve", "answer": WARM}}, (WARM, (1, "Warm"))),
    ],
)
def test_nothing_is_picked_unless_the_agent_recommends_it(desk, cast, more, expected):
    action = question(cast, **more)
    assert Form(desk, action).values["answer"] == (["c1"] if expected else [])
    response = send(desk, action, intent="approve", **{"answer-c0": "Typed, but not picked"})
    if expected:
        assert told(action) == expected
    else:
        assert re.search('#error-answer">.*Pick one of the choices', response.text)
        assert now(action).is_pending


def test_an_error_and_a_change_are_shown_at_the_picked_choices_field(desk, cast):
    form = Form(desk, question(cast))
    assert "#error-" not in form.check().text
    form.choose("Brief")
    form["Brief"] = "Far too long\u200b"
    for response in (form.check(), form.press("approve")):
        assert form.error_at(response, "Brief") == "Must be at most 10 characters long."
        assert "U+200B" in response.text.partition("#diff-answer-c2")[2]


def test_fields_beside_the_choices_shape_each_and_a_constant_has_none(desk, cast):
    shared = {"properties": {"size": {"enum": ["S", "L"]}}, "required": ["size"]}
    action = question(cast, shared | {"oneOf": [{"title": "Small", "default": {"size": "S"}}]})
    form = Form(desk, action)
    form.choose("Small")
    form.choose("L")
    assert approved(form, action).answer == {"size": "L"}

    form = Form(desk, action := question(cast, MIXED))
    form.choose("Neither")
    assert "Neither" not in form.names
    assert approved(form, action).answer is False


def test_titles_and_drafts_stay_text_and_what_is_hidden_is_marked(client_of, desk, cast):
    branch = {"title": "<b>A\u202e", "description": "<b>", "default": "</textarea><b>\u200b"}
    action = question(cast, {"oneOf": [branch]})
    for client in (desk, client_of(cast.admin)):  # who can only look
        html = client.get(f"/{action.page_path}", headers=HTMX).text
        assert "<b>" not in html
        assert re.search("Read closely.*U\\+202E.*U\\+200B", text_of(html))
        assert "unless-picked" not in html


def test_the_second_person_sees_the_proposal_its_source_and_the_choices_as_they_were(client_of, desk, cast):
    set_policies(TWO)
    second = client_of(cast.teammate)
    action = cast.reviewer.approve(question(cast), choice=1, answer="Hi Bo!")
    form = Form(second, action)
    assert re.search("Proposed by reviewer.*Picked “Warm”, with these edits", text_of(form.html))
    assert (form["Warm, edited"], form["Warm"]) == ("Hi Bo!", WARM)
    approved(form, action)
    assert told(action) == ("Hi Bo!", (1, "Warm"))

    form = Form(second, action := cast.reviewer.approve(question(cast), choice=1, answer="Hi Bo!"))
    form.choose("Warm")
    approved(form, action)
    assert (told(action, "proposed"), now(action).approvers) == ((WARM, (1, "Warm")), ["teammate"])
    approved(Form(desk, action), action)
    assert told(action) == (WARM, (1, "Warm"))


def test_an_answer_of_unknown_source_or_of_null_can_be_seconded(desk, cast):
    set_policies(TWO)
    assert cast.reviewer
    for schema, first, expected in [
        (DRAFTS, {"answer": "My own"}, ("My own", None)),
        (MIXED, {"choice": 3}, (None, (3, "Nothing"))),
    ]:
        action = cast.teammate.approve(question(cast, schema), **first)
        approved(Form(desk, action), action)
        assert told(action) == expected


def test_the_page_and_the_history_say_what_was_picked_and_how_it_was_edited(client_of, desk, cast):
    edited = cast.reviewer.approve(question(cast), choice=1, answer="Hi Bo!")
    untouched = cast.reviewer.approve(question(cast), choice=2)
    assert "Answered by reviewer. The answer is “Warm”, with edits." in page(desk, edited)
    assert "Answered by reviewer. The answer is “Brief”." in page(desk, untouched)

    admin = client_of(cast.admin)
    for action, words in [
        (edited, "Picked “Warm”, with these edits:.*Hi Ines!.*Hi Bo!"),
        (untouched, "Picked “Brief”, unedited"),
    ]:
        history = text_of(admin.get(reverse("admin:approvals_action_change", args=[action.id])).text)
        assert re.search(words, history)
        assert "edited nothing" not in history
        assert re.search(words, page(desk, action).partition("Thread")[2])


def test_a_request_for_changes_names_the_choice_and_carries_only_its_edits(desk, cast):
    form = Form(desk, action := question(cast))
    form.choose("Warm")
    form["Warm"], form["Formal"] = "Hi Bo!", "Not picked"
    form.press("changes", comment="Shorter")
    comment = now(action).decision.fields["comment"]
    assert comment.startswith('Shorter\n\nSuggested in the form:\nchoice: "Warm"\n--- a/answer')
    assert "\n+Hi Bo!" in comment
    assert "Not picked" not in comment


def test_a_lost_reply_is_found_only_for_the_same_choice_and_text(desk, cast):
    sendings = [{"answer": "c1"}, {"answer": "c2"}, {"answer": "c1", "answer-c1": BRIEF}]
    for sent in sendings:
        send(desk, action := question(cast), intent="approve", **sent)
        assert [one for one in sendings if is_recorded(desk, action, intent="approve", **one)] == [sent]


def test_a_revision_with_other_drafts_is_not_called_unchanged(desk, cast):
    for schema, is_repeat in [(DRAFTS, True), ({"oneOf": [{"title": "New", "default": FORMAL}]}, False)]:
        later = question(cast, schema, revises=str(question(cast).id))
        assert ("Neither the preview nor the payload has changed" in page(desk, later)) == is_repeat
