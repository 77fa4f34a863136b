import random
from datetime import UTC, datetime, timedelta

import pytest

from approvals.config import policy_file
from approvals.domain.allowances import Limit
from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Decide, Rule, Step, choose
from approvals.domain.suggestions.drafts import Example, NoDraft, derive
from approvals.formats.exact_json import Number
from tests.harness.api import an_ask
from tests.harness.cast import sent

START = datetime(2027, 1, 4, tzinfo=UTC)
BASH = {"format": "code", "language": "bash", "body": "…"}


def ask(payload, **fields):
    return sent(Ask, an_ask(**{"payload": payload, "editable": None, **fields}))


def draft_of(payloads, *, rules=(), agent="bot", every=timedelta(minutes=1), **fields):
    asks = [ask(payload, **fields) for payload in payloads]
    examples = [
        Example(one, START + number * every, choose(rules, agent=agent, ask=one))
        for number, one in enumerate(asks)
    ]
    draft = derive(asks[0].kind, agent, examples, taken=[rule.name for rule in rules])
    assert policy_file.read(policy_file.write([draft.rule]).encode()) == [draft.rule]
    return draft


def conditions(payloads, **options):
    return [(one.path, one.op, one.value) for one in draft_of(payloads, **options).rule.when]


def test_a_refund_is_held_to_what_people_approved_and_to_the_busiest_24_hours():
    refunds = [{"order": 1000 + n, "amount": 0.1 * 2 if n else 49.9, "currency": "EUR"} for n in range(20)]
    draft = draft_of(refunds, every=timedelta(hours=6))
    assert draft.rule.when == (
        Condition("payload.currency", Op.IN, ["EUR"]),
        Condition("payload.amount", Op.GTE, 0),
        Condition("payload.amount", Op.LTE, Number("49.9")),
    )
    assert draft.rule.limit == Limit(4, Number("50.5"), "payload.amount", per=86_400)
    assert [one.path for one in draft.fields if not one.conditions] == ["payload.order"]
    assert (draft.rule.spot_check, draft.before, draft.examples) == (Number("0.1"), None, 20)


def test_a_negative_amount_sets_the_floor_and_leaves_no_total():
    draft = draft_of([{"amount": n - 3} for n in range(12)])
    assert ([one.value for one in draft.rule.when], draft.rule.limit) == ([-3, 8], Limit(12, per=86_400))


@pytest.mark.parametrize("odd", ["USD", "x" * 100_000, "EUR\u202e", "EUR\n", "\ud800", 5, None], ids=range(7))
def test_an_action_that_is_left_out_widens_nothing(odd):
    usual = [{"amount": 5, "currency": "EUR"}] * 12
    strays = [{"amount": 9000, "currency": odd}] * (1 if odd == "USD" else 3)
    assert draft_of(strays + usual).rule == draft_of(usual).rule


@pytest.mark.parametrize("name", ["to_account", "userId", "older_than_days", "price_id", "cost_center"])
def test_a_number_that_is_no_amount_gets_no_range(name):
    assert conditions([{name: 90}] * 12) == [(f"payload.{name}", "in", [90])]
    with pytest.raises(NoDraft, match=name):
        draft_of([{name: n} for n in range(12)])


def test_an_amount_is_bounded_in_one_currency():
    euros, yen = [{"amount": 20, "currency": "EUR"}] * 12, [{"amount": 4000, "currency": "JPY"}] * 11
    assert draft_of(yen + euros).rule == draft_of(euros).rule


def test_a_working_folder_is_not_widened_to_its_parent():
    payloads = [{"cwd": "/home/ana/code/shop"}] * 24 + [{"cwd": "/home/ana/code/shop/web"}]
    assert conditions(payloads) == [("payload.cwd", "under", "/home/ana/code/shop")]


def test_a_field_that_only_some_had_must_be_absent():
    found = conditions([{"region": "eu"}] * 12 + [{"region": "eu", "force": True}])
    assert found == [("payload.region", "in", ["eu"]), ("payload.force", "exists", False)]


@pytest.mark.parametrize(
    ("name", "others"),
    [("*", ["x"]), ("a?", ["ab"]), ("[a-z]", ["b"]), ("[!x]*]", ["ab]"]), (" a ", ["a", " a"])],
)
def test_a_kind_or_an_agent_is_never_read_as_a_glob(name, others):
    rule = draft_of([{"n": 1}] * 10, kind=name, agent=name).rule
    assert rule.judge(name, ask({"n": 1}, kind=name))
    for other in others:
        assert not rule.judge(other, ask({"n": 1}, kind=name))
        assert not rule.judge(name, ask({"n": 1}, kind=other))


def test_a_dot_in_a_key_is_not_a_step():
    rule = draft_of([{"a.b": 1, "c\\": 1}] * 10).rule
    assert rule.judge("bot", ask({"a.b": 1, "c\\": 1}))
    assert not rule.judge("bot", ask({"a.b": 2, "c\\": 1, "a": {"b": 1}}))


