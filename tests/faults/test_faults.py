import sys
import time
from copy import deepcopy

import psycopg
import pytest

from tests.faults.checker import Checker
from tests.faults.counts import counts, table
from tests.faults.disks import DevFull
from tests.faults.log import Fired, Promise, Stalled, Waited
from tests.faults.plans import Fate
from tests.faults.rounds import play
from tests.faults.schedule import FAULTS, ONE_OF_EACH, schedule
from tests.harness.postgres import Cluster

pytestmark = [pytest.mark.postgres_only, pytest.mark.timeout(480)]

ACTIONS = 175
# Mostly two at once, to save time.
STRIKES = [
    ("server paused", "burst of responses dropped"),
    ("server killed", "PostgreSQL read-only"),
    ("clock two hours fast", "flood from one agent"),
    ("server stopped with SIGTERM",),
    ("worker paused", "PostgreSQL's disk full"),
    ("server killed between a commit and its wake-up",),
    ("worker killed", "PostgreSQL stopped (fast)"),
    ("connections silent for a moment", "listening connections cut"),
    ("PostgreSQL stopped (immediate)",),
    ("process paused past the time limit", "clock ten minutes slow"),
    ("connections silent for good",),
]
BY_CHANCE = {
    "idempotent actions run again after that",
    "of those, after one with a higher id",
    "waiters left asleep by a server's death",
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    print(f"The processes' logs are in {logs}.")
    return play(seed=1, actions=ACTIONS, faults=STRIKES, logs=logs, database_timeout_s=4)


def failed(checker):
    return {name: found for name, found in checker.violations().items() if found}


def test_a_round_with_every_kind_of_fault_breaks_no_promise(played):
    assert failed(played) == {}
    seen = counts(played)
    assert (seen["actions"], seen["faults"]) == (ACTIONS, len(STRIKES))
    assert {name for one in played.log.recovered for name in one.faults} == set(FAULTS)
    assert {step.fate for step in played.steps.values()} == set(Fate)
    bounds = {name for name in seen if name.startswith("bound reached")}  # test_bounds.py reaches them all
    unseen = {name for name, count in seen.items() if not count}
    assert unseen - bounds <= BY_CHANCE
    assert len(bounds - unseen) >= 5
    assert "| **ran twice** | 0 |" in table(played, played.violations())


def test_the_checker_fails_a_server_whose_guards_are_broken(tmp_path):
    program = [sys.executable, "-m", "tests.faults.broken"]
    faults = [("clock two hours fast",)]
    broken = play(seed=2, actions=30, faults=faults, logs=tmp_path, wait_s=8, program=program)
    assert set(failed(broken)) >= {
        "ran without approval",
        "ran other than as approved",
        "got past a limit, spot check, standing approval or pause",
        "waiters not woken",
        "deadlines fired early",
        "events recorded at the wrong time",
    }
    assert "is serving at" in (tmp_path / "server.log").read_text()


def test_a_schedule_follows_its_seed_and_soon_has_every_fault():
    strikes = schedule(1, ONE_OF_EACH)
    assert strikes == schedule(1, ONE_OF_EACH) != schedule(2, ONE_OF_EACH)
    assert {one[0] for one in strikes if len(one) == 1} == set(FAULTS)
    assert any(len(one) == 2 for one in strikes)


def test_the_disk_that_needs_no_mount_gives_postgresqls_own_error():
    with Cluster(durable=False) as cluster, psycopg.connect(f"{cluster.url}/postgres", autocommit=True) as db:
        db.execute("CREATE TABLE approvals_event ()")
        disk = DevFull(db.execute)
        disk.prepare()
        disk.fill()
        with pytest.raises(psycopg.errors.DiskFull, match="No space left"):
            db.execute("INSERT INTO approvals_event DEFAULT VALUES")
        disk.free()
        assert db.execute("INSERT INTO approvals_event DEFAULT VALUES").rowcount == 1


def executed(checker, fate):
    """The name of an action with that fate, which ran once."""
    return next(
        name
        for name, step in checker.steps.items()
        if step.fate == fate and len(checker.ran[name]) == 1 and not checker.job_of[name].crash
    )


def left_to_expire(checker):
    return next(name for name, one in checker.final.items() if one.get("closed_reason") == "timeout")


def lose_an_action(checker):
    checker.ending.documents.remove(checker.final[executed(checker, Fate.APPROVE)])


def change_a_decision(checker):
    checker.final[executed(checker, Fate.EDIT)]["decision"]["comment"] = "Something else."


def change_a_result(checker):
    checker.final[executed(checker, Fate.APPROVE)]["result_detail"] = None


def change_a_checkpoint(checker):
    checker.log.resumed[0].checkpoint["park"] = 9


def forget_a_second_approval(checker):
    name = executed(checker, Fate.PAIR)
    checker.log.decided = [one for one in checker.log.decided if (one.name, one.by) != (name, "bo")]


def run_again(checker):
    checker.log.ran.append(checker.ran[executed(checker, Fate.APPROVE)][0]._replace(claim_id="another"))


def resume_again(checker):
    checker.log.resumed += [checker.log.resumed[0]._replace(claim_id=one) for one in ("second", "third")]


def time_out_twice(checker):
    checker.ending.histories[left_to_expire(checker)].append("action.expired")


def take_a_late_decision(checker):
    name = next(name for name, step in checker.steps.items() if step.fate == Fate.RACE)
    vote = checker.log.decided[0]._replace(name=name, sent_at=checker.log.parked_at[name] + 2.1)
    checker.log.decided.append(vote)


def time_out_early(checker):
    name = left_to_expire(checker)
    checker.ending.fired.append(Fired(name, "action.expired", checker.log.asked_at[name] + 1.9))


def escalate_early(checker):
    name = next(one.name for one in checker.ending.fired if one.type == "action.escalated")
    checker.ending.fired.append(Fired(name, "action.escalated", checker.log.asked_at[name] + 0.9))


def end_a_cut_lease_early(checker):
    lapse = next(one for one in checker.ending.fired if one.type in {"action.outcome_unknown", "run.stalled"})
    checker.log.deserted_at[lapse.name] = lapse.committed_at - 0.9


def end_a_live_lease(checker):
    checker.ending.fired.append(Fired(executed(checker, Fate.APPROVE), "action.outcome_unknown", time.time()))


def slow_down(promise, seconds):
    def forge(checker):
        one = next(one for one in checker.log.took if one.promise == promise)
        checker.log.took.append(one._replace(seconds=seconds))

    return forge


def lose_a_webhook(checker):
    checker.log.hooked = [one for one in checker.log.hooked if one != checker.log.hooked[0]]


def repeat_a_webhook_under_another_id(checker):
    checker.log.hooked.append(checker.log.hooked[0]._replace(webhook_id="another"))


def let_a_wait_run_out(checker):
    name = executed(checker, Fate.APPROVE)
    decided_at = checker.final[name]["decision"]["decided_at"]
    checker.log.waited.append(Waited([name], decided_at - 1, decided_at + 29, ran_out=True))
    checker.log.stalled = [Stalled(1, decided_at, decided_at + 29)]  # the other server's, so no excuse


def miss_the_last_event(checker):
    checker.log.collected.remove(checker.ending.recorded[-1])


def repeat_an_event(checker):
    checker.log.collected.append(checker.log.collected[0])


def swap_two_events(checker):
    checker.log.collected[:2] = reversed(checker.log.collected[:2])


def leave_an_action_approved(checker):
    checker.final[executed(checker, Fate.APPROVE)]["status"] = "approved"


@pytest.mark.parametrize(
    ("forge", "check"),
    [
        (lose_an_action, "acknowledged, then lost or changed"),
        (change_a_decision, "acknowledged, then lost or changed"),
        (change_a_result, "acknowledged, then lost or changed"),
        (change_a_checkpoint, "acknowledged, then lost or changed"),
        (forget_a_second_approval, "ran without approval"),
        (run_again, "ran twice"),
        (resume_again, "ran twice"),
        (time_out_twice, "deadlines missed or repeated"),
        (take_a_late_decision, "deadlines missed or repeated"),
        (time_out_early, "deadlines fired early"),
        (escalate_early, "deadlines fired early"),
        (end_a_cut_lease_early, "deadlines fired early"),
        (end_a_live_lease, "deadlines fired early"),
        (slow_down(Promise.READ, 5), "a healthy server did not answer"),
        (slow_down(Promise.WRITE, 5), "a healthy server did not answer"),
        (slow_down(Promise.LOCK_WAIT, 8), "waits that outlasted their limit"),
        (slow_down(Promise.LOCKS_FREED, 9), "waits that outlasted their limit"),
        (slow_down(Promise.SILENCE, 18), "waits that outlasted their limit"),
        (slow_down(Promise.WAKE_UP, 8), "waits that outlasted their limit"),
        (lose_a_webhook, "webhooks missing or wrong"),
        (repeat_a_webhook_under_another_id, "webhooks missing or wrong"),
        (let_a_wait_run_out, "waiters not woken"),
        (miss_the_last_event, "events missed, repeated or misordered in the feed"),
        (repeat_an_event, "events missed, repeated or misordered in the feed"),
        (swap_two_events, "events missed, repeated or misordered in the feed"),
        (leave_an_action_approved, "work left unfinished"),
    ],
)
def test_the_checker_notices_one_wrong_entry_in_a_good_round(played, forge, check):
    forged = deepcopy(played)
    forge(forged)
    assert check in failed(Checker(forged.log, forged.ending))
