"""Pauses, suspensions, standing approvals and changes of key, as sentences for the history's pages."""

from datetime import datetime

from django.urls import reverse
from django.utils.html import format_html
from django.utils.timezone import localtime

from approvals.domain.conditions import Condition
from approvals.domain.events import ConfigEvent
from approvals.formats import durations
from approvals.formats.exact_json import Json
from approvals.formats.text import counted
from approvals.models import Action, Event, Run, StandingApproval, Subject
from approvals.reads.pauses import pause_behind_stall
from approvals.reads.wording import condition
from approvals.web.admin import wording
from approvals.web.rendering import text

DESCRIBED = {
    *(ConfigEvent.AGENT_PAUSED, ConfigEvent.AGENT_RESUMED),
    *(ConfigEvent.SECRET_ROTATED, ConfigEvent.SECRET_RESET),
    *(ConfigEvent.POLICY_SUSPENDED, ConfigEvent.POLICY_RESUMED),
    *(ConfigEvent.STANDING_GRANTED, ConfigEvent.STANDING_ENDED),
}


def sentence(event: Event) -> str | None:
    """As HTML. None for an event of another type."""
    if event.type not in DESCRIBED:
        return None
    written = event.content.fields if event.content else {}
    values: Json = written.get("after") or written.get("before")
    match event.type:
        case ConfigEvent.AGENT_PAUSED:
            return "The agent was paused: its new work is refused, and nothing of its is approved."
        case ConfigEvent.AGENT_RESUMED:
            return "The agent was resumed."
        case ConfigEvent.SECRET_ROTATED:
            return "The secret key was replaced. The old one can no longer add or alter a seal."
        case ConfigEvent.SECRET_RESET:
            return "The secret key was given up as lost. The seals that it signed can no longer be checked."
        case ConfigEvent.POLICY_SUSPENDED:
            said = "The policy was suspended, since {} {} {}."
            return format_html(said, event.actor_name, values["spot_check"], _link(values, "a spot check"))
        case ConfigEvent.POLICY_RESUMED:
            return format_html("The suspension over {} was lifted.", _link(values, "a spot check"))
        case ConfigEvent.STANDING_GRANTED:
            said = "{} approved the like of {} from {}, {}."
            action = _link(values, "an action")
            return format_html(said, event.actor_name, action, values["agent"], text(_bounds(values)))
    return format_html(
        "The standing approval given with {} ended after {}. {}.",
        _link(values, "an action"),
        counted(values["used"], "use"),
        StandingApproval.Ending(values["ending"]).label,
    )


def pause_of(subject: Subject) -> str | None:
    """The pause that holds up an open action or run, or that a run may have stalled over."""
    if subject.closed_at:
        return None
    agent, said = subject.agent, []
    if isinstance(subject, Run) and (pause := pause_behind_stall(subject)):
        said.append(
            f"{pause.by} paused the agent at {_moment(pause.began_at)}, while this run was running. "
            "Its claims were refused from then on, which may be why it stalled. It keeps its checkpoint."
        )
    if agent.paused_at:
        said.append(
            f"The agent {agent} has been paused since {_moment(agent.paused_at)}, by {agent.paused_by}. "
            "Nothing of its is approved, claimed or retried until an admin resumes it."
        )
    return " ".join(said)


def _moment(at: datetime) -> str:
    return f"{localtime(at):%Y-%m-%d %H:%M:%S %Z}"


def _link(values: Json, label: str) -> str:
    url = reverse("admin:approvals_action_change", args=[values["action"]])
    return format_html('<a href="{}">{}</a>', url, label)


def _bounds(terms: Json) -> str:
    bounds = [f"for {durations.in_words(terms['for_s'])}", f"up to {counted(terms['uses'], 'time')}"]
    if terms.get("of"):
        bounds.append(f"up to a total {terms['of']} of {terms['total']}")
    if terms["conditions"]:
        decision = Action.objects.get(id=terms["action"]).decision
        stored = decision.fields.get("standing_when", ()) if decision else ()
        when = [condition(Condition.from_stored(one)) for one in stored]
        bounds.append(f"where {wording.listed(when)}" if when else "on conditions that have been erased")
    return ", ".join(bounds)
