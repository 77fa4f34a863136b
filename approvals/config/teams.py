"""A team's working hours, and a team as the audit record shows it."""

from django.contrib.auth.models import Group

from approvals.domain.working_hours import WorkingHours
from approvals.formats.exact_json import Json
from approvals.models import SlackTeam, TeamHours
from approvals.security.teams import all_members


def hours_of(team: Group) -> WorkingHours | None:
    row = TeamHours.objects.filter(team=team).first()
    return row.working_hours if row else None


def store_hours(team: Group, hours: WorkingHours | None) -> None:
    """The caller records the change, with `describe_team`. What is parked already keeps the old hours."""
    if hours:
        TeamHours.objects.update_or_create(team=team, defaults=hours.document())
    else:
        TeamHours.objects.filter(team=team).delete()


def conversation_of(team: Group) -> str:
    """The id of its Slack conversation. Empty if it has none."""
    return SlackTeam.objects.filter(team=team).values_list("conversation", flat=True).first() or ""


def describe_team(team: Group) -> dict[str, Json]:
    members, hours = sorted(all_members(team).values_list("username", flat=True)), hours_of(team)
    slack = {"slack": conversation} if (conversation := conversation_of(team)) else {}
    return {"members": members, **(hours.document() if hours else {}), **slack}
