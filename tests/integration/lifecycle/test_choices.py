"""Which schemas offer choices, what an answer to one must meet, and what the agent is told."""

import pytest

from approvals import lifecycle
from approvals.audit import export, verify
from approvals.domain.inputs import Cancellation
from approvals.formats.schemas import choices
from approvals.models import Action, Event
from tests.harness.cast import set_policies
from tests.harness.records import now, refused, shown

FORMAL, WARM, BRIEF = "Dear Ms Duarte,\r\nIt is done. ", "Hi Ines!", "Done."
DRAFTS = {
    "oneOf": [
        {"type": "string", "title": "Formal", "default": FORMAL},
        {"type": "string", "title": "Warm", "default": WARM},
        {"type": "string", "title": "Brief", "default": BRIEF, "maxLength": 10},
    ]
}
MIXED = {
    "oneOf": [
        {"$ref": "#/$defs/Mail", "title": "Mail", "default": {"to": "ann"}},
        {"type": "string", "title": "Text", "default": "Hi", "maxLength": 5},
        {"title": "Neither", "const": False},
        {"title": "Nothing", "type": "null", "default": None},
    ],
    "$defs": {"Mail": {"type": "object", "properties": {"to": {"$ref": "#/oneOf/1"}}, "required": ["to"]}},
}
TWO = '[[policy]]\nname = "Two"\napprovals = 2'


def question(cast, schema=DRAFTS, **more):
    return cast.agent.park(answer_schema=schema, payload=None, editable=None, **more)


def told(action, part="decision"):
    said = shown(action)[part]
    return now(action).current.answer, said["choice"] and (said["choice"]["index"], said["choice"]["title"])


@pytest.mark.parametrize(
    ("schema", "sent", "expected"),
    [
        (DRAFTS, {"choice": 0}, (FORMAL, (0, "Formal"))),
        (DRAFTS, {"choice": 1, "answer": "Hello"}, ("Hello", (1, "Warm"))),
        (DRAFTS, {"choice": 1, "answer": BRIEF}, (BRIEF, (1, "Warm"))),
        (DRAFTS, {"answer": BRIEF}, (BRIEF, (2, "Brief"))),
        (DRAFTS, {"answer": "Hi Ines!!"}, ("Hi Ines!!", None)),
        (MIXED, {"answer": {"to": "bo"}}, ({"to": "bo"}, (0, "Mail"))),
        (MIXED, {"choice": 2}, (False, (2, "Neither"))),
        (MIXED, {"choice": 3}, (None, (3, "Nothing"))),
    ],
)
def test_the_agent_is_told_the_choice_that_was_named_or_is_certain(cast, schema, sent, expected):
    assert told(cast.reviewer.approve(question(cast, schema), **sent)) == expected


@pytest.mark.parametrize(
    ("schema", "sent", "saying"),
    [
        (DRAFTS, {}, "needs an answer"),
        (DRAFTS, {"answer": 7}, "Must be text"),
        (DRAFTS, {"choice": 2, "answer": FORMAL}, "at most 10 characters"),
        (DRAFTS, {"choice": 3}, "choice: must be 0 to 2"),
        (DRAFTS | {"minLength": 6}, {"choice": 2}, "at least 6 characters"),
        (DRAFTS | {"allOf": [{"minLength": 6}, {}]}, {"answer": "a"}, "at least 6 characters"),
        (MIXED, {"answer": "Too long"}, "at most 5 characters"),
        (MIXED, {"choice": 0, "answer": {"to": "Too long"}}, "answer.to: Must be at most 5"),
        (MIXED, {"choice": 2, "answer": True}, "Must be false"),
        ({"type": "string"}, {"choice": 0, "answer": "a"}, "has no choices"),
        (None, {"choice": 0}, "has no choices"),
    ],
)
def test_an_answer_must_fit_its_choice_and_what_stands_beside_them(cast, schema, sent, saying):
    action = question(cast, schema)
    with refused(422, saying=saying):
        cast.reviewer.approve(action, **sent)
    assert now(action).is_pending


def test_a_rejection_names_no_choice(cast):
    with refused(422, saying="choice: goes with an approval"):
        cast.reviewer.reject(question(cast), choice=0)


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"oneOf": [*DRAFTS["oneOf"], {"type": "string", "title": "No default"}]}, WARM),
        ({"oneOf": [*DRAFTS["oneOf"], {"type": "string", "default": "No title"}]}, WARM),
        ({"oneOf": [{"const": 1, "title": "A", "default": 1}, {"const": 1, "title": "B", "default": 1}]}, 1),
        ({"oneOf": DRAFTS["oneOf"][:1] * (choices.MOST_CHOICES + 1)}, WARM),
        ({"properties": {"reply": DRAFTS}}, {"reply": WARM}),
    ],
)
def test_any_other_one_of_stays_strict(cast, schema, answer):
    with refused(422, saying="exactly one"):
        cast.reviewer.approve(question(cast, schema), answer=answer)


def test_a_payloads_one_of_stays_strict(cast):
    action = cast.agent.park(payload=WARM, payload_schema=DRAFTS, editable=["payload"])
    with refused(422, saying="exactly one"):
        cast.reviewer.approve(action, edited={"payload": BRIEF})


def test_a_second_approval_keeps_the_choice_and_another_choice_voids_the_first(cast):
    set_policies(TWO)
    assert cast.teammate
    for agreement in ({}, {"answer": BRIEF}, {"answer": BRIEF, "choice": 1}):
        action = cast.reviewer.approve(question(cast), choice=1, answer=BRIEF)
        assert told(action, "proposed") == (BRIEF, (1, "Warm"))
        assert told(cast.teammate.approve(action, revision=1, **agreement)) == (BRIEF, (1, "Warm"))

    action = cast.reviewer.approve(question(cast), choice=1, answer=BRIEF)
    action = cast.teammate.approve(action, revision=1, choice=2)
    assert (action.is_pending, action.approvers) == (True, ["teammate"])
    assert told(action, "proposed") == (BRIEF, (2, "Brief"))


def test_the_record_holds_the_choice_until_it_is_erased(cast):
    action = cast.reviewer.approve(question(cast), choice=1)
    lifecycle.cancel_action(actor=cast.agent.actor, action_id=action.id, cancellation=Cancellation())
    assert list(verify.faults()) == []
    assert '"choice":{"index":1,"title":"Warm"}' in "".join(export.lines(Event.objects.all(), "jsonl"))
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=action.id)
    assert "Warm" not in "".join(export.lines(Event.objects.all(), "jsonl"))


def test_a_timeout_applies_the_recommended_choice(cast, clock):
    set_policies('[[policy]]\nname = "P"\ntimeout = "1m"\non_timeout = "apply_recommendation"')
    assert cast.reviewer
    action = question(cast, recommendation={"verdict": "approve", "answer": WARM})
    clock.passes(60)
    assert told(action) == (WARM, (1, "Warm"))
