"""Who a caller is, and what they may see and do."""

import math
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from approvals import clock
from approvals.db import timeouts
from approvals.db.fast_path import hot_queries
from approvals.db.transactions import OUT_OF_REACH, for_update, write_transaction
from approvals.domain import audiences
from approvals.domain.actors import Actor
from approvals.domain.audiences import Route
from approvals.domain.policies import AUDITORS
from approvals.errors import Forbidden, NotFound, TooMany, Unauthenticated
from approvals.models import Action, Audience, AudienceMember, Key, Subject
from approvals.security.teams import deciding_teams

S = TypeVar("S", bound=Subject)

_LAST_USED_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class Caller:
    """An actor, and the key that proved it."""

    actor: Actor
    key_id: int
    key_expires_at: datetime | None
    is_read_only: bool = False


def person(user: User, *, channel: str = "web") -> Actor:
    if not user.is_active:
        raise Unauthenticated("This account is not active.")
    teams = frozenset(name for [name] in hot_queries.teams_of(user.pk))
    return Actor("reviewer", user.username, channel, user.pk, teams, user.is_superuser)


def bearer_token(authorization: str | None) -> str:
    """Empty if the `Authorization` header is missing or has another scheme."""
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def authenticate(authorization: str | None, *, channel: str = "api", method: str | None = None) -> Caller:
    """The caller behind an `Authorization` header. A request counts as a write unless its `method` reads."""
    if not (token := bearer_token(authorization)):
        raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
    if not (rows := hot_queries.key_with_owner(Key.digest_of(token))):
        raise Unauthenticated("This key is unknown or was revoked.")
    key_id, expires_at, last_used_at, is_read_only, agent, agent_active, *user = rows[0]
    user_id, username, user_active, is_admin, _ = user
    now = clock.now()
    if expires_at and expires_at <= now:
        raise Unauthenticated("This key has expired.")
    if not (agent_active or user_active):
        raise Unauthenticated("This key's owner is not active.")
    if not last_used_at or now - last_used_at > _LAST_USED_PRECISION:
        _note_use(key_id, now)
    if is_read_only and method not in {"GET", "HEAD"}:
        raise Forbidden("This key is read-only.")
    if agent:
        return Caller(Actor("agent", agent, channel), key_id, expires_at)
    teams = frozenset(row[-1] for row in rows if row[-1])
    return Caller(
        Actor("reviewer", username, channel, user_id, teams, is_admin), key_id, expires_at, is_read_only
    )


def _note_use(key_id: int, now: datetime) -> None:
    """Gives way to anything: a full disk or another's lock should not stop the request."""
    key = Key.objects.filter(id=key_id)
    with suppress(*OUT_OF_REACH), timeouts.short_lock_waits(), write_transaction():
        if for_update(key, skip_locked=True).exists():
            key.update(last_used_at=now)


class _RateLimit:
    """Counts each key's requests for a minute from its first, in this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._windows: dict[int, tuple[float, int]] = {}

    def __call__(self, caller: Caller) -> None:
        if not (limit := settings.HITL_RATE_LIMIT):
            return
        now = time.monotonic()
        with self._lock:
            ends_at, count = self._windows.get(caller.key_id, (now, 0))
            if now >= ends_at:
                ends_at, count = now + 60, 0
            self._windows[caller.key_id] = (ends_at, count + 1)
        if count >= limit:
            raise TooMany(
                f"A key may make {limit:,} requests a minute.", retry_after=math.ceil(ends_at - now)
            )


count_request = _RateLimit()


def is_routed_to(actor: Actor, subject: Subject) -> bool:
    return is_reached_by(actor, subject.routes)


def is_reached_by(actor: Actor, routes: Iterable[Route]) -> bool:
    return actor.is_person and any(route.reaches(actor.user_id, actor.teams) for route in routes)


def may_decide(actor: Actor, subject: Subject) -> bool:
    return isinstance(subject, Action) and subject.is_pending and is_routed_to(actor, subject)


def awaits(actor: Actor, subject: Subject) -> bool:
    """Whether it is waiting for this person to decide or resolve it."""
    if isinstance(subject, Action) and subject.is_pending:
        own = next((vote for vote in subject.votes if vote["user"] == actor.user_id), None)
        if not own:
            return is_reached_by(actor, subject.awaited_routes)
        further = (one for one in subject.quorum.open if one.name not in subject.counts_for(own))
        return any(is_reached_by(actor, one.routes) for one in further)
    return subject.needs_attention and is_routed_to(actor, subject)


def may_resolve(actor: Actor, subject: Subject) -> bool:
    """Only what is pending can be rerouted, so an admin may resolve what no team can.

    That includes what is one person's alone, since they may have left.
    """
    teams = deciding_teams(route.team for route in subject.routes if not route.only)
    return is_routed_to(actor, subject) or (actor.is_admin and not teams)


def is_kept_from(actor: Actor, action: Action) -> bool:
    """Whether this person may not even learn that it exists, as they may of a run's other actions."""
    return bool(action.sole_reviewer_id) and not may_see(actor, action)


