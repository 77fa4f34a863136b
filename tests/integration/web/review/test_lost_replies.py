"""Whether the very thing that a page sent is on record."""

import pytest

from tests.acceptance.browser.desk import TWO_APPROVALS
from tests.harness.cast import set_policies
from tests.integration.web.review.forms import HTMX


def send(client, action, **values):
    return client.post(f"/{action.page_path}respond/", {"revision": 0} | values, headers=HTMX)


def is_recorded(client, action, **values):
    values = {"revision": 0, "position": 1} | values
    return client.post(f"/{action.page_path}respond/recorded/", values, headers=HTMX).json()["recorded"]


@pytest.mark.slow
def test_only_the_same_verdict_edits_and_comment_by_the_same_person_count(cast, desk, client_of):
    sendings = [
        {"intent": "approve"},
        {"intent": "approve", "comment": "Fine"},
        {"intent": "approve", "comment": "Fine", "preview": "Refund 40 EUR."},
        {"intent": "approve", "comment": "Fine", "preview": "Refund 400 EUR."},
        {"intent": "reject"},
        {"intent": "reject", "comment": "Fine"},
        {"intent": "changes", "comment": "Fine"},
        {"intent": "comment", "comment": "Fine"},
    ]
    set_policies(TWO_APPROVALS)
    for kind in ("refund.issue", "wire.send"):
        for sent in sendings:
            action = cast.agent.park(kind=kind)
            assert not is_recorded(desk, action, **sent)
            assert send(desk, action, **sent).status_code == 204
            assert [one for one in sendings if is_recorded(desk, action, **one)] == [sent]
            assert not is_recorded(desk, action, **sent, position=2)
            assert not is_recorded(client_of(cast.teammate), action, **sent)


def test_an_approval_is_found_after_a_colleague_has_edited_over_it(cast, desk):
    set_policies(TWO_APPROVALS)
    action = cast.agent.park(kind="wire.send")
    send(desk, action, intent="approve", preview="Refund 40 EUR.")
    cast.teammate.approve(action, edited={"payload.amount": 4}, revision=1)
    assert is_recorded(desk, action, intent="approve", preview="Refund 40 EUR.")
    assert not is_recorded(desk, action, intent="approve", revision=2)


@pytest.mark.parametrize("intent", ["approve", "reject"])
def test_a_bulk_decision_is_found_by_its_verdict_and_its_sender(cast, desk, client_of, intent):
    action = cast.agent.park()

    def verdicts_found(client):
        sendings = [{"id": action.id, "intent": one} for one in ("approve", "reject")]
        return [one["intent"] for one in sendings if client.post("/bulk/recorded/", one).json()["recorded"]]

    assert verdicts_found(desk) == []
    desk.post("/bulk/", {"id": action.id, "intent": intent})
    assert verdicts_found(desk) == [intent]
    assert verdicts_found(client_of(cast.teammate)) == []
