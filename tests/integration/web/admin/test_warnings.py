"""A change that would leave too few to decide, or match the wrong actions, is warned of before it is kept."""

import sys
from argparse import Namespace
from io import BytesIO, TextIOWrapper

import pytest
from django.contrib.auth.models import Group, User

from approvals.config import policy_file
from approvals.domain import policy_warnings
from approvals.domain.allowances import Limit
from approvals.domain.conditions import CONDITION_ROOTS, Condition, Op
from approvals.domain.policies import Rule
from approvals.models import Event, Policy
from approvals.reads import queries
from approvals.security import deciders
from approvals.web.admin import wording
from approvals.web.admin.base import url_of
from approvals.web.admin.policies import flags
from hitl.commands import policy as policy_command
from tests.harness.cast import set_policies
from tests.integration.web.admin.test_policies import ADD, LIST, condition, rules

LEADS = '[[policy]]\nname = "P"\nteam = "Leads"\n'


@pytest.fixture
def import_policies(database, monkeypatch, capsys):
    def run(toml, dry_run=False):
        monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(toml.encode())))
        monkeypatch.setattr(policy_command, "prepare", lambda: None)
        policy_command.import_file(Namespace(file="-", dry_run=dry_run))
        return "".join(reversed(capsys.readouterr()))

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "change"),
    [("team", {"members": None}), ("person", {"groups": None}), ("person", {"is_active": None})],
)
def test_losing_the_last_member_is_warned_of_with_the_count_and_then_allowed(admin, cast, page, change):
    set_policies(LEADS)
    here = url_of(cast.lead.user if page == "person" else cast.lead.user.groups.get())
    actions = [cast.agent.park(title=f"<b>Refund {number}") for number in range(5)]
    recorded = Event.objects.count()

    warned = admin.send(here, **change)
    assert "Too few people are left to decide 5 waiting actions: “<b>Refund 0”" in warned.text
    assert "and 2 more" in warned.text
    assert url_of(actions[0]) in warned.links.values()
    assert "The policy “P”: Leads has no members who can decide." in warned.text
    assert admin.go_on(here, warned).despite
    assert (Event.objects.count(), deciders.stranded().count()) == (recorded, 0)

    assert "changed successfully" in admin.go_on(here, warned, despite=warned.despite).text
    assert (Event.objects.count(), deciders.stranded().count()) == (recorded + 1, 5)


@pytest.mark.slow
def test_only_what_the_change_strands_is_counted_and_a_tick_is_for_one_change(admin, cast):
    set_policies('[[policy]]\nname = "Two"\nkind = "big"\napprovals = 2\n' + LEADS + 'kind = "lost"')
    here = url_of(cast.teammate.user)
    assert cast.reviewer
    for kind in ("big", "small", "lost"):
        cast.agent.park(kind=kind)
    assert not admin.send(here, first_name="Tam").despite

    warned = admin.send(here, groups=None)
    assert "decide 1 waiting action:" in warned.text
    assert "It needs 2 approvals, but can get only 1 from Reviewers" in warned.text
    assert "Leads has no" not in warned.text
    assert admin.go_on(here, warned, despite=warned.despite, is_active=None).despite
    assert User.objects.get(username="teammate").is_active


def test_joining_a_team_that_is_still_too_small_needs_no_second_step(admin, cast):
    set_policies(LEADS + "approvals = 3")
    leads = cast.lead.user.groups.get()
    assert (
        "changed successfully"
        in admin.send(url_of(leads), members=[cast.lead.user.pk, cast.admin.user.pk]).text
    )


@pytest.mark.slow
def test_a_policy_for_too_few_people_is_warned_of_once_and_keeps_what_was_typed(admin, cast):
    assert cast.reviewer
    empty = Group.objects.create(name="Empty")
    typed = {"name": "P", "approvals": "2", "steps-TOTAL_FORMS": "1", "steps-0-team": str(empty.pk)}
    warned = admin.send(ADD, steps__0__timeout="1h", **typed)
    assert "Empty has no members who can decide." in warned.text
    assert "Nobody could approve it." in warned.text
    assert typed.items() <= warned.fields.items()
    assert not Policy.objects.exists()

    admin.go_on(ADD, warned, despite=warned.despite)
    assert not admin.send(url_of(Policy.objects.get()), name="Renamed").despite
    assert [(rule.name, rule.teams) for rule in queries.published_rules()] == [
        ("Renamed", ["Reviewers", "Empty"])
    ]


def test_deleting_a_policy_warns_if_its_actions_would_go_to_nobody(admin, cast):
    set_policies(LEADS + 'kind = "refund.*"')
    said = "For actions that no policy matches: Reviewers has no members who can decide."
    assert said in admin.open(url_of(Policy.objects.get(), "delete")).text
    assert cast.reviewer
    assert said not in admin.open(url_of(Policy.objects.get(), "delete")).text


@pytest.mark.slow
@pytest.mark.one_database
def test_the_form_routes_nothing_to_auditors_and_a_file_that_does_is_warned_of(admin, cast, import_policies):
    auditors = cast.auditor.user.groups.get().pk
    assert "Select a valid choice" in admin.send(ADD, name="P", team=auditors).text
    for table in ('team = "auditors"', 'escalate = [{ team = "Auditors", timeout = "1h" }]'):
        assert "“P”: Auditors only read the history" in import_policies(f'[[policy]]\nname = "P"\n{table}')

    assert "Imported 1 policy." in import_policies(policy_file.write([Rule("Exported", team="Auditors")]))
    action = cast.agent.park()
    assert list(deciders.stranded()) == [action]
    assert "Auditors only read the history, and cannot decide." in admin.open(LIST).text
    assert "This field is required" in admin.send(url_of(Policy.objects.get())).text


