"""What a policy keeps from one version to the next: its windows, its suspension and the trust it has."""

from datetime import timedelta

from django.db.models import Max

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import standing
from approvals.db import named_locks
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.policies import Rule
from approvals.errors import Conflict, NotFound
from approvals.models import Action, Policy, PolicyState, SpotCheck, StandingApproval
from approvals.realtime import wakeups
from approvals.realtime.wakeups import Hint
from approvals.security import access

TOPIC = "suspensions"


def carry_over(before: Rule | None, rule: Rule) -> PolicyState | None:
    """The state for a policy's next version, unsaved. None while it has never had anything to keep."""
    if obstacle := before and rename_obstacle(before, rule):
        raise Conflict(obstacle)
    namesake = PolicyState.objects.filter(name=rule.name)
    if before and before.state_id:
        namesake.exclude(id=before.state_id).update(name=None)
        state = PolicyState.objects.get(id=before.state_id)
        state.name = rule.name
        return state
    is_needed = rule.limit or rule.spot_check or rule.standing
    return namesake.first() or (PolicyState(name=rule.name) if is_needed else None)


def rename_obstacle(before: Rule, rule: Rule) -> str | None:
    """A policy has one state, so it cannot also take over what a removed policy left under the new name."""
    left = before.state_id and PolicyState.objects.filter(name=rule.name).exclude(id=before.state_id).first()
    if left and (what := in_force(left, rule)):
        return f"A removed policy called “{rule.name}” left {' and '.join(what)}. Choose another name."
    return None


def in_force(state: PolicyState, rule: Rule) -> list[str]:
    """In words, what of this state would hold back a policy with this rule."""
    found = ["a suspension"] if state.suspended_at else []
    if rule.limit and state.usage.filter(at__gt=clock.now() - timedelta(seconds=rule.limit.per)).exists():
        found.append("approvals that still count against its limit")
    return found


def start_version(state: PolicyState, version: int, *, actor: Actor) -> None:
    state.version, state.trusted_after = version, _last_spot_check()
    state.save()
    end_version(state.id, actor=actor)


def end_version(state_id: int, *, actor: Actor) -> None:
    standing.end(StandingApproval.objects.filter(state=state_id), standing.Ending.POLICY_CHANGED, actor=actor)
    wakeups.publish([Hint(TOPIC)])


def suspend(state_id: int, *, over: Action, how: str, actor: Actor) -> bool:
    """False if it was suspended already. `how` is what the person did: rejected or edited."""
    with write_transaction():
        named_locks.policy_state(state_id, shared=False)
        lock_configuration()
        state = PolicyState.objects.get(id=state_id)
        if state.suspended_at:
            return False
        state.suspended_at, state.suspended_by_id = clock.now(), over.id
        state.save(update_fields=["suspended_at", "suspended_by"])
        name, after = state.name or over.rule.name or "", {"action": str(over.id), "spot_check": how}
        record_configuration(ConfigEvent.POLICY_SUSPENDED, actor=actor, name=name, after=after)
        wakeups.publish([Hint(TOPIC)])
    return True


def resume(name: str, *, actor: Actor) -> bool:
    """Lifts a suspension, after which trust is earned anew. False if there was none."""
    access.require_admin(actor, "resume a policy")
    with write_transaction():
        lock_configuration()
        state = PolicyState.objects.filter(name=name).exclude(suspended_at=None).first()
        if not state:
            if not Policy.objects.filter(name=name).exists():
                raise NotFound(f"There is no policy called “{name}”.")
            return False
        before = {"action": str(state.suspended_by_id)}
        record_configuration(ConfigEvent.POLICY_RESUMED, actor=actor, name=name, before=before)
        state.suspended_at, state.suspended_by, state.trusted_after = None, None, _last_spot_check()
        state.save()
        wakeups.publish([Hint(TOPIC)])
    return True


def forget_all_trust() -> None:
    PolicyState.objects.update(trusted_after=_last_spot_check())


def _last_spot_check() -> int:
    return SpotCheck.objects.aggregate(last=Max("id"))["last"] or 0
