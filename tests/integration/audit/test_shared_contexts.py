"""A run stores each context once, and the record holds every park to its own all the same."""

from random import Random

import pytest
from django.db import IntegrityError

from approvals import lifecycle
from approvals.audit import park_contexts
from approvals.db import fast_path
from approvals.formats import exact_json
from approvals.models import Action, Content, Run
from approvals.reads import documents
from tests.harness.api import an_ask
from tests.integration.audit.history import faults, fresh
from tests.integration.audit.support import PRIVATE, stored_anywhere, tampering
from tests.integration.operations.backup.copying import lose_and_restore

LONG = [{"summary": f"{PRIVATE} {name} " * 100} for name in "abc"]


def park_again(do, run, *asks, **fields):
    for action in run.actions.filter(status="pending"):
        do.cast.reviewer.reject(action)
    return do.park_again(run, do.resume(run), *asks, **fields)


def copies():
    return Content.objects.filter(context__contains=PRIVATE).count()


def served(document):
    return exact_json.loads(exact_json.dumps(document))["context"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_each_park_and_action_keeps_its_own_context_through_a_backup(cast, do, tmp_path, seed):
    random, choices = Random(seed), [*LONG, {"summary": "short"}, None]
    run, of_parks, of_actions = cast.agent.park_run(context=LONG[0]), [LONG[0]], [None]
    for _ in range(8):
        context, *own = random.choices(choices, k=3)
        run = park_again(do, run, *(an_ask(context=one) for one in own), context=context)
        of_parks.append(context or of_parks[-1])
        of_actions += own
        assert served(documents.run(run, cast.agent.actor)) == of_parks[-1]
    lose_and_restore(tmp_path / "backup.hitl")

    actions = list(Action.objects.order_by("id"))
    assert list(map(served, documents.actions(actions, context=True))) == of_actions
    assert [park_contexts.context_of(one) for one in actions] == [of_parks[one.park - 1] for one in actions]
    shown = {run.park: served(documents.run(fresh(run), cast.agent.actor))}
    for park in park_contexts.earlier(fresh(run), range(run.park)):
        shown[park.number] = park.context or shown[park.same_as]
    assert shown == dict(enumerate(of_parks, 1))
    assert copies() == sum(one in of_parks + of_actions for one in LONG)
    assert faults() == []


def test_a_park_that_is_tried_again_points_to_nothing_of_its_first_attempt(cast, monkeypatch):
    agent, write = cast.agent, fast_path.write

    def clash_once(*arguments, **options):
        monkeypatch.setattr(fast_path, "write", write)
        raise IntegrityError

    monkeypatch.setattr(fast_path, "write", clash_once)
    run = agent.park_run(an_ask(context=LONG[0]), context=LONG[0])
    assert (run.actions.get().ask.context_value, copies(), faults()) == (LONG[0], 1, [])


@pytest.fixture
def run(cast, do):
    return park_again(do, cast.agent.park_run(an_ask(context=LONG[1]), context=LONG[0]))


def test_erasing_a_run_leaves_nothing_of_its_contexts_and_takes_no_other_runs(cast, do, run):
    other = cast.agent.park_run(context=LONG[0])
    for erased in (run, other):
        assert fresh(erased).ask.context_value == LONG[0]
        do.cancel(erased)
        lifecycle.erase_content(Run, actor=cast.admin.actor, subject_id=erased.id)
    assert stored_anywhere(PRIVATE) == []
    assert set(Content.objects.values_list("context_holder", "context_key")) == {(None, None)}
    assert faults() == []


@pytest.mark.parametrize("forgery", ["rewritten", "swapped", "dropped", "dangling"])
def test_verify_finds_that_a_park_was_given_another_context(run, forgery):
    holder, another = run.ask.context_holder_id, run.actions.get(park=1).ask_id
    row, columns = {
        "rewritten": (holder, {"context": '{"summary":"Forged"}'}),
        "swapped": (run.ask_id, {"context_holder": another}),
        "dropped": (run.ask_id, {"context_holder": None}),
        "dangling": (run.ask_id, {"context_holder": run.id}),
    }[forgery]
    with tampering():
        Content.objects.filter(id=row).update(**columns)
    assert any(f"event {run.chain_length} (run.parked" in fault and "altered" in fault for fault in faults())