@pytest.mark.parametrize(
    ("path", "op", "value", "advice"),
    [
        ("preview", "contains", "DROP", "Write preview.body "),
        ("preview.text", "contains", "DROP", "Write preview.body "),
        ("recommendation", "eq", "approve", "Write recommendation.verdict "),
        ("context.ticket", "exists", None, "context.data"),
        ("context.links.url", "eq", "x", "Write context.links.0."),
        ("payload.items[0].qty", "gt", 5, "Write payload.items.0.qty."),
        ('payload.a["b.c"][1]', "gt", 5, r"Write payload.a.b\.c.1."),
        ("payload.items[*].qty", "gt", 5, "as in payload.items.0.qty."),
        ("payload..amount.", "gt", 5, "Write payload.amount."),
        ("title.body", "contains", "x", "Write title."),
        ("priority", "gte", 2, "priority is text"),
        ("idempotent", "eq", "true", "idempotent is true or false"),
        ("payload.items[-1].qty", "gt", 5, "as in payload.items.0.qty."),
        ("payload", "contains", "x", "Name a field"),
        ("payload", "eq", {"a": 1}, None),
        ("payload.filter[name]", "eq", "x", None),
        ("preview.body", "contains", "x", None),
        ("context.transcript.0.role", "in", ["user"], None),
        ("context.data.amount", "lt", 5, None),
        ("priority", "in", ["high", 1], None),
        *((root, "exists", None, None) for root in CONDITION_ROOTS),
    ],
)
def test_a_condition_that_no_action_could_answer_is_given_the_right_path(path, op, value, advice):
    doubt = policy_warnings.about(Condition(path, Op(op), value))
    assert advice in doubt if advice else doubt is None


def test_brackets_in_an_amounts_path_are_flagged():
    limits = [Limit(None, 5, of, per=60) for of in ("payload.items[*].price", "payload.items.*.price")]
    [flag], none = (flags.suspect_paths(Rule(limit=one)) for one in limits)
    assert (flag.endswith("Write payload.items.*.price."), none) == (True, [])


@pytest.mark.slow
@pytest.mark.one_database
@pytest.mark.parametrize(
    ("path", "right"), [("preview", "preview.body"), ("payload.a[0].b", "payload.a.0.b")]
)
def test_a_doubtful_condition_is_flagged_everywhere_and_still_loads(
    admin, cast, import_policies, path, right
):
    assert cast.reviewer
    typed, advice = condition(field=path, test="contains", typed="DROP", kind="text"), f"Write {right}"
    assert advice in admin.send(ADD, name="P", **typed).text
    assert not Policy.objects.exists()
    assert advice in admin.send_anyway(ADD, name="P", **typed).text

    said = import_policies(policy_file.write(queries.published_rules()))
    assert said.startswith(f"Warning: The policy “P”: {path} ")
    assert said.endswith("\nImported 1 policy. Nothing was changed.\n")
    assert advice in said
    assert advice in admin.send("/admin/policy-tester/", agent="bot", kind="sql").text
    admin.send(url_of(Policy.objects.get()), decide="approve")
    assert (
        advice
        in admin.send("/admin/policy-tester/", agent="bot", kind="sql").text.partition("Passed over")[2]
    )


def test_a_dry_run_warns_and_names_each_change_but_keeps_none(import_policies, cast):
    _ = cast.reviewer
    old = [Rule(name, kind=name) for name in ("Dropped", "Moved", "Changed")]
    new = [Rule("Changed", kind="other"), old[1], Rule("New", kind="new", team="Nobody")]
    import_policies(policy_file.write(old))
    before = queries.published_rules(), Event.objects.count(), Group.objects.count()
    assert import_policies(policy_file.write(old), dry_run=True) == "Nothing would change.\n"
    assert import_policies(policy_file.write(new), dry_run=True).splitlines() == [
        "Warning: The policy “New”: Nobody has no members who can decide.",
        "Would remove “Dropped”.",
        "Would change “Changed”.",
        "Would add “New”.",
        "Would change the order.",
    ]
    assert (queries.published_rules(), Event.objects.count(), Group.objects.count()) == before


def test_an_import_warns_of_a_team_that_it_has_just_made(import_policies):
    assert (
        import_policies(LEADS)
        == "Warning: The policy “P”: Leads has no members who can decide.\nImported 1 policy.\n"
    )


@pytest.mark.parametrize(
    ("terms", "ending"),
    [
        ("", "that condition counts as met."),
        (
            'on_timeout = "apply_recommendation"',
            "that condition counts as met, but no timeout approves the action.",
        ),
        ('decide = "approve"', "this policy is passed over."),
        ('decide = "reject"', "that condition counts as met, but instead the action goes to Reviewers."),
    ],
)
def test_the_sentence_says_what_a_missing_field_does(terms, ending):
    when = 'when = [{ path = "payload.a", op = "gt", value = 1 }, { path = "undo", op = "exists" }]\n'
    assert f"If payload.a is missing or of another type, {ending}" in wording.sentence(rules(when + terms)[0])
