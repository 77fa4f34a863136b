"""Turns what a single sign-on provider says of someone into their account and teams."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import people
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.errors import Forbidden
from approvals.models.identities import Identity
from approvals.security.teams import team_names
from approvals.web.accounts import sign_ins

Claims = Mapping[str, Any]

CHANNEL = "sso"
_PROVIDER = Actor("system", "single sign-on", CHANNEL)
_EVERYONE = "*"


def admit(issuer: str, subject: str, *, claims: Claims) -> User:
    """Creates or updates their account. Teams and rights are removed even if the sign-in is refused."""
    groups = _groups(claims)
    teams = [team for group, team in settings.HITL_OIDC_TEAMS if group == _EVERYONE or group in groups]
    is_admin = settings.HITL_OIDC_ADMIN_GROUP in groups if settings.HITL_OIDC_ADMIN_GROUP else None
    with write_transaction():
        lock_configuration()
        user = User.objects.filter(identity__issuer=issuer, identity__subject=subject).first()
        if user:
            _update(user, claims, teams, is_admin)
        elif teams or is_admin:
            name, email = _unused_username(claims), _email(claims)
            user = people.add_user(name, actor=_PROVIDER, teams=teams, email=email, is_admin=bool(is_admin))
            Identity.objects.create(user=user, issuer=issuer, subject=subject)
    if user and user.is_active and (user.is_superuser or team_names(user)):
        return user
    sign_ins.record_failure(user, channel=CHANNEL)
    if user and not user.is_active:
        raise Forbidden("Your account here has been deactivated.")
    raise Forbidden("None of your groups gives access here. Ask an admin.")


def _update(user: User, claims: Claims, teams: list[str], is_admin: bool | None) -> None:
    before = people.describe_user(user)
    # Teams that the mapping does not mention are managed in the admin.
    mapped = {team.casefold() for _, team in settings.HITL_OIDC_TEAMS}
    kept = [team for team in user.groups.all() if team.name.casefold() not in mapped]
    user.groups.set([*kept, *(people.ensure_team(team, actor=_PROVIDER) for team in teams)])
    user.email = _email(claims) or user.email
    if is_admin is not None:
        user.is_superuser = user.is_staff = is_admin
    if (after := people.describe_user(user)) != before:
        user.save(update_fields=["email", "is_superuser", "is_staff"])
        record_configuration(
            ConfigEvent.USER_CHANGED, actor=_PROVIDER, name=user.username, before=before, after=after
        )


def _groups(claims: Claims) -> list[Any]:
    groups = claims.get(settings.HITL_OIDC_GROUPS_CLAIM)
    return groups if isinstance(groups, list) else [groups]


def _email(claims: Claims) -> str:
    email = claims.get("email")
    if isinstance(email, str) and len(email) <= 254 and claims.get("email_verified") not in (False, "false"):
        with suppress(ValidationError):
            validate_email(email)
            return email
    return ""


def _unused_username(claims: Claims) -> str:
    """A name that is taken is someone else's, however alike they look."""
    wanted = str(claims.get("preferred_username") or claims.get("email") or "user")
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted))[:140]
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
