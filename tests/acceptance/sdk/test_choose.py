"""`choose` against the real server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from hitl_client import Ask, Choice, Client, InvalidValue, workflow
from tests.acceptance.sdk.support import pending, ref

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]


class Refund(BaseModel):
    amount: Decimal = Field(gt=0)
    due: date


@dataclass
class Note:
    text: str


def test_long_drafts_in_a_list_are_known_by_their_place(reviewer):
    drafts = [letter * 200_000 for letter in "abc"]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(asyncio.run, Client().achoose("Which?", drafts, kind="mail.reply", timeout=60))
        action = pending(reviewer)
        reviewer.approve(action, choice=2)
        decision = waiting.result()
    assert action["kind"] == "mail.reply"
    assert (decision.answer, decision.choice) == (drafts[2], Choice(index=2, title="Choice 3"))


def test_a_run_parks_on_models_whose_rules_bind_the_edit(reviewer):
    @workflow("offers")
    def offers(run):
        decision = run.actions[0].approval()
        return [decision.choice.title, str(Refund.model_validate(decision.answer).amount)]

    full = Refund(amount=Decimal("249.50"), due=date(2027, 1, 15))
    drafts = {"Full": full, "Half": full.model_copy(update={"amount": Decimal(125)}), "Sorry": Note("Sorry")}
    run = offers.park({}, Ask.choose("Which offer?", drafts))
    [action] = run.actions
    for choice, answer in [(1, {"amount": 0, "due": "2027-01-15"}), (2, {"text": 7})]:
        body = {"verdict": "approve", "choice": choice, "answer": answer}
        assert reviewer.post(f"/actions/{action.id}/decision", json=body).status_code == 422
    reviewer.approve(ref(action), choice=1, answer={"amount": 100, "due": "2027-01-15"})
    assert offers.resume(run.id).result == ["Half", "100"]


@pytest.mark.parametrize(
    ("drafts", "saying"),
    [
        ("One text", "a list, or a dict by title, not str"),
        ([], "1 to 100 choices, not 0"),
        (["a"] * 101, "1 to 100 choices, not 101"),
        ({" ": "a"}, "not blank"),
        ({1: "a"}, "must be text"),
        ([object()], "no JSON form"),
    ],
)
def test_what_cannot_be_chosen_from_is_refused_before_anyone_is_asked(drafts, saying):
    with pytest.raises(InvalidValue, match=saying):
        Client().choose("Which?", drafts, timeout=0)