def may_see(actor: Actor, subject: Subject) -> bool:
    if actor.is_agent:
        return subject.agent_id == actor.name
    return _is_admin_or_system(actor) or is_routed_to(actor, subject)


def may_see_some_of(actor: Actor, audience: str) -> bool:
    """Whether a person may see anything that is routed to this audience, and so cares when it changes."""
    return may_see(actor, Action(id=None, audience_id=audience))  # a new id could need a query


def viewers(people: Collection[Actor]) -> dict[Actor, Actor]:
    """Each person without whatever `visible` ignores. People with the same viewer are shown the same rows."""
    asked_alone = AudienceMember.objects.filter(user__in={one.user_id for one in people if not one.is_admin})
    apart = set(asked_alone.values_list("user", flat=True))
    return {
        one: replace(one, name="", user_id=one.user_id if one.user_id in apart else None) for one in people
    }


def may_read_history(actor: Actor) -> bool:
    """The whole audit record, in the admin and the event feed."""
    return actor.is_admin or AUDITORS in actor.teams


def audiences_of(actor: Actor) -> set[str]:
    teams = deciding_teams(actor.teams)
    keys = Audience.teams.through.objects.filter(group__name__in=teams).values_list("audience_id", flat=True)
    if actor.user_id:
        own = AudienceMember.objects.filter(user=actor.user_id, team__name__in=teams)
        keys = keys.union(own.values_list("audience_id", flat=True))
    return set(keys)


def visible(actor: Actor, subjects: QuerySet[S]) -> QuerySet[S]:
    if actor.is_agent:
        return subjects.filter(agent_id=actor.name)
    return subjects if _is_admin_or_system(actor) else subjects.filter(audience__in=audiences_of(actor))


def still_awaiting(actor: Actor, actions: QuerySet[Action]) -> QuerySet[Action]:
    """Without those for which this person's teams have done their part. An admin watches over all."""
    if actor.is_admin:
        return actions
    keys = Action.objects.filter(awaited__isnull=False).values_list("awaited", flat=True).distinct()
    if not (done := [key for key in keys if key and not is_reached_by(actor, audiences.routes_in(key))]):
        return actions
    # By id, so that the queue is still counted from its index.
    return actions.exclude(id__in=Action.objects.filter(awaited__isnull=False, awaited__in=done).values("id"))


def require_visible(actor: Actor, subject: S | None, model: type[S]) -> S:
    if subject is None or not may_see(actor, subject):
        raise NotFound(f"There is no such {model.noun}.")
    return subject


def require_agent(actor: Actor, verb: str) -> None:
    if not actor.is_agent:
        raise Forbidden(f"Only an agent can {verb}; this key is a person's.")


def require_person(actor: Actor, verb: str) -> None:
    if not actor.is_person:
        raise Forbidden(f"Only a person can {verb}; this key is an agent's.")


def whoever_is_reached(routes: Collection[Route]) -> str:
    """In words. Empty if that is nobody."""
    people = ["the person who asked for it"] * any(route.only for route in routes)
    if teams := deciding_teams(route.team for route in routes if not route.only):
        people.append(f"a member of {' or '.join(teams)}")
    return " or ".join(people)


def only_members(subject: Subject, verb: str) -> str:
    """Why someone who can see it cannot act on it."""
    if people := whoever_is_reached(subject.routes):
        return f"Only {people} can {verb}."
    return f"{AUDITORS} only read the history, and cannot {verb}."


def require_reviewer(actor: Actor, subject: Subject, verb: str) -> None:
    require_person(actor, verb)
    if not is_routed_to(actor, subject):
        raise Forbidden(only_members(subject, verb))


def require_resolver(actor: Actor, subject: Subject, verb: str) -> None:
    if not may_resolve(actor, subject):
        require_reviewer(actor, subject, verb)


def require_admin(actor: Actor, verb: str) -> None:
    if not _is_admin_or_system(actor):
        raise Forbidden(f"Only an admin can {verb}.")


def require_history_reader(actor: Actor, verb: str) -> None:
    if not may_read_history(actor):
        raise Forbidden(f"Only an admin or a member of {AUDITORS} can {verb}.")


def _is_admin_or_system(actor: Actor) -> bool:
    return actor.is_admin or actor.type == "system"
