import re
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from hypothesis import given
from hypothesis import strategies as st

from approvals.config import policy_file
from approvals.domain.allowances import Limit, StandingTerms
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Also, Confirm, Decide, Rule, Step
from approvals.formats import exact_json
from approvals.models import Event, Policy
from approvals.reads import queries
from approvals.security.deciders import Roster
from approvals.web.admin import wording
from approvals.web.admin.base import url_of
from approvals.web.admin.policies import flags, values
from tests.harness.cast import set_policies
from tests.integration.web.admin.pages import last_event

LIST = "/admin/approvals/policy/"
ADD = f"{LIST}add/"
APPROVES = {"decide": "approve"}


@pytest.fixture
def admin(admin, cast):
    assert cast.reviewer  # or a policy for the default team would be warned of
    return admin


def condition(field="payload.amount", test="eq", typed="", kind=""):
    row = {"field": field, "test": test, "typed": typed, "type": kind}
    return {"conditions-TOTAL_FORMS": 1} | {f"conditions-0-{name}": value for name, value in row.items()}


def rules(*tables):
    text = "".join(
        f'[[policy]]\nname = "P{number}"\n{table}\n' for number, table in enumerate(tables, start=1)
    )
    return policy_file.read(text.encode())


def test_a_policy_typed_into_the_form_is_in_force_stated_and_recorded(admin, cast):
    step = {
        "steps-TOTAL_FORMS": 1,
        "steps-0-team": cast.lead.user.groups.get().pk,
        "steps-0-timeout": "2 hours",
    }
    typed = condition(test="gte", typed="500") | step
    page = admin.send(ADD, name="Large", kind="refund.*", timeout="30m", on_timeout="reject", **typed)

    assert (
        "An action of kind refund.* where payload.amount is at least 500 goes to Reviewers. "
        "After 30 minutes it also goes to Leads; after a further 2 hours it is rejected."
    ) in page.text
    event = last_event()
    assert (event.type, event.actor_name, event.channel) == ("policy.created", "admin", "admin")
    rule = cast.agent.park(payload={"amount": 900}).rule
    assert (rule.name, rule.version, rule.timeout, rule.escalate) == (
        "Large",
        1,
        1800,
        (Step("Leads", 7200),),
    )


@pytest.mark.slow
def test_a_change_is_a_new_version_with_before_and_after_and_moves_nothing_waiting(admin, cast):
    set_policies('[[policy]]\nname = "All"\ntimeout = "1h"\nwhen = [{ path = "payload", op = "exists" }]')
    waiting = cast.agent.park()
    admin.send(url_of(Policy.objects.get()), timeout="90 min", conditions__0__DELETE="on")
    change = last_event().content.fields
    assert [(one["version"], one["timeout"], len(one["when"])) for one in change.values()] == [
        (1, 3600, 1),
        (2, 5400, 0),
    ]
    waiting.refresh_from_db()
    assert waiting.rule.timeout == 3600


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("test", "typed", "kind", "expected"),
    [
        ("eq", "500", "number", (Op.EQ, "500")),
        ("eq", "500", "text", (Op.EQ, '"500"')),
        ("ne", "True", "boolean", (Op.NE, "true")),
        ("lt", "40.10", "", (Op.LT, "40.10")),
        ("in", "EUR, USD", "text", (Op.IN, '["EUR","USD"]')),
        ("absent", "", "", (Op.EXISTS, "false")),
        ("matches", r"\d{1,3}", "", (Op.MATCHES, r'"\\d{1,3}"')),
        ("under", "/srv/app", "", (Op.UNDER, '"/srv/app"')),
        ("runs_only", "cut -f1,2\r\n\r\n find !-ok ", "", (Op.RUNS_ONLY, '["cut -f1,2","find !-ok"]')),
    ],
)
def test_a_condition_has_the_type_that_was_chosen(admin, test, typed, kind, expected):
    admin.send(ADD, name="P", **condition(test=test, typed=typed, kind=kind))
    [stored] = queries.published_rules()[0].when
    assert (stored.op, exact_json.dumps(stored.value)) == expected


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (condition(typed="500"), "Choose the type too"),
        (condition(typed="1,000", kind="number"), "“1,000” is not a number"),
        (condition(test="gt", typed="500", kind="text"), "“is more than” compares numbers"),
        (condition(field="amount", typed="1", kind="number"), "This must start with one of payload"),
        (condition(test="exists", typed="yes"), "This test takes no value"),
        (condition(typed="[null]", kind="json"), "it has no null"),
        (condition(typed="null", kind="json"), "needs a value"),
        (condition(typed="a\nb", kind="text"), "This test takes one value"),
        (condition(test="runs_only"), "A value is missing"),
        ({"limit_count": "5"}, "Fill this in too, or empty the rest of this section. Within any"),
        ({"limit_per": "1d", "limit_count": "5"}, "This is only for a policy that approves at once. Within"),
        (APPROVES | {"limit_per": "1d"}, "A limit needs a count"),
        (APPROVES | {"limit_per": "1d", "limit_of": "payload.a"}, "This is needed with “Total of”"),
        (APPROVES | {"limit_per": "1d", "limit_total": "2,000"}, "Write a number, as in 2000"),
        (APPROVES | {"spot_check": "5"}, "This must be a share above 0 and up to 1"),
        (APPROVES | {"spot_check_first": "3"}, "This has no effect without “Share to check”"),
        ({"standing_longest": "1h", "approvals": "2"}, "This cannot be combined with several approvals"),
        ({"standing_longest": "1h", "standing_vary": "payload.a\namount"}, "'amount' must start with"),
        ({"requester": "only", "approvals": "2"}, "since one person counts once. Requester:"),
        ({"summary": "{amount}"}, "{amount} must be a path in the payload, as in {payload.amount}. Summary:"),
        ({"summary": "{payload.a"}, "This has a brace without its partner"),
        ({"summary": "x" * 201}, "This must be one line of up to 200 characters. Summary:"),
        ({"timeout": "30"}, "write a number and a unit"),
        ({"approvals": "0"}, "greater than or equal to 1"),
        ({"kind": "a\tb"}, "no control characters"),
    ],
)
def test_a_mistake_is_named_and_what_was_typed_is_kept(admin, typed, said):
    page = admin.send(ADD, name="P", **typed)
    assert said in page.text
    assert all(page.fields[name] == str(value) for name, value in typed.items())
    assert not Policy.objects.exists()


