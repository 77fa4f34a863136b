"""Each named query gives the ORM's own answer, and a queryset that cannot be compiled is refused."""

from datetime import UTC, datetime
from itertools import product
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Model, Q
from django.utils import timezone

from approvals.db.fast_path import hot_queries
from approvals.db.fast_path._compiler import CompiledQuery, NotCompilable
from approvals.models import Action, Claim, Content, Key, PolicyState, Run, Usage
from tests.harness.cast import Person, set_policies
from tests.upgrades.states import fill

QUERIES = {name: one for name, one in vars(hot_queries).items() if isinstance(one, CompiledQuery)}
BOTH = [True, False]
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def column(model, name="pk"):
    return list(model.objects.values_list(name, flat=True))


def ids(model):
    """Every stored id, one of them as text, and one that is not stored."""
    return [*column(model), str(column(model)[0]), uuid4()]


def arguments():
    agents, runs, contents = ["billing-bot", "", "o'%s?"], column(Run), column(Content)
    subjects = [(model, one) for model in (Action, Run) for one in ids(model)]
    keys = {*filter(None, column(Action, "idempotency_key") + column(Run, "idempotency_key")), ""}
    return {
        "key_with_owner": product([*column(Key, "digest"), ""]),
        "teams_of": product([*column(User), str(column(User)[0]), 0]),
        "published_policies": [()],
        "agent": product(agents),
        "policy_state": product([*column(PolicyState), 0]),
        "last_usage": product([*column(PolicyState), 0], agents),
        "first_usage_after": product(column(PolicyState), agents, [*column(Usage, "at"), LONG_AGO]),
        "held_for_an_ended_pause": [()],
        "any_notice": [()],
        "any_waiting_delivery": [()],
        "by_id": subjects,
        "by_idempotency_key": product([Action, Run], agents, keys),
        "actions_of_parks": [([], []), (runs[:1], [2]), (runs, [1] * len(runs)), ([str(runs[0])], ["1"])],
        "contents": product([[], contents, contents[:1] * 2, [str(contents[0]), uuid4()]], BOTH),
        "checkpoint": product(ids(Run)),
        "claim": product([*column(Claim), ""]),
        "soonest_due": product([Action, Run]),
        "lock": subjects,
        "lock_run_of": product(ids(Action)),
        "lock_park": product(ids(Run), [1, 2]),
        "lock_next_to_dispatch": product(agents, [None, "auto", "other", ""], BOTH),
        "lock_next_to_resume": product(
            agents, {*column(Run, "workflow"), ""}, [[], ["v1"], ["v0", "v1"]], BOTH
        ),
    }


def described(row):
    """A row's values with their types, since 1 == True."""
    if not isinstance(row, Model):
        return repr(row)
    columns = {name: value for name, value in vars(row).items() if name != "_state"}
    return repr([type(row), row._state.adding, row._state.db, sorted(columns.items())])


def test_each_gives_the_answer_of_its_own_queryset(cast, time_machine):
    time_machine.move_to(timezone.now())
    fill(cast, time_machine)
    assert cast.agent.key != cast.admin.key != Person("both", "Reviewers", "Leads").key
    set_policies('[[policy]]\nname = "Few"\ndecide = "approve"\nlimit = { per = "1d", count = 2 }')
    Action.objects.filter(id=[cast.agent.park() for _ in range(3)][-1].id).update(is_held=True, due_at=None)
    calls = arguments()
    assert calls.keys() == QUERIES.keys(), "Give each new query some arguments here."
    for name, query in QUERIES.items():
        rows_found = 0
        for call in calls[name]:
            with transaction.atomic():
                usual = query.queryset(*call)
                order = list if usual.ordered else sorted
                assert order(map(described, query(*call))) == order(map(described, usual)), (name, call)
                rows_found += len(usual)
        assert rows_found, name


actions = Action.objects
REFUSED = {
    "a related object": lambda kind: actions.filter(kind=kind).select_related("ask"),
    "a prefetch": lambda kind: actions.filter(kind=kind).prefetch_related("ask"),
    "an annotation": lambda kind: actions.filter(kind=kind).annotate(twice=F("step") * 2),
    "dictionaries": lambda kind: actions.filter(kind=kind).values("id"),
    "flat values": lambda kind: actions.filter(kind=kind).values_list("id", flat=True),
    "named tuples": lambda kind: actions.filter(kind=kind).values_list("id", named=True),
    "a branch on a value": lambda kind: actions.filter(kind=kind) if kind else actions.all(),
    "a branch on equality": lambda kind: actions.all() if kind == "all" else actions.filter(kind=kind),
    "a value made into text": lambda kind: actions.filter(kind=kind, title=f"{kind}!"),
    "an unused value": lambda kind: actions.all(),
    "another lookup": lambda kind: actions.filter(kind__startswith=kind),
    "a transform": lambda year: actions.filter(created_at__year=year),
    "arithmetic": lambda step: actions.filter(step=F("revision") + step),
    "a percent sign": lambda kind: actions.filter(kind=kind, title="100%s"),
    "columns of two types": lambda word: actions.filter(Q(kind=word) | Q(id=word)),
}


@pytest.mark.parametrize("what", REFUSED)
def test_what_cannot_be_compiled_is_an_error(database, what):
    with pytest.raises(NotCompilable):
        CompiledQuery(REFUSED[what])("1")


def test_a_question_mark_in_a_constant_is_not_a_parameter(cast):
    action = cast.agent.park(title="Really?")
    assert CompiledQuery(lambda kind: actions.filter(title="Really?", kind=kind))(action.kind) == [action]


def test_locking_needs_a_transaction_even_once_compiled(database):
    with transaction.atomic():
        assert hot_queries.lock(Action, uuid4()) == []
    with pytest.raises(transaction.TransactionManagementError):
        hot_queries.lock(Action, uuid4())
