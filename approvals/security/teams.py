"""Who is in a team. People are Django's users, and teams are its groups."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Group, User
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from approvals import clock
from approvals.domain.events import ConfigEvent
from approvals.domain.policies import AUDITORS
from approvals.models import CONFIGURATION_CHAIN, Event, Key

ACTIVE_MEMBER_COUNT = Count("user", filter=Q(user__is_active=True))  # an annotation for teams

_CHANGES_OF_MEMBERS = (
    ConfigEvent.USER_CREATED,
    ConfigEvent.USER_CHANGED,
    ConfigEvent.TEAM_CREATED,
    ConfigEvent.TEAM_CHANGED,
)
_EVERY_TEAM = ""


def deciding_teams(teams: Iterable[str]) -> list[str]:
    """Auditors only read the record, even if something is routed to them."""
    return [team for team in teams if team != AUDITORS]


def team_names(user: User) -> list[str]:
    return sorted(team.name for team in user.groups.all())


def all_members(team: Group) -> QuerySet[User]:
    """Active or not."""
    return team.user_set.all()


def deciding_memberships(teams: Iterable[str] | None = None) -> QuerySet[Any]:
    """A row with `user` and `group` for each active member of each of these teams that decides, or of all."""
    rows = User.groups.through.objects.filter(user__is_active=True).exclude(group__name=AUDITORS)
    return rows if teams is None else rows.filter(group__name__in=list(teams))


def available_members(
    teams: Iterable[str] | None = None, *, joined_by: datetime | None = None
) -> dict[str, frozenset[int]]:
    """The ids of each team's deciding members who can sign in or hold a key that can decide.

    With `joined_by`, those who have joined or gained access since then are left out.
    """
    memberships = deciding_memberships(teams).filter(_can_authenticate(joined_by))
    rows = list(memberships.values_list("group__name", "user__username", "user_id"))
    too_late = _joined_since(joined_by) if joined_by else set()  # read second, so that it misses nobody
    members = defaultdict(set)
    for team, name, user_id in rows:
        if too_late.isdisjoint({(team, name), (_EVERY_TEAM, name)}):
            members[team].add(user_id)
    return {team: frozenset(ids) for team, ids in members.items()}


def _can_authenticate(moment: datetime | None) -> Q:
    """False for someone who never accepted their invitation. Single sign-on leaves only a `last_login`."""
    keys = Key.objects.filter(user=OuterRef("user_id"), revoked_at=None, read_only=False)
    keys = keys.exclude(expires_at__lte=moment or clock.now())
    if moment:
        keys = keys.filter(created_at__lte=moment)
    has_password = ~Q(user__password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return has_password | Q(user__last_login__isnull=False) | Q(Exists(keys))


def _joined_since(moment: datetime) -> set[tuple[str, str]]:
    """Each (team, username) that the audit record shows joining, or gaining access, after `moment`."""
    record = Event.objects.filter(chain=CONFIGURATION_CHAIN)
    until_then = record.filter(at__lte=moment).order_by("position").values_list("position", flat=True)
    since = record.filter(position__gt=until_then.last() or 0)
    joined = set()
    for event in since.filter(type__in=[*_CHANGES_OF_MEMBERS, ConfigEvent.USER_PASSWORD_SET]).select_related(
        "content"
    ):
        if event.type == ConfigEvent.USER_PASSWORD_SET:
            joined.add((_EVERY_TEAM, event.facts["name"]))
        joined |= _recorded_memberships(event, "after") - _recorded_memberships(event, "before")
    return joined


def _recorded_memberships(event: Event, when: str) -> set[tuple[str, str]]:
    state = (event.content and event.content.fields.get(when)) or {}
    if state.get("active"):
        return {(team, state["username"]) for team in state["teams"]}
    return {(event.facts["name"], member) for member in state.get("members", ())}