def test_no_more_steps_are_taken_than_a_file_could_hold(admin):
    team = Group.objects.get(name="Reviewers").pk
    steps = {
        f"steps-{n}-{name}": value for n in range(11) for name, value in [("team", team), ("timeout", "1m")]
    }
    assert "at most 10" in admin.send(ADD, name="P", steps__TOTAL_FORMS=11, **steps).text
    assert not Policy.objects.exists()


@pytest.mark.slow
def test_saving_an_imported_policy_untouched_changes_nothing(admin):
    awkward = ['"500"', "500", "40.10", '"true"', '""', '" a "', r'"a\nb"', r'"\u0000"', "{ a = [1] }", "[1]"]
    conditions = [f'{{ path = "payload.a", op = "eq", value = {value} }}' for value in awkward]
    conditions += [f'{{ path = "payload.b", op = "in", value = {one} }}' for one in ('["a,b"]', '[1, "1"]')]
    conditions += [
        f'{{ path = "payload.c ", op = "exists"{one} }}' for one in ("", ", value = true", ", value = false")
    ]
    set_policies(
        f'[[policy]]\nname = "P"\ntimeout = "90s"\nwhen = [{", ".join(conditions)}]\n'
        'escalate = [{ team = "Leads", timeout = "1d1s" }]'
    )
    before, recorded = Policy.objects.get().published, Event.objects.count()
    assert "Nothing was changed" in admin.send(url_of(Policy.objects.get())).text
    assert (Policy.objects.get().published, Event.objects.count()) == (before, recorded)


def test_a_form_left_open_is_refused_only_if_the_policy_has_changed_meanwhile(admin):
    policy = '[[policy]]\nname = "P"\nwhen = [{ path = "payload.a", op = "lt", value = 50 }]'
    set_policies(policy)
    here = url_of(Policy.objects.get())
    left_open = admin.open(here).fields
    set_policies(policy)
    admin.client.post(here, left_open | {"timeout": "2m"})
    assert "Nothing was saved" in admin.client.post(here, left_open | {"decide": "approve"}, follow=True).text
    [rule] = queries.published_rules()
    assert (rule.decide, rule.timeout) == ("review", 120)


_scalars = st.booleans() | st.integers() | st.text(max_size=6) | st.sampled_from(["5", "true", "a, b"])


@pytest.mark.slow
@given(value=_scalars | st.lists(_scalars, max_size=3), op=st.sampled_from([Op.EQ, Op.IN, Op.RUNS_ONLY]))
def test_any_value_is_read_back_as_it_was_written(value, op):
    assert exact_json.same(values.read(*values.write(value, op=op), op=op), value)


@pytest.mark.slow
def test_policies_are_moved_and_a_new_one_comes_last(admin, cast):
    set_policies("".join(f'[[policy]]\nname = "{name}"\n' for name in "ABCD"))
    for name in "AB":
        admin.send(url_of(Policy.objects.get(name=name), "delete"))
        assert last_event().type == "policy.deleted"
        assert last_event().content.fields["before"]["version"] == 1
    admin.send_anyway(ADD, name="E")
    admin.client.post(url_of(Policy.objects.get(name="D"), "move"), {"up": ""})
    assert last_event().content.fields == {"before": ["C", "D", "E"], "after": ["D", "C", "E"]}
    assert cast.agent.park().rule.name == "D"
    again = admin.client.post(url_of(Policy.objects.get(name="D"), "move"), {"up": ""}, follow=True)
    assert "Nothing was changed: “D” comes first already." in again.text
    assert admin.client.get(url_of(Policy.objects.get(name="D"), "move")).status_code == 405


