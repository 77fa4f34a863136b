"""Adding people, teams, agents and keys, each with its audit event."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from approvals import clock
from approvals.audit.append import record_configuration
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.fields import name_mistake
from approvals.domain.policies import AUDITORS, DEFAULT_TEAM
from approvals.errors import Invalid, Issue
from approvals.formats.exact_json import Json
from approvals.models import Agent, Audience, Key
from approvals.models.people import new_seed
from approvals.security.teams import team_names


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


def describe_key(key: Key) -> dict[str, Json]:
    owner = {"user": key.user.username} if key.user else {"agent": key.agent_id}
    return {**owner, "label": key.label, "expires_at": key.expires_at and key.expires_at.isoformat()}


def ensure_team(name: str, *, actor: Actor) -> Group:
    _check_name("team", name)
    with write_transaction():
        # Another letter case means the same team: a twin would be empty, and its actions unseen.
        teams = Group.objects.all()
        if team := teams.filter(name=name).first() or teams.filter(name__iexact=name).first():
            return team
        record_configuration(ConfigEvent.TEAM_CREATED, actor=actor, name=name)
        return Group.objects.create(name=name)


def ensure_agent(name: str, *, actor: Actor) -> Agent:
    _check_name("agent", name)
    with write_transaction():
        agent, created = Agent.objects.get_or_create(name=name)
        if created:
            record_configuration(ConfigEvent.AGENT_CREATED, actor=actor, name=name)
    return agent


def add_user(
    name: str,
    *,
    actor: Actor,
    teams: Iterable[str] = (DEFAULT_TEAM,),
    email: str = "",
    password: str | None = None,
    is_admin: bool = False,
) -> User:
    """With no password, the person cannot sign in with one until they have set it."""
    user = User(username=name, email=email, is_staff=is_admin, is_superuser=is_admin)
    user.set_password(password)
    with write_transaction():
        try:
            user.full_clean()
            if password is not None:
                validate_password(password, user)
        except ValidationError as error:
            by_field = error.message_dict if hasattr(error, "error_dict") else {"password": error.messages}
            raise Invalid.of([Issue(field, " ".join(said)) for field, said in by_field.items()]) from None
        user.save()
        user.groups.set([ensure_team(team, actor=actor) for team in teams])
        record_configuration(
            ConfigEvent.USER_CREATED, actor=actor, name=user.username, after=describe_user(user)
        )
    return user


def issue_key(
    owner: Agent | User, *, actor: Actor, label: str = "", expires_at: datetime | None = None, token: str = ""
) -> tuple[Key, str]:
    """The key's row, and the key itself, which cannot be had again."""
    token = token or "hitl_" + secrets.token_urlsafe(32)
    key = Key(digest=Key.digest_of(token), prefix=token[:11], label=label, expires_at=expires_at)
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


def _check_name(field: str, name: str) -> None:
    if message := name_mistake(name):
        raise Invalid.at(field, message)
