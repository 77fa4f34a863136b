"""Adding and changing people, teams, agents and keys, each with its audit event."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import password_links
from approvals.config.names import Names
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.fields import name_mistake
from approvals.domain.policies import AUDITORS, DEFAULT_TEAM
from approvals.errors import Conflict, Invalid, Issue
from approvals.formats.exact_json import Json
from approvals.models import Agent, Audience, Key
from approvals.models.people import new_seed
from approvals.security.teams import team_names

LAST_ADMIN = "This is the last active admin. Make someone else an admin first."


def create_built_in_teams(**signal: Any) -> None:
    with write_transaction():
        Audience.ensure([DEFAULT_TEAM])
        Group.objects.get_or_create(name=AUDITORS)


def describe_user(user: User) -> dict[str, Json]:
    """A person as the audit record shows them."""
    return {
        "username": user.username,
        "name": user.get_full_name(),
        "email": user.email,
        "active": user.is_active,
        "admin": user.is_superuser,
        "teams": team_names(user),
    }


def describe_agent(agent: Agent) -> dict[str, Json]:
    return {
        "description": agent.description,
        "active": agent.is_active,
        "most_pending": agent.most_pending,
        "owner": agent.owner_name,
    }


def describe_key(key: Key) -> dict[str, Json]:
    owner = {"user": key.user.username} if key.user else {"agent": key.agent_id}
    expires_at = key.expires_at and key.expires_at.isoformat()
    return {**owner, "label": key.label, "read_only": key.read_only, "expires_at": expires_at}


def active_admins() -> QuerySet[User]:
    return User.objects.filter(is_superuser=True, is_active=True)


def everyone() -> Names[User]:
    return Names(User.objects.all())


def ensure_team(name: str, *, actor: Actor) -> Group:
    _check_name("team", name)
    with write_transaction():
        # Another letter case means the same team: a twin would be empty, and its actions unseen.
        if teams := Names(Group.objects.order_by("id")).fitting(name):
            return teams[0]
        record_configuration(ConfigEvent.TEAM_CREATED, actor=actor, name=name)
        return Group.objects.create(name=name)


def ensure_agent(name: str, *, actor: Actor) -> Agent:
    _check_name("agent", name)
    with write_transaction():
        agent, created = Agent.objects.get_or_create(name=name)
        if created:
            record_configuration(ConfigEvent.AGENT_CREATED, actor=actor, name=name)
    return agent


def save_agent(name: str, *, actor: Actor, **columns: object) -> Agent:
    """Adds it if it is missing. Only these columns are written, so that this can never undo a pause."""
    _check_name("agent", name)
    with write_transaction():
        lock_configuration()
        stored = Agent.objects.filter(name=name).first()
        agent, before = stored or Agent(name=name), stored and describe_agent(stored)
        for column, value in columns.items():
            setattr(agent, column, value)
        if (after := describe_agent(agent)) != before:
            with _as_invalid():
                agent.full_clean()
            agent.save(update_fields=list(columns) if stored else None)
            what = ConfigEvent.AGENT_CHANGED if stored else ConfigEvent.AGENT_CREATED
            record_configuration(what, actor=actor, name=name, before=before, after=after)
    return agent


def add_user(
    name: str,
    *,
    actor: Actor,
    teams: Iterable[str] = (DEFAULT_TEAM,),
    email: str = "",
    password: str | None = None,
    is_admin: bool = False,
    is_active: bool = True,
) -> User:
    """With no password, the person cannot sign in with one until they have set it."""
    user = User(username=name, email=email, is_staff=is_admin, is_superuser=is_admin, is_active=is_active)
    user.set_password(password)
    with write_transaction():
        with _as_invalid():
            user.full_clean()
            if password is not None:
                validate_password(password, user)
        user.save()
        user.groups.set([ensure_team(team, actor=actor) for team in teams])
        record_configuration(
            ConfigEvent.USER_CREATED, actor=actor, name=user.username, after=describe_user(user)
        )
    return user


def change_user(
    user: User, *, actor: Actor, email: str, teams: Collection[Group], is_admin: bool, is_active: bool
) -> None:
    """The caller holds the configuration's lock, and sees to it that an admin remains."""
    before, old_teams = describe_user(user), set(user.groups.all())
    normalized = User.objects.normalize_email
    if normalized(email) != normalized(user.email):
        user.email = normalized(email)
        with _as_invalid():
            user.clean_fields(exclude={field.name for field in User._meta.fields} - {"email"})
    user.is_superuser, user.is_staff, user.is_active = is_admin, is_admin, is_active
    if describe_user(user) != before:
        user.save(update_fields=["email", "is_superuser", "is_staff", "is_active"])
    if set(teams) != old_teams:
        # Joining comes first, or a move between two teams that may both decide would end standing approvals.
        user.groups.add(*teams)
        user.groups.remove(*old_teams.difference(teams))
    if (after := describe_user(user)) != before:
        record_configuration(
            ConfigEvent.USER_CHANGED, actor=actor, name=user.username, before=before, after=after
        )
        end_outdated_links(user, before)


def end_outdated_links(user: User, before: dict[str, Json]) -> None:
    """Otherwise their password links would work again if the change were undone."""
    if (before["active"], before["email"]) != (user.is_active, user.email):
        password_links.end_all(user)


def require_same_password(user: User) -> None:
    """Under the configuration's lock, so that a request under way adds nothing that a new password ends."""
    if not User.objects.filter(pk=user.pk, password=user.password).exists():
        raise Conflict("Your password has just changed. Sign in again.")


def issue_key(
    owner: Agent | User,
    *,
    actor: Actor,
    label: str = "",
    expires_at: datetime | None = None,
    read_only: bool = False,
    token: str = "",
) -> tuple[Key, str]:
    """The key's row, and the key itself, which cannot be had again."""
    token = token or "hitl_" + secrets.token_urlsafe(32)
    key = Key(
        digest=Key.digest_of(token),
        prefix=token[:11],
        label=label,
        expires_at=expires_at,
        read_only=read_only,
    )
    setattr(key, "agent" if isinstance(owner, Agent) else "user", owner)
    with write_transaction():
        key.save()
        record_configuration(ConfigEvent.KEY_CREATED, actor=actor, name=key.prefix, after=describe_key(key))
    return key, token


def revoke_key(key: Key, *, actor: Actor) -> None:
    if key.revoked_at:
        return
    with write_transaction():
        key.revoked_at = clock.now()
        key.save(update_fields=["revoked_at"])
        record_configuration(ConfigEvent.KEY_REVOKED, actor=actor, name=key.prefix, before=describe_key(key))


def rotate_webhook_secret(agent: Agent, *, actor: Actor) -> None:
    with write_transaction():
        agent.previous_secret_seed, agent.secret_seed = agent.secret_seed, new_seed()
        agent.secret_rotated_at = clock.now()
        agent.save(update_fields=["previous_secret_seed", "secret_seed", "secret_rotated_at"])
        record_configuration(ConfigEvent.AGENT_SECRET_ROTATED, actor=actor, name=agent.name)


@contextmanager
def _as_invalid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        by_field = error.message_dict if hasattr(error, "error_dict") else {"password": error.messages}
        raise Invalid.of([Issue(field, " ".join(said)) for field, said in by_field.items()]) from None


def _check_name(field: str, name: str) -> None:
    if message := name_mistake(name):
        raise Invalid.at(field, message)