@pytest.mark.slow
def test_the_list_flags_a_team_whose_only_member_is_inactive(admin, cast):
    set_policies('[[policy]]\nname = "P"\nteam = "Leads"')
    assert cast.lead
    assert "no members who can decide" not in admin.open(LIST).text
    admin.send_anyway(url_of(cast.lead.user), is_active=None)
    assert "Leads has no members who can decide." in admin.open(LIST).text


@pytest.mark.parametrize(
    ("table", "flag"),
    [
        ("approvals = 2", None),
        ('team = "Nobody"', "Nobody has no members who can decide"),
        ('team = "Nobody"\ndecide = "approve"', None),
        ('team = "Nobody"\ndecide = "approve"\nspot_check = 0.1', "Nobody has no members"),
        ('team = "Nobody"\ndecide = "approve"\nlimit = { per = "1d", count = 1 }', "Nobody has no members"),
        ('escalate = [{ team = "Nobody", timeout = "1h" }]', "Nobody has no members who can decide"),
        ("approvals = 3", "only 2 from Reviewers. Nobody could approve it"),
        ('approvals = 3\nescalate = [{ team = "Leads", timeout = "1h" }]', "until it escalates"),
        ('approvals = 4\nescalate = [{ team = "Leads", timeout = "1h" }]', "only 3 from Reviewers and Leads"),
    ],
)
def test_a_policy_that_nobody_could_satisfy_is_flagged(table, flag):
    found = flags.understaffed(rules(table)[0], Roster({"Reviewers": {1, 2}, "Leads": {2, 3}}))
    assert [flag in one for one in found] == ([True] if flag else [])


_ONE = 'when = [{ path = "payload.a", op = "eq", value = 1 }]'


@pytest.mark.parametrize(
    ("earlier", "later", "flag"),
    [
        ("", 'kind = "refund"', "never applies"),
        ('kind = "refund.*"', 'kind = "refund.big.*"', "never applies"),
        (_ONE, f'agent = "a"\n{_ONE}', "never applies"),
        ('decide = "approve"', "", "Only questions"),
        (f'decide = "approve"\n{_ONE}', _ONE, None),
        (f'decide = "approve"\n{_ONE}', f'decide = "approve"\nspot_check = 1\n{_ONE}', "never applies"),
        (_ONE, _ONE.replace("1", "true"), None),
        ('kind = "a?"', 'kind = "a*"', None),
        ('kind = "refund.*"', "", None),
    ],
)
def test_a_policy_that_nothing_reaches_is_flagged(earlier, later, flag):
    first, second = rules(earlier, later)
    assert [flag in one for one in flags.shadowed(second, [first])] == ([True] if flag else [])


def test_text_and_a_number_read_differently():
    when = (Condition("payload.a", Op.EQ, "500"), Condition("payload.b", Op.IN, [500, 600]))
    assert 'where payload.a is "500" and payload.b is one of 500 or 600' in wording.sentence(Rule(when=when))


def test_the_manuals_example_imports_and_does_what_it_says(cast):
    [example] = re.findall(r"```toml\n(.*?)```", Path("docs/reference/policies.md").read_text(), re.DOTALL)
    set_policies(example)
    small, large, unclear = (cast.agent.park(payload={"amount": amount}) for amount in (20, 900, "20"))
    assert (small.status, small.rule.name) == ("approved", "Small refunds")
    assert (large.status, large.teams, large.rule.approvals) == ("pending", ["Support"], 2)
    assert (unclear.status, unclear.rule.name) == ("pending", "Large refunds")


SET_BY_HITL = {"name", "version", "unjudged", "state_id", "hours"}
SETTINGS = [field.name for field in fields(Rule) if field.name not in SET_BY_HITL]
ASKING = Rule(
    when=(Condition("title", Op.EXISTS),),
    escalate=(Step("Leads", 60),),
    standing=StandingTerms(60, ("payload.a",)),
    also=(Also("Legal"),),
    summary="{payload.a}",
)
APPROVING = replace(
    ASKING, decide=Decide.APPROVE, standing=None, limit=Limit(1, 2, "payload.a", per=60), spot_check=0.25
)


def others_than(value):
    if value is None:
        return list(Confirm)
    if is_dataclass(value):
        return [replace(value, **{name: others_than(part)[0]}) for name, part in vars(value).items()]
    if isinstance(value, Enum):
        return [one for one in type(value) if one != value]
    return [not value if isinstance(value, bool) else value * 2]


@pytest.mark.parametrize("name", SETTINGS)
def test_the_sentence_states_every_setting_of_a_policy(name):
    rule = APPROVING if name.startswith(("limit", "spot_check")) else ASKING
    for other in others_than(getattr(rule, name)):
        assert wording.sentence(replace(rule, **{name: other})) != wording.sentence(rule)


def test_the_form_has_a_field_for_every_setting_of_a_policy(admin):
    html = admin.open(ADD).html
    named = {"when": "conditions-TOTAL_FORMS", "escalate": "steps-TOTAL_FORMS"}
    named |= {"limit": "limit_per", "standing": "standing_longest", "also": "also_teams-TOTAL_FORMS"}
    places = {name: html.index(f'name="{named.get(name, name)}"') for name in SETTINGS}
    assert places["agent"] < places["when"] < places["timeout"] < places["escalate"] < places["on_timeout"]
