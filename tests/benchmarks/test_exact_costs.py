"""What can be counted exactly. Timings belong to `./run bench`."""

from contextlib import contextmanager

from django.db import connection

from approvals import lifecycle
from approvals.domain.asks import FirstPark
from approvals.domain.inputs import Decision, Resumption
from approvals.models import Action
from approvals.reads import documents, pages, queries
from approvals.security import access
from tests.benchmarks.test_growth import LIMITED
from tests.harness.api import a_run, an_ask
from tests.harness.cast import sent, set_policies


@contextmanager
def costing(*, reads, writes=0):
    """`writes` counts rows on SQLite. On PostgreSQL they all travel as one statement.

    Wake-ups are left out, since a server sends them in batches from another thread.
    """
    statements = []

    def note(execute, sql, *rest):
        statements.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield statements
    verbs = [sql.split()[0] for sql in statements if not sql.startswith("BEGIN") and "pg_notify" not in sql]
    expected_writes = min(writes, 1) if connection.vendor == "postgresql" else writes
    assert (verbs.count("SELECT"), len(verbs) - verbs.count("SELECT")) == (reads, expected_writes), statements


def test_the_statements_of_park_get_decide_and_resume(cast):
    agent, reviewer, key = cast.agent.actor, cast.reviewer.actor, f"Bearer {cast.reviewer.key}"
    access.authenticate(key)  # its first use is noted
    with costing(reads=1):
        access.authenticate(key)

    agent_reads = 2 if connection.vendor == "postgresql" else 1  # its lock, and whether it is paused
    with costing(reads=1 + agent_reads, writes=8):
        run, _, [action] = lifecycle.park_run(actor=agent, park=sent(FirstPark, a_run()))
        documents.run(run, agent, park=[action])
    with costing(reads=2) as getting:
        documents.action(queries.get(Action, agent, action.id))
    with costing(reads=3 + agent_reads, writes=5) as approving:
        documents.action(
            lifecycle.decide_action(actor=reviewer, action_id=action.id, decision=Decision(verdict="approve"))
        )
    with costing(reads=4 + agent_reads, writes=3):
        grant = lifecycle.resume_run(actor=agent, run_id=run.id, resumption=Resumption())
        documents.run(grant.subject, agent, park=grant.park)
    assert not [sql for sql in getting + approving if "approvals_checkpoint" in sql]


def test_a_list_and_an_idle_sweep_cost_the_same_however_much_is_parked(cast):
    agent = cast.agent.actor
    for _ in range(5):
        cast.agent.park_run(an_ask(), an_ask())
    with costing(reads=4):
        page, parks = pages.runs(queries.runs(agent), limit=50)
        assert len(documents.runs(page.items, agent, context=False, parks=parks)) == 5
    with costing(reads=3):
        lifecycle.sweep_due()


def test_a_limit_adds_the_same_few_statements_however_full_its_window_is(cast):
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    locks, agent = int(connection.vendor == "postgresql"), cast.agent
    with costing(reads=2 + locks, writes=5):
        agent.park()
    set_policies(LIMITED)
    for _ in range(3):
        agent.park_run(*[an_ask()] * 5)
        # Two locks, the policy's state, and the two ends of the window.
        with costing(reads=5 + 3 * locks, writes=6):
            assert agent.park().status == "approved"
