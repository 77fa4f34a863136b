"""The empty queue's first steps promise only what will happen."""

from datetime import timedelta

from approvals.models import Action
from tests.harness.cast import set_policies
from tests.integration.web.review.forms import text_of


def test_it_says_where_the_first_action_will_go(desk, client_of, cast):
    assert "will appear here" in desk.get("/welcome/").text
    assert "will go to Reviewers, which you are not in" in client_of(cast.outsider).get("/welcome/").text
    set_policies('[[policy]]\nname = "Trusted"\ndecide = "approve"')
    assert "“Trusted” will decide the action at once" in desk.get("/welcome/").text


def test_it_says_when_its_key_expires(client_of, cast, time_machine):
    time_machine.move_to("2027-01-04T12:00+00:00")
    admin = client_of(cast.admin)
    for _ in range(2):
        assert "works until 5 Jan 2027, 12:00 UTC" in text_of(admin.post("/welcome/").text)
        time_machine.shift(timedelta(hours=3))


def test_it_says_when_no_new_sample_was_sent(desk, cast, time_machine):
    time_machine.move_to("2027-01-04T12:00+00:00")
    desk.force_login(cast.reviewer.user)
    assert "no new one" not in desk.post("/welcome/sample/", follow=True).text
    cast.reviewer.approve(Action.objects.get())
    assert "no new one was sent" in desk.post("/welcome/sample/", follow=True).text


def test_the_api_reference_is_still_linked_once_there_are_actions(desk, cast):
    cast.agent.park()
    assert 'href="/v1/docs"' in desk.get("/").text
