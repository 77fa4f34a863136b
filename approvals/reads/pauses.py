"""The pause that a run may have stalled over."""

from datetime import datetime
from typing import NamedTuple

from approvals.domain import events
from approvals.domain.events import ConfigEvent
from approvals.domain.states import RunStatus
from approvals.formats import exact_json
from approvals.models import CONFIGURATION_CHAIN, Event, Run


class Pause(NamedTuple):
    by: str
    began_at: datetime
    ended_at: datetime | None


def pause_behind_stall(run: Run) -> Pause | None:
    """The latest pause of its agent between a stalled run's resumption and its stall."""
    if run.status != RunStatus.STALLED:
        return None
    steps = Event.objects.filter(chain=run.id, type__in=events.names(events.RUNNING, events.STALLED))
    moments = dict(steps.order_by("position").values_list("type", "at"))
    resumed_at, stalled_at = moments.get("run.running"), moments.get("run.stalled")
    if not (resumed_at and stalled_at and run.agent.was_paused_since(resumed_at)):
        return None

    of_agent = Event.objects.filter(chain=CONFIGURATION_CHAIN, data=exact_json.dumps({"name": run.agent_id}))
    began = of_agent.filter(type=ConfigEvent.AGENT_PAUSED, at__lte=stalled_at).order_by("position").last()
    if not began:
        return None
    endings = of_agent.filter(type=ConfigEvent.AGENT_RESUMED, position__gt=began.position)
    ended_at = endings.order_by("position").values_list("at", flat=True).first()
    return None if ended_at and ended_at < resumed_at else Pause(began.actor_name, began.at, ended_at)
