"""Turns what a single sign-on provider says of someone into their account and teams."""

import logging
from itertools import chain, count
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User

from approvals.audit.append import lock_configuration
from approvals.config import people
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.errors import Forbidden
from approvals.models.identities import Identity
from approvals.security.teams import team_names
from approvals.web.accounts import sign_ins
from approvals.web.accounts.claims import Claims, GroupsUnknown

logger = logging.getLogger(__name__)

CHANNEL = "sso"
_PROVIDER = Actor("system", "single sign-on", CHANNEL)
_EVERYONE = "*"
_MOST_LOGGED = 200  # names in a list, and characters in a name


class Admission(NamedTuple):
    user: User
    lost: list[str]  # what this sign-in took away, in words


def admit(issuer: str, subject: str, *, claims: Claims) -> Admission:
    """Creates or updates their account.

    Teams and rights are removed even if the sign-in is refused, unless their groups are unknown.
    """
    accounts = User.objects.filter(identity__issuer=issuer, identity__subject=subject)
    try:
        groups = claims.groups(settings.HITL_OIDC_GROUPS_CLAIM) if _named_groups() else []
    except GroupsUnknown as unknown:
        user = accounts.first()
        name = user.username if user else claims.username
        logger.warning("Single sign-on refused %s: %s %s", name, unknown.cause, unknown.remedy)
        sign_ins.record_failure(user, channel=CHANNEL)
        raise Forbidden(f"{unknown.cause} Nothing was changed here. Ask an admin.") from None

    teams = [team for group, team in settings.HITL_OIDC_TEAMS if group == _EVERYONE or group in groups]
    is_admin = settings.HITL_OIDC_ADMIN_GROUP in groups if settings.HITL_OIDC_ADMIN_GROUP else None
    lost = []
    with write_transaction():
        lock_configuration()
        if user := accounts.first():
            lost = _update(user, claims.email, teams, is_admin)
        elif teams or is_admin:
            name, email = _unused_username(claims.username), claims.email
            user = people.add_user(name, actor=_PROVIDER, teams=teams, email=email, is_admin=bool(is_admin))
            Identity.objects.create(user=user, issuer=issuer, subject=subject)
    if _named_groups() and (lost or _named_groups().isdisjoint(groups)):
        _log_groups(user.username if user else claims.username, claims, groups, lost)
    if user and user.is_active and (user.is_superuser or team_names(user)):
        return Admission(user, lost)
    sign_ins.record_failure(user, channel=CHANNEL)
    if user and not user.is_active:
        raise Forbidden("Your account here has been deactivated.")
    if not groups:
        raise Forbidden("The provider named no groups for you, and access here needs one. Ask an admin.")
    raise Forbidden("None of your groups gives access here. Ask an admin.")


def signs_on(user: User) -> bool:
    """Whether this person comes in through the provider."""
    return bool(settings.HITL_OIDC_ISSUER) and Identity.objects.filter(user=user).exists()


def _named_groups() -> set[str]:
    mapped = {group for group, _ in settings.HITL_OIDC_TEAMS} - {_EVERYONE}
    return mapped | ({settings.HITL_OIDC_ADMIN_GROUP} - {""})


def _update(user: User, email: str, teams: list[str], is_admin: bool | None) -> list[str]:
    """Returns what they lost."""
    old_teams, was_admin = team_names(user), user.is_superuser
    # Teams that the mapping does not mention are managed in the admin.
    mapped = {team.casefold() for _, team in settings.HITL_OIDC_TEAMS}
    kept = [team for team in user.groups.all() if team.name.casefold() not in mapped]
    people.change_user(
        user,
        actor=_PROVIDER,
        email=email or user.email,
        teams=[*kept, *(people.ensure_team(team, actor=_PROVIDER) for team in teams)],
        is_admin=was_admin if is_admin is None else is_admin,
        is_active=user.is_active,
    )
    lost = ["admin rights"] if was_admin and not user.is_superuser else []
    return lost + [f"the team {team}" for team in sorted(set(old_teams) - set(team_names(user)))]


def _log_groups(name: str, claims: Claims, groups: list[str], lost: list[str]) -> None:
    claim = settings.HITL_OIDC_GROUPS_CLAIM
    if claims.get(claim) is None:
        received = f"There was no claim {claim!r} (HITL_OIDC_GROUPS_CLAIM), only {_listed(claims.names)}"
    else:
        received = f"The claim {claim!r} gave {_listed(groups)}"
    logger.warning(
        "Single sign-on: %s %s. %s. HITL_OIDC_TEAMS and HITL_OIDC_ADMIN_GROUP name %s.",
        name,
        f"lost {', '.join(lost)}" if lost else "matched no group",
        received,
        _listed(sorted(_named_groups())),
    )


def _listed(names: list[str]) -> str:
    shown = [name[:_MOST_LOGGED] for name in names[:_MOST_LOGGED]]
    return f"{shown} and {len(names) - len(shown)} more" if len(names) > len(shown) else str(shown)


def _unused_username(stem: str) -> str:
    """A name that is taken is someone else's, however alike they look."""
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
