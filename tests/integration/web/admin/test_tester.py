import pytest

from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Action, Usage
from tests.harness.cast import set_policies

pytestmark = pytest.mark.one_database

POLICIES = """
[[policy]]
name = "Mail"
kind = "email.*"

[[policy]]
name = "Interns"
agent = "intern-*"

[[policy]]
name = "Small"
when = [{ path = "payload.amount", op = "lt", value = 50 }]
decide = "approve"

[[policy]]
name = "Large"
when = [{ path = "payload.amount", op = "gte", value = 500 }]
timeout = "30m"
escalate = [{ team = "Leads", timeout = "2h" }]
on_timeout = "apply_recommendation"
"""


@pytest.fixture
def test(admin, cast):
    assert cast.reviewer
    set_policies(POLICIES)
    sample = {"agent": "billing-bot", "kind": "refund.issue"}
    return lambda **typed: admin.send("/admin/policy-tester/", **sample | typed).text


def test_it_names_the_winner_why_the_earlier_ones_lost_and_the_timeline(test):
    said = test(payload='{"amount": 900}', recommendation="approve")
    assert "“Large” applies" in said
    assert (
        "At once It goes to Reviewers, and needs 1 approval. After 30 minutes It also goes to Leads. "
        "After 2 hours 30 minutes The agent's recommendation, to approve, is applied"
    ) in said
    assert (
        "Mail The kind does not match email.*. Interns The agent does not match intern-*. "
        "Small It is not so that payload.amount is less than 50."
    ) in said
    assert not Action.objects.exists()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({"payload": '{"amount": 5}'}, "At once It is approved by the policy."),
        ({"payload": '{"amount": 100}'}, "the default applies"),
        (
            {"payload": '{"amount": "5"}'},
            "It would approve, and cannot judge whether payload.amount is less than 50 (here it is text)",
        ),
        ({"recommendation": "approve"}, "It is abandoned: there is no recommendation that may be applied"),
        (
            {"payload": '{"amount": 5}', "others": '{"answer_schema": true}'},
            "a question needs a person's answer",
        ),
        (
            {"payload": '{"amount": 900}', "expires_in": "10m"},
            "1 approval. After 10 minutes It is abandoned: the agent's",
        ),
        ({"payload": "{amount: 5}"}, "Not valid JSON"),
        ({"others": '{"priorty": "low"}'}, "The API would refuse this action. priorty"),
        ({"others": "[1]"}, "must be a JSON object"),
    ],
)
def test_it_explains_each_way_that_an_action_can_go(test, typed, expected):
    assert expected in test(**typed)


@pytest.mark.slow
def test_it_goes_by_what_is_left_of_a_limit_and_by_a_suspension_and_a_pause(test, cast):
    limit = 'limit = { per = "1d", total = 300, of = "payload.amount" }'
    small = f'[[policy]]\nname = "Small"\ndecide = "approve"\n{limit}\n'
    set_policies(small)
    assert cast.agent.park(payload={"amount": 250}).status == "approved"
    assert "At once It is approved by the policy." in test(payload='{"amount": 50}')
    assert "It would exceed the limit" in test(payload='{"amount": 51}')
    assert "It is approved by the policy." in test(payload='{"amount": 51}', agent="another")
    assert "The limit cannot count it, since payload.amount is missing" in test()
    assert Usage.objects.count() == 1

    set_policies(f"{small}spot_check = 0.5")
    assert "unless it is a spot check. A spot check goes to Reviewers" in test(payload='{"amount": 1}')
    cast.reviewer.reject(cast.agent.park(payload={"amount": 1}))
    assert "The policy is suspended. So it goes to Reviewers" in test(payload='{"amount": 1}')
    pauses.pause("billing-bot", actor=COMMAND_LINE)
    assert "The agent billing-bot is paused" in test()


def test_it_says_whether_a_standing_approval_could_cover_it(test):
    set_policies('[[policy]]\nname = "P"\nstanding = { longest = "1h" }')
    assert "No standing approval can cover it, since it names no session." in test()
    assert "If a standing approval covers it" in test(others='{"session": "a"}')


@pytest.mark.parametrize("decide", ["approve", "review"])
@pytest.mark.parametrize(("line", "part"), [("pytest && rm -rf x", "rm"), ("pytest $(whoami)", "$(whoami)")])
def test_it_says_which_part_of_a_line_stopped_it(test, decide, line, part):
    when = '{ path = "payload", op = "runs_only", value = ["pytest"] }'
    set_policies(f'[[policy]]\nname = "P"\ndecide = "{decide}"\nwhen = [{when}]')
    assert part in test(payload=f'"{line}"').partition("runs only")[2]
