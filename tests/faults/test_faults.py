import sys
from copy import deepcopy

import pytest

from tests.faults.checker import Checker
from tests.faults.counts import counts, table
from tests.faults.deployment import FAULTS
from tests.faults.log import Waited
from tests.faults.plans import Fate
from tests.faults.rounds import play

pytestmark = [pytest.mark.postgres_only, pytest.mark.timeout(480)]

ACTIONS = 175


@pytest.fixture(scope="module")
def played():
    return play(seed=1, actions=ACTIONS, faults=len(FAULTS))


def failed(checker):
    return {name: found for name, found in checker.violations().items() if found}


def test_a_round_with_every_kind_of_fault_breaks_no_promise(played):
    assert failed(played) == {}
    seen = counts(played)
    assert (seen["actions"], seen["faults"]) == (ACTIONS, len(FAULTS))
    assert {step.fate for step in played.steps.values()} == set(Fate)
    assert [name for name, count in seen.items() if not count and "run again" not in name] == []
    assert "| **ran twice** | 0 |" in table(played, played.violations())


def test_the_checker_fails_a_server_whose_guards_are_broken():
    broken = play(
        seed=2, actions=30, faults=0, wait_s=8, program=[sys.executable, "-m", "tests.faults.broken"]
    )
    assert {"ran without approval", "ran other than as approved", "waiters not woken"} <= set(failed(broken))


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


def time_out_early(checker):
    action = checker.final[left_to_expire(checker)]
    action["updated_at"] = action["created_at"]


def lose_a_webhook(checker):
    checker.log.hooked = [one for one in checker.log.hooked if one != checker.log.hooked[0]]


def repeat_a_webhook_under_another_id(checker):
    checker.log.hooked.append(checker.log.hooked[0]._replace(webhook_id="another"))


def let_a_wait_run_out(checker):
    name = executed(checker, Fate.APPROVE)
    decided_at = checker.final[name]["decision"]["decided_at"]
    checker.log.waited.append(Waited([name], decided_at - 1, decided_at + 29, ran_out=True))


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
        (time_out_twice, "deadlines missed, early or repeated"),
        (time_out_early, "deadlines missed, early or repeated"),
        (lose_a_webhook, "webhooks missing or wrong"),
        (repeat_a_webhook_under_another_id, "webhooks missing or wrong"),
        (let_a_wait_run_out, "waiters not woken"),
        (leave_an_action_approved, "work left unfinished"),
    ],
)
def test_the_checker_notices_one_wrong_entry_in_a_good_round(played, forge, check):
    forged = deepcopy(played)
    forge(forged)
    assert check in failed(Checker(forged.log, forged.ending))
