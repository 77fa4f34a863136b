"""Who a caller is, and what they may see and do."""

import math
import threading
import time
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
from approvals.domain.actors import Actor
from approvals.domain.policies import AUDITORS
from approvals.errors import Forbidden, NotFound, TooMany, Unauthenticated
from approvals.models import Action, Audience, Key, Subject
from approvals.security.teams import deciding_teams

S = TypeVar("S", bound=Subject)

_LAST_USED_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class Caller:
    """An actor, and the key that proved it."""

    actor: Actor
    key_id: int
    key_expires_at: datetime | None


def person(user: User, *, channel: str = "web") -> Actor:
    if not user.is_active:
        raise Unauthenticated("This account is not active.")
    teams = frozenset(name for [name] in hot_queries.teams_of(user.pk))
    return Actor("reviewer", user.username, channel, user.pk, teams, user.is_superuser)


def bearer_token(authorization: str | None) -> str:
    """Empty if the `Authorization` header is missing or has another scheme."""
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def authenticate(authorization: str | None, *, channel: str = "api") -> Caller:
    """The caller behind an `Authorization` header."""
    if not (token := bearer_token(authorization)):
        raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
    if not (rows := hot_queries.key_with_owner(Key.digest_of(token))):
        raise Unauthenticated("This key is unknown or was revoked.")
    key_id, expires_at, last_used_at, agent, agent_active, *user = rows[0]
    user_id, username, user_active, is_admin, _ = user
    now = clock.now()
    if expires_at and expires_at <= now:
        raise Unauthenticated("This key has expired.")
    if not (agent_active or user_active):
        raise Unauthenticated("This key's owner is not active.")
    if not last_used_at or now - last_used_at > _LAST_USED_PRECISION:
        _note_use(key_id, now)
    if agent:
        return Caller(Actor("agent", agent, channel), key_id, expires_at)
    teams = frozenset(row[-1] for row in rows if row[-1])
    return Caller(Actor("reviewer", username, channel, user_id, teams, is_admin), key_id, expires_at)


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
    return actor.is_person and not actor.teams.isdisjoint(deciding_teams(subject.teams))


def may_decide(actor: Actor, subject: Subject) -> bool:
    return isinstance(subject, Action) and subject.is_pending and is_routed_to(actor, subject)


def awaits(actor: Actor, subject: Subject) -> bool:
    """Whether it is waiting for this person to decide or resolve it."""
    is_undecided = isinstance(subject, Action) and subject.is_pending and actor.name not in subject.approvers
    return (is_undecided or subject.needs_attention) and is_routed_to(actor, subject)


def may_resolve(actor: Actor, subject: Subject) -> bool:
    """Only what is pending can be rerouted, so an admin may resolve what no team can."""
    return is_routed_to(actor, subject) or (actor.is_admin and not deciding_teams(subject.teams))


def may_see(actor: Actor, subject: Subject) -> bool:
    if actor.is_agent:
        return subject.agent_id == actor.name
    return _is_admin_or_system(actor) or is_routed_to(actor, subject)


def may_see_some_of(actor: Actor, audience: str) -> bool:
    """Whether a person may see anything that is routed to this audience, and so cares when it changes."""
    return may_see(actor, Action(id=None, audience_id=audience))  # a new id could need a query


def viewer(actor: Actor) -> Actor:
    """A person without whatever `visible` ignores. People with the same viewer are shown the same rows."""
    return replace(actor, name="", user_id=None)


def may_read_history(actor: Actor) -> bool:
    """The whole audit record, in the admin."""
    return actor.is_admin or AUDITORS in actor.teams


def audiences_of(actor: Actor) -> set[str]:
    audiences = Audience.teams.through.objects.filter(group__name__in=deciding_teams(actor.teams))
    return set(audiences.values_list("audience_id", flat=True))


def routed_to(actor: Actor, subjects: QuerySet[S]) -> QuerySet[S]:
    return subjects.filter(audience__in=audiences_of(actor))


def visible(actor: Actor, subjects: QuerySet[S]) -> QuerySet[S]:
    if actor.is_agent:
        return subjects.filter(agent_id=actor.name)
    return subjects if _is_admin_or_system(actor) else routed_to(actor, subjects)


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


def only_members(subject: Subject, verb: str) -> str:
    """Why someone who can see it cannot act on it."""
    if teams := deciding_teams(subject.teams):
        return f"Only a member of {' or '.join(teams)} can {verb}."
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


def _is_admin_or_system(actor: Actor) -> bool:
    return actor.is_admin or actor.type == "system"
