from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import lifecycle
from approvals.domain import inputs
from approvals.domain.asks import NextPark
from approvals.models import Action, Run
from tests.harness.api import an_ask
from tests.harness.cast import sent


class Clock:
    def __init__(self, traveller):
        self._traveller = traveller
        traveller.move_to(timezone.now(), tick=False)

    def passes(self, seconds, *, swept=True):
        self._traveller.shift(timedelta(seconds=seconds))
        while swept and (due := lifecycle.sweep_due()) and due <= timezone.now():
            pass


class Steps:
    """The calls of one agent and one reviewer, in few words."""

    def __init__(self, cast):
        self.cast = cast
        self._agent = {"actor": cast.agent.actor}

    def approved(self, **fields):
        return self.cast.reviewer.approve(self.cast.agent.park(**fields))

    def ready(self, *asks, **fields):
        run = self.cast.agent.park_run(*asks, **fields)
        actions = [self.cast.reviewer.approve(action) for action in run.actions.order_by("id")]
        return Run.objects.get(id=run.id), *actions

    def claim(self, subject, **fields):
        if isinstance(subject, Run):
            resumption = sent(inputs.Resumption, fields)
            return lifecycle.resume_run(**self._agent, run_id=subject.id, resumption=resumption).claim_id
        claim = sent(inputs.ActionClaim, fields)
        return lifecycle.claim_action(**self._agent, action_id=subject.id, claim=claim).claim_id

    def renew(self, subject, **fields):
        renewal = sent(inputs.Renewal, fields)
        return lifecycle.renew_claim(type(subject), **self._agent, subject_id=subject.id, renewal=renewal)

    def report(self, subject, status, **fields):
        fields["status"] = status
        if isinstance(subject, Run):
            return lifecycle.report_run(
                **self._agent, run_id=subject.id, result=sent(inputs.RunResult, fields)
            )
        return lifecycle.report_action(
            **self._agent, action_id=subject.id, result=sent(inputs.ActionResult, fields)
        )

    def park_again(self, run, *asks, **fields):
        park = sent(NextPark, {"actions": list(asks) or [an_ask()], **fields})
        return lifecycle.park_again(**self._agent, run_id=run.id, park=park)

    def cancel(self, subject):
        if isinstance(subject, Action):
            return lifecycle.cancel_action(
                **self._agent, action_id=subject.id, cancellation=inputs.Cancellation()
            )
        return lifecycle.cancel_run(**self._agent, run_id=subject.id, cancellation=inputs.Cancellation())

    def resolve(self, subject, outcome):
        actor = self.cast.reviewer.actor
        if isinstance(subject, Run):
            return lifecycle.resolve_run(
                actor=actor, run_id=subject.id, resolution=inputs.RunResolution(outcome=outcome)
            )
        resolution = inputs.ActionResolution(outcome=outcome)
        return lifecycle.resolve_action(actor=actor, action_id=subject.id, resolution=resolution)


@pytest.fixture
def clock(database, time_machine):
    return Clock(time_machine)


@pytest.fixture
def steps(cast):
    return Steps(cast)
