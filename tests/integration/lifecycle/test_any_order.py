"""Whatever is called, in whatever order, the promises hold."""

from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from approvals.domain import states
from approvals.errors import Refusal
from approvals.models import Action, Event, Run
from tests.harness.api import an_ask
from tests.harness.cast import set_policies

POLICIES = """
[[policy]]
name = "Two"
kind = "two"
approvals = 2
timeout = "20s"
escalate = [{ team = "Leads", timeout = "20s" }]
on_timeout = "reject"
"""
picks = st.integers(0, 5)

# Without these, whether the later states are reached would be left to luck.
APPROVE = ("decide", ["approve", "approve"], 0)
HEAD_STARTS = [
    [],
    [APPROVE],
    [("decide", ["reject"], 0)],
    [APPROVE, ("intervene", 1, "cancel")],
    [APPROVE, ("claim", 0), ("wait", True)],
    [APPROVE, ("claim", 0), ("report", 0, 0)],
    [APPROVE, ("claim", 1), ("report", 1, 0)],
]


@pytest.mark.slow
def test_no_order_of_calls_runs_anything_unapproved_or_twice(cast, steps, clock):
    set_policies(POLICIES)
    reached = set()

    class Gate(RuleBasedStateMachine):
        @initialize(
            kind=st.sampled_from(["one", "two"]),
            idempotent=st.booleans(),
            in_run=st.booleans(),
            head_start=st.sampled_from(HEAD_STARTS),
        )
        def park(self, kind, idempotent, in_run, head_start):
            ask = an_ask(kind=kind, idempotent=idempotent, expires_in=60)
            self.run = cast.agent.park_run(ask, idempotent=idempotent) if in_run else None
            self.subjects = [self.run.actions.get(), self.run] if in_run else [cast.agent.park(**ask)]
            self.claim_ids = {subject: [None] for subject in self.subjects}
            for step, *arguments in head_start:
                getattr(self, step)(*arguments)

        def pick(self, number):
            return self.subjects[number % len(self.subjects)]

        def claim_id(self, subject, number=0):
            return self.claim_ids[subject][-1 - number % len(self.claim_ids[subject])]

        @rule(
            verdicts=st.lists(st.sampled_from(["approve"] * 4 + ["reject"]), min_size=1, max_size=2),
            edit=picks,
        )
        def decide(self, verdicts, edit):
            action = self.subjects[0]
            for person, verdict in zip([cast.reviewer, cast.teammate], verdicts, strict=False):
                with suppress(Refusal):
                    revision = Action.objects.get(id=action.id).revision
                    person.decide(
                        action,
                        verdict,
                        revision=revision,
                        edited={"payload.amount": 1} if edit == 5 else None,
                    )

        @rule(number=picks)
        def claim(self, number):
            for subject in reversed(self.subjects[number % 2 :] or self.subjects):
                within = {"run_claim_id": self.claim_id(self.run)} if self.run and subject != self.run else {}
                with suppress(Refusal):
                    self.claim_ids[subject].append(steps.claim(subject, lease_s=10, **within))

        @rule(number=picks, age=st.sampled_from([0, 0, 1]))
        def report(self, number, age):
            subject = self.pick(number)
            with suppress(Refusal):
                status = "completed" if subject == self.run else "executed"
                steps.report(subject, status, claim_id=self.claim_id(subject, age))

        @rule(number=picks, outcome=st.sampled_from(["retry", "retry", "failed", "cancel"]))
        def intervene(self, number, outcome):
            subject = self.pick(number)
            with suppress(Refusal):
                if outcome == "cancel":
                    steps.cancel(subject)
                else:
                    steps.resolve(
                        subject, "execute_failed" if outcome == "failed" and subject != self.run else outcome
                    )

        @rule(swept=st.booleans())
        def wait(self, swept):
            clock.passes(11, swept=swept)

        @invariant()
        def the_history_explains_the_state(self):
            for subject in self.subjects:
                row = type(subject).objects.get(id=subject.id)
                events = list(Event.objects.filter(chain=row.id).order_by("position"))
                statuses = [event.facts["status"] for event in events]
                assert (statuses[-1], len(events), events[-1].hash) == (
                    row.status,
                    row.chain_length,
                    row.chain_head,
                )
                assert all(old == new or states.can_move(old, new) for old, new in pairwise(statuses))
                reached.update(statuses)

                grants = len(self.claim_ids[subject]) - 1
                by_people = sum(event.facts.get("resolved") == "retry" for event in events)
                assert grants <= 1 + by_people + (5 if row.idempotent else 0)
                if isinstance(row, Run):
                    assert (row.status == "parked") == row.actions.filter(status="pending").exists()
                elif grants or row.status == "executed":
                    assert len(set(row.approvers)) == row.rule.approvals

        @invariant()
        def an_approval_that_its_run_left_behind_is_an_alarm(self):
            action = Action.objects.get(id=self.subjects[0].id)
            left_behind = action.verdict == "approve" and action.run and action.run.closed_at
            if action.never_ran:
                assert (bool(left_behind), action.needs_attention) == (True, True)
                assert action.status in {"approved", "expired"}
                reached.add("never_ran")
            elif left_behind:
                assert action.may_have_run or action.closed_reason == "cancelled"
                assert action.status != "approved"

    run_state_machine_as_test(Gate, settings=settings(max_examples=60, stateful_step_count=14))
    assert reached >= {
        "executed",
        "outcome_unknown",
        "rejected",
        "expired",
        "stalled",
        "completed",
        "never_ran",
    }
