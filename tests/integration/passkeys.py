"""What the tests of `confirm` share. An attempt is a function of the proof that goes with it."""

from dataclasses import replace

from approvals import lifecycle
from approvals.domain.inputs import ActionResolution, Decision
from tests.harness.cast import sent
from tests.integration.audit.history import Moves, fresh, sweep


def approval(person, action, *, channel="web", **fields):
    def attempt(proof):
        actor, decision = (
            replace(person.actor, channel=channel),
            sent(Decision, {"verdict": "approve", **fields}),
        )
        return lifecycle.decide_action(actor=actor, action_id=action.id, decision=decision, proof=proof)

    return attempt


def retry(person, action, *, channel="web", **fields):
    def attempt(proof):
        actor = replace(person.actor, channel=channel)
        resolution = sent(ActionResolution, {"outcome": "retry", **fields})
        return lifecycle.resolve_action(actor=actor, action_id=action.id, resolution=resolution, proof=proof)

    return attempt


def lose_track_of(cast, action, time_machine):
    """Claims it, and lets the lease run out."""
    Moves(cast).claim(action, lease_s=1)
    time_machine.shift(2)
    sweep()
    return fresh(action)
