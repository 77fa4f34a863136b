"""The desk under `confirm`."""

import pytest

from tests.harness.passkeys import prompt_in
from tests.harness.records import now, story
from tests.integration.passkeys import approval, lose_track_of
from tests.integration.web.review.test_lost_replies import is_recorded, send


@pytest.mark.parametrize("kind", ["one", "two"])
def test_the_form_is_sent_again_with_its_signature_and_a_lost_reply_is_harmless(cast, desk, laptop, kind):
    action, form = cast.agent.park(kind=kind), {"intent": "approve", "preview": "Less", "comment": "Fine"}
    signed = form | laptop.fields(prompt_in(send(desk, action, **form)))
    assert not is_recorded(desk, action, **signed)
    assert send(desk, action, **signed | {"preview": "More"}).status_code == 403
    assert send(desk, action, **signed).status_code == 204
    assert is_recorded(desk, action, **signed)
    assert not prompt_in(send(desk, action, **signed))
    assert (len(story(action)), now(action).current.preview["body"]) == (2, "Less")


def test_a_form_with_a_mistake_a_rejection_and_another_policy_get_no_prompt(cast, desk, laptop):
    action = cast.agent.park(answer_schema={"type": "string"})
    for form in ({}, {"answer": "Yes", "revision": 1}, {"answer": "Yes", "comment": "x" * 200_000}):
        response = send(desk, action, intent="approve", **form)
        assert ("notice error" in response.text, prompt_in(response)) == (True, None)
    assert (
        prompt_in(send(desk, action, intent="approve", answer="Yes"))["get"]["userVerification"] == "required"
    )
    assert send(desk, action, intent="reject").status_code == 204
    assert send(desk, cast.agent.park(kind="plain"), intent="approve").status_code == 204


def test_a_retry_is_prompted_for_and_offered_only_to_someone_with_a_passkey(
    cast, desk, client_of, laptop, time_machine
):
    time_machine.move_to(laptop.row.created_at)
    action = lose_track_of(cast, laptop.confirm(approval(cast.reviewer, cast.agent.park())), time_machine)
    page = client_of(cast.teammate).get(f"/{action.page_path}").text
    assert ('value="retry"' in page, 'value="executed"' in page, "You have none yet" in page) == (
        False,
        True,
        True,
    )
    signed = laptop.fields(prompt_in(send(desk, action, intent="retry")))
    assert send(desk, action, intent="retry", **signed).status_code == 204
    assert is_recorded(desk, action, intent="retry", **signed)


def test_bulk_approval_leaves_it_out_and_says_why(cast, desk, laptop):
    actions = [cast.agent.park(), cast.agent.park(kind="plain")]
    ids = {"id": [one.id for one in actions]}
    for page in (desk.get("/bulk/", ids), desk.post("/bulk/", ids | {"intent": "approve"})):
        assert page.text.count("Approving this needs a passkey") == 1
    assert [now(one).status for one in actions] == ["pending", "approved"]


@pytest.mark.slow
def test_whoever_could_not_give_one_is_told_beforehand(cast, desk, client_of, laptop, settings):
    path, advice = f"/{cast.agent.park().page_path}", "Some approvals in your teams need a passkey."
    without = client_of(cast.teammate)
    told = [advice in client.get("/").text for client in (desk, without, client_of(cast.outsider))]
    assert told == [False, True, False]
    assert 'value="approve"' in desk.get(path).text
    page = without.get(path).text
    assert ('value="approve"' in page, 'value="reject"' in page) == (False, True)
    assert f'href="/passkeys/?next={path}"' in page
    assert "You have none" not in client_of(cast.admin).get(path).text

    settings.HITL_BASE_URL = "http://127.0.0.1:8000"
    page = desk.get(path).text
    assert (page.count("must set HITL_BASE_URL"), "Add a passkey" in page) == (2, False)
