from ipaddress import ip_address

import pytest

from approvals.rules import durations
from approvals.rules.exact_json import Number
from approvals.rules.policies import Condition, Decide, Op, Rule, Step, choose, verdict_at_once
from approvals.rules.targets import AllowedTargets

SMALL = (Condition("payload.x", Op.LT, 10),)


@pytest.mark.parametrize(
    ("found", "op", "value", "judged"),
    [
        (Number("500.0"), "gte", 500, True),
        (Number("499.99999999999999999999"), "gte", 500, False),
        ("900", "gte", 500, None),
        (True, "lt", 500, None),
        (1, "eq", True, None),
        (Number("1.0"), "eq", 1, True),
        ("1", "ne", 1, None),
        ([1], "eq", [True], None),
        ("eu", "in", ["eu", "us"], True),
        ("uk", "in", ["eu", "us"], False),
        (5, "in", ["5"], None),
        ("DROP TABLE", "contains", "DROP", True),
        (["a"], "contains", "b", False),
        (["a", ["b"]], "contains", "b", None),
        (7, "contains", "7", None),
        (None, "exists", None, True),
        (0, "exists", False, False),
    ],
)
def test_a_condition_is_true_false_or_cannot_be_judged(found, op, value, judged):
    assert Condition("payload.x", Op(op), value).judge({"payload": {"x": found}}) is judged


def chosen(*rules, agent="bot", **ask):
    return choose(rules, agent=agent, ask={"kind": "refund.issue", **ask})


def test_the_first_match_wins():
    rules = [Rule("a", kind="email.*"), Rule("b", agent="billing-*"), Rule("c", kind="refund.*"), Rule("d")]
    assert (chosen(*rules).name, chosen(*rules, agent="billing-1").name) == ("c", "b")


def test_what_cannot_be_judged_is_never_decided_at_once():
    assert chosen(Rule("yes", when=SMALL, decide=Decide.APPROVE)).name is None
    rejecting = chosen(Rule("no", when=SMALL, decide=Decide.REJECT))
    assert (rejecting.name, verdict_at_once(rejecting)) == ("no", None)
    assert chosen(Rule("no", when=(*SMALL, Condition("kind", Op.EQ, "other")))).name is None


def test_no_policy_approves_a_question_at_once():
    assert chosen(Rule("yes", decide=Decide.APPROVE), answer_schema={}).name is None


def test_a_frozen_rule_thaws_whole():
    rule = Rule(
        "r", when=(Condition("payload.x", Op.LT, Number("0.10")),), escalate=(Step("Leads", 5),), version=3
    )
    assert Rule.thaw(rule.freeze()) == rule


@pytest.mark.parametrize(
    ("typed", "seconds"), [("30m", 1800), ("30 MIN", 1800), ("1h30m", 5400), ("1.5 days", 129600)]
)
def test_durations_as_people_type_them(typed, seconds):
    assert durations.parse(typed) == durations.parse(durations.brief(seconds)) == seconds


@pytest.mark.parametrize("typed", ["", "30", "1h30", "3 months", "5ms", "-5m", "0s", "367d", "1,5h"])
def test_an_unclear_duration_is_refused(typed):
    with pytest.raises(ValueError, match="duration"):
        durations.parse(typed)


@pytest.mark.parametrize(
    "host", ["localhost", "a.localhost.", "127.1", "0x7f000001", "2130706433", "::1", "::ffff:7f00:1"]
)
def test_every_spelling_of_loopback_needs_listing(host):
    assert AllowedTargets([]).plainly_refuse(host)
    assert not AllowedTargets(["127.0.0.0/8", "::1"]).plainly_refuse(host)


def test_a_listed_host_may_be_anywhere_and_no_other():
    targets, loopback = AllowedTargets(["Hooks.Example"]), ip_address("127.0.0.1")
    assert (targets.allow("hooks.example.", loopback), targets.allow("other.example", loopback)) == (
        True,
        False,
    )
    assert not targets.plainly_refuse("other.example")