@pytest.mark.parametrize(
    ("payload", "fields", "why"),
    [
        (lambda n: {"to": f"{n}@example.com", "subject": "Hello"}, {}, "payload.to could decide"),
        (lambda n: {"account_id": f"A{n}", "amount": 1}, {}, "payload.account_id could decide"),
        (lambda n: {"items": [n]}, {}, "payload.items could decide"),
        (lambda n: {"amount": 10**200}, {}, "payload.amount could decide"),
        (lambda n: {"input": f"/srv/app/bin/tool {n}"}, {}, "payload.input could decide"),
        (lambda n: {"cc": None, "n": 1}, {}, "payload.cc was null"),
        (lambda n: {"text": f"Hello {n}"}, {}, "only free text"),
        (lambda n: {f"key{n}": 1}, {}, "the same fields"),
        (lambda n: {f"key{key}": 1 for key in range(21)}, {}, "the same fields"),
        *((lambda n, key=key: {key: 1, "n": 1}, {}, "the same fields") for key in ("*", "", "a\n", "a ")),
        (lambda n: {"n": 1}, {"kind": "*" * 40}, "cannot be written"),
        (lambda n: {"n": 1}, {"kind": "a\u202eb"}, "cannot be written"),
    ],
)
def test_what_cannot_be_bounded_gets_a_reason_and_no_draft(payload, fields, why):
    with pytest.raises(NoDraft, match=why):
        draft_of([payload(n) for n in range(12)], **fields)


def test_a_preview_is_checked_where_it_is_what_runs():
    code = {"preview": {"format": "code", "body": "VACUUM"}, "editable": ["preview.body"]}
    assert conditions([None] * 10, preview="VACUUM") == [("preview.body", "in", ["VACUUM"])]
    assert ("preview.body", "in", ["VACUUM"]) in conditions([{"database": "main"}] * 10, **code)


@pytest.mark.parametrize(
    ("pattern", "folder"),
    [
        ("/srv/app/src/{}/x.py", "/srv/app/src"),
        ("/srv/app/../other/{}.py", "/srv/other"),
        ("/home/ana/shop/{}.py", "/home/ana/shop"),
        *((broad, None) for broad in ("/{}", "/srv/{}", "/srv/app{}/x", "/home/ana/{}", "/Users/ana/{}")),
        *(
            (risky, None)
            for risky in ("/etc/cron.d/{}", "/usr/local/bin/{}", "/home/ana/.ssh/{}", "src/a/{}")
        ),
    ],
)
def test_paths_get_a_folder_that_is_not_too_broad(pattern, folder):
    payloads = [{"file_path": pattern.format(n), "content": str(n)} for n in range(12)]
    if folder:
        assert conditions([*payloads, {"file_path": "/tmp/x", "content": ""}]) == [
            ("payload.file_path", "under", folder)
        ]
    else:
        with pytest.raises(NoDraft, match="file_path"):
            draft_of(payloads)


def test_only_harmless_programs_are_generalised_and_only_in_bash():
    listings = [{"command": f"pwd && ls src/{n}"} for n in range(12)]
    assert conditions(listings, preview=BASH) == [("payload.command", "runs_only", ["ls", "pwd"])]
    with pytest.raises(NoDraft):
        draft_of(listings, preview=BASH | {"language": "powershell"})


@pytest.mark.parametrize("program", ["python", "git", "xargs", "env", "find", "cat", "ls; sh", "ls >"])
def test_any_other_command_is_matched_exactly_or_not_at_all(program):
    varied = [{"command": f"{program} {n}"} for n in range(12)]
    with pytest.raises(NoDraft):
        draft_of(varied, preview=BASH)
    assert conditions(varied + varied[:1] * 10, preview=BASH) == [("payload.command", "in", [f"{program} 0"])]


def test_a_draft_keeps_the_team_and_times_of_the_policy_that_asks_now():
    now = Rule("refund.issue from bot", team="Support", timeout=60, escalate=(Step("Leads", 60),))
    rule = draft_of([{"n": 1}] * 10, rules=[now]).rule
    assert (rule.team, rule.timeout, rule.escalate) == (now.team, now.timeout, now.escalate)
    assert rule.name == "refund.issue from bot (2)"


@pytest.mark.parametrize(
    ("now", "why"),
    [
        (Rule("Now", approvals=2), "needs 2 approvals"),
        (Rule("Now", decide=Decide.REJECT), "rejects them"),
        (Rule("Now", decide=Decide.APPROVE), "approves them"),
        (Rule("Now", when=(Condition("payload.other", Op.GT, 1),)), "cannot judge them"),
    ],
)
def test_there_is_no_draft_for_what_one_person_could_not_approve_now(now, why):
    with pytest.raises(NoDraft, match=why):
        draft_of([{"n": 1}] * 10, rules=[now])


def test_a_draft_takes_actions_from_no_policy_but_the_one_that_it_goes_before():
    chance, taken = random.Random(1), 0

    def some_payload():
        return {"a": chance.randrange(10), "b": chance.randrange(10)}

    def some_rule(name):
        op = chance.choice([Op.GT, Op.LT, Op.NE, Op.EQ])
        when = (Condition(f"payload.{chance.choice('ab')}", op, chance.randrange(10)),)
        return Rule(name, when=when, **chance.choice([{}, {}, {"approvals": 2}, {"decide": Decide.REJECT}]))

    probes = [ask(some_payload()) for _ in range(40)]
    for _ in range(15):
        rules = [some_rule(name) for name in "ABC"]
        try:
            draft = draft_of([some_payload() for _ in range(30)], rules=rules)
        except NoDraft:
            continue
        for probe in probes:
            if choose(draft.placed_in(rules), agent="bot", ask=probe) == draft.rule:
                before = choose(rules, agent="bot", ask=probe)
                assert (before.name, before.decide, before.approvals) == (draft.before, Decide.REVIEW, 1)
                taken += 1
    assert taken > 100
