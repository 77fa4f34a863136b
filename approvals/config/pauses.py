"""Pausing an agent and resuming it. `lifecycle.pauses` says what a pause refuses."""

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import standing
from approvals.db import named_locks
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.errors import NotFound
from approvals.models import Agent, StandingApproval
from approvals.realtime import wakeups
from approvals.realtime.wakeups import Hint
from approvals.security import access

TOPIC = "pauses"


def pause(name: str, *, actor: Actor) -> bool:
    """False if it was paused already. Once this returns, nothing that a pause forbids can commit."""
    with write_transaction():
        agent = _lock(name, actor)
        if agent.paused_at:
            return False
        agent.paused_at, agent.paused_by = clock.now(), actor.name
        agent.save(update_fields=["paused_at", "paused_by"])
        record_configuration(ConfigEvent.AGENT_PAUSED, actor=actor, name=name)
        standing.end(StandingApproval.objects.filter(agent=agent), standing.Ending.AGENT_PAUSED, actor=actor)
        wakeups.publish([Hint(TOPIC)])
    return True


def resume(name: str, *, actor: Actor) -> bool:
    """False if it was not paused."""
    with write_transaction():
        agent = _lock(name, actor)
        if not agent.paused_at:
            return False
        record_configuration(ConfigEvent.AGENT_RESUMED, actor=actor, name=name)
        agent.paused_at, agent.paused_by, agent.resumed_at = None, None, clock.now()
        agent.save(update_fields=["paused_at", "paused_by", "resumed_at"])
        wakeups.publish([Hint(TOPIC), Hint(f"work:{name}")])
    return True


def _lock(name: str, actor: Actor) -> Agent:
    """The agent's lock comes before the configuration's, as it does for an approval."""
    access.require_admin(actor, "pause or resume an agent")
    named_locks.agent(name, shared=False)
    lock_configuration()
    if agent := Agent.objects.filter(name=name).first():
        return agent
    raise NotFound(f"There is no agent called “{name}”.")
