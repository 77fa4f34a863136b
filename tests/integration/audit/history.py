"""Histories to verify, erase and back up, made through the lifecycle itself."""

import random
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import Group
from django.utils import timezone

from approvals import lifecycle
from approvals.audit import seals, verify
from approvals.db import batches
from approvals.domain import inputs
from approvals.domain.asks import NextPark
from approvals.errors import Refusal
from approvals.models import Action, Run
from tests.harness.api import an_ask
from tests.harness.cast import sent, set_policies

AWKWARD = "nul \0, half \ud83d, line \u2028 ends\r\n, é😀"

POLICIES = """
policy = [
  { name = "Two", kind = "two", approvals = 2, timeout = "3h" },
  { name = "At once", kind = "auto", decide = "approve" },
  { name = "Never", kind = "never", decide = "reject" },
  { name = "Up", kind = "up", timeout = "1h", escalate = [{ team = "Leads", timeout = "1h" }] },
  { name = "Advised", kind = "advised", timeout = "1h", on_timeout = "apply_recommendation" },
]
"""


def faults(**options):
    with batches.snapshot():
        return list(verify.faults(**options))


def fresh(subject):
    return type(subject).objects.get(id=subject.id)


def actions_of(run):
    return list(run.actions.order_by("id"))


def sweep():
    while (due := lifecycle.sweep_due()) and due <= timezone.now():
        pass


class Moves:
    """The lifecycle, as the cast's agent and reviewer would call it."""

    def __init__(self, cast):
        self.cast, self.agent = cast, cast.agent.actor

    def claim(self, action, **fields):
        claim = sent(inputs.ActionClaim, fields)
        return lifecycle.claim_action(actor=self.agent, action_id=action.id, claim=claim).claim_id

    def report(self, action, status="executed", **fields):
        result = sent(inputs.ActionResult, {"status": status, **fields})
        return lifecycle.report_action(actor=self.agent, action_id=action.id, result=result)

    def resume(self, run, **fields):
        resumption = sent(inputs.Resumption, fields)
        return lifecycle.resume_run(actor=self.agent, run_id=run.id, resumption=resumption).claim_id

    def park_again(self, run, claim_id, *asks, **fields):
        park = sent(NextPark, {"claim_id": claim_id, "actions": list(asks) or [an_ask()], **fields})
        return lifecycle.park_again(actor=self.agent, run_id=run.id, park=park)

    def finish(self, run, claim_id, status="completed", **fields):
        result = sent(inputs.RunResult, {"claim_id": claim_id, "status": status, **fields})
        return lifecycle.report_run(actor=self.agent, run_id=run.id, result=result)

    def cancel(self, subject, **fields):
        cancel = lifecycle.cancel_run if isinstance(subject, Run) else lifecycle.cancel_action
        cancellation = sent(inputs.Cancellation, fields)
        return cancel(actor=self.agent, cancellation=cancellation, **{f"{subject.noun}_id": subject.id})

    def resolve(self, subject, outcome, **fields):
        resolve, shape = {
            "action": (lifecycle.resolve_action, inputs.ActionResolution),
            "run": (lifecycle.resolve_run, inputs.RunResolution),
        }[subject.noun]
        resolution = sent(shape, {"outcome": outcome, **fields})
        return resolve(
            actor=self.cast.reviewer.actor, resolution=resolution, **{f"{subject.noun}_id": subject.id}
        )

    def comment(self, subject, body):
        said = sent(inputs.NewComment, {"body": body})
        return lifecycle.add_comment(
            type(subject), actor=self.cast.reviewer.actor, subject_id=subject.id, said=said
        )

    def acknowledge(self, subject):
        return lifecycle.acknowledge(type(subject), actor=self.cast.reviewer.actor, subject_id=subject.id)

    def erase(self, subject):
        return lifecycle.erase_content(type(subject), actor=self.cast.admin.actor, subject_id=subject.id)

    def approved(self, **fields):
        return self.cast.reviewer.approve(self.cast.agent.park(**fields))

    def executed(self, **fields):
        return self.report(self.approved(**fields))

    def ready(self, *asks, **fields):
        run = self.cast.agent.park_run(*asks, **fields)
        for action in actions_of(run):
            self.cast.reviewer.approve(action)
        return fresh(run)


class RandomHistory(Moves):
    """Tries moves at random on what exists. The lifecycle refuses those that do not fit."""

    def __init__(self, cast, clock, seed):
        super().__init__(cast)
        self.clock, self.random, self.claims = clock, random.Random(seed), {}
        set_policies(POLICIES)

    def play(self, moves):
        for _ in range(moves):
            model = self.random.choice([Action, Action, Run])
            # By status first, or the rare ones would seldom have their turn.
            statuses = sorted(set(model.objects.values_list("status", flat=True)))
            with suppress(Refusal):
                if not statuses or self.random.random() < 0.15:
                    self._park()
                else:
                    subjects = model.objects.filter(status=self.random.choice(statuses)).order_by("id")
                    self.random.choice(self._moves(self.random.choice(list(subjects))))()
            if self.random.random() < 0.05:
                self.clock.shift(timedelta(minutes=40))
                sweep()
                seals.seal_new_events()

    def _some(self, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < 0.35}

    def _ask(self):
        kind = self.random.choice(["plain", "two", "auto", "auto", "never", "up", "advised"])
        extras = self._some(
            expires_in=9000,
            idempotent=True,
            priority="high",
            idempotency_key=str(self.random.random()),
            context={"summary": AWKWARD},
            recommendation={"verdict": "approve"},
            callback_url="https://hooks.invalid/",
        )
        return an_ask(kind=kind, **extras)

    def _park(self):
        if self.random.random() < 0.5:
            return self.cast.agent.park(**self._ask())
        asks = [self._ask() for _ in range(self.random.randint(1, 2))]
        return self.cast.agent.park_run(*asks, **self._some(title="Monthly", version=1, idempotent=True))

    def _hold(self, subject, claim_id):
        self.claims[subject.id] = claim_id

    def _moves(self, one):
        cast, pick, claim_id = self.cast, self.random.choice, self.claims.get(one.id)
        about = {"actor": cast.admin.actor, "action_id": one.id}
        said, result = self._some(comment=AWKWARD), self._some(detail=AWKWARD, payload=[1.50])
        anytime = [lambda: self.comment(one, AWKWARD)]

        def approve():
            edits = self._some(edited={"payload.amount": self.random.randint(1, 99)})
            pick([cast.reviewer, cast.teammate]).approve(one, revision=one.revision, **edits, **said)

        def cancel():
            self.cancel(one, **self._some(reason="No longer needed"))

        def end():
            if isinstance(one, Run):
                self.finish(one, claim_id or "x" * 16, pick(["completed", "failed"]), **result)
            else:
                self.report(one, pick(["executed", "execute_failed"]), claim_id=claim_id, **result)

        def park_again():
            self.park_again(
                one, claim_id or "x" * 16, self._ask(), **self._some(checkpoint=AWKWARD, version=2)
            )

        by_status = {
            "pending": [
                *[approve] * 5,
                cancel,
                lambda: cast.reviewer.reject(one, **said),
                lambda: lifecycle.extend_deadline(**about, seconds=600),
                lambda: lifecycle.reroute_action(
                    **about, team=Group.objects.get(name=pick(["Leads", "Reviewers"]))
                ),
                lambda: lifecycle.assign_action(
                    actor=cast.reviewer.actor, action_id=one.id, assignee=cast.teammate.user
                ),
                lambda: cast.agent.park(revises=str(one.id)),
            ],
            "approved": [
                *[lambda: self._hold(one, self.claim(one, run_claim_id=self.claims.get(one.run_id)))] * 3,
                end,
                cancel,
            ],
            "executing": [end, *anytime],
            "outcome_unknown": [end, lambda: self.resolve(one, pick(["retry", "executed"]), **said)],
            "parked": [cancel, *anytime * 3],
            "ready": [lambda: self._hold(one, self.resume(one, version=1, migrates_from=[2]))],
            "running": [end, park_again, *anytime],
            "stalled": [
                end,
                park_again,
                cancel,
                lambda: self.resolve(one, pick(["retry", "failed"]), **said),
            ],
        }
        closed = [end, lambda: self.acknowledge(one), lambda: self.erase(one), *anytime]
        return by_status.get(one.status, closed)
