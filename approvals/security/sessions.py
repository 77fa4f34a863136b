"""Who is signed in on a connection that outlasts its request, and signing someone out everywhere."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from django.http import HttpRequest

from approvals.domain.actors import Actor
from approvals.security import access


@dataclass(frozen=True)
class SignIn:
    """A person's rights at one moment, and what they rest on."""

    actor: Actor
    session_key: str = field(repr=False)
    password_hash: str = field(repr=False)  # a new password ends the session, but leaves its row


def signed_in(session_key: str) -> SignIn | None:
    """Who is signed in under this key at this moment."""
    request = HttpRequest()
    request.session = SessionStore(session_key)
    user = auth.get_user(request)
    if isinstance(user, User) and user.is_active and _unexpired([session_key]):
        return SignIn(access.person(user), session_key, user.password)
    return None


def unchanged(sign_ins: Collection[SignIn]) -> set[SignIn]:
    """Those that still stand, with the very same rights. Two queries, however many there are."""
    sessions = _unexpired([one.session_key for one in sign_ins])
    users = User.objects.filter(id__in={one.actor.user_id for one in sign_ins}, is_active=True)
    accounts: dict[int | None, list[object]] = {}
    teams: dict[int | None, set[str | None]] = defaultdict(set)
    for user_id, team, *account in users.values_list(
        "id", "groups__name", "username", "is_superuser", "password"
    ):
        accounts[user_id] = account
        teams[user_id].add(team)
    return {
        one
        for one in sign_ins
        if one.session_key in sessions
        and accounts.get(one.actor.user_id) == [one.actor.name, one.actor.is_admin, one.password_hash]
        and teams[one.actor.user_id] - {None} == one.actor.teams
    }


def end_all(user: User) -> int:
    """Returns how many there were. A session's row names its person only inside its data."""
    unexpired = Session.objects.filter(expire_date__gt=Now())
    theirs = [one.pk for one in unexpired if one.get_decoded().get(auth.SESSION_KEY) == str(user.pk)]
    return Session.objects.filter(pk__in=theirs).delete()[0]


def _unexpired(session_keys: Collection[str]) -> set[str]:
    sessions = Session.objects.filter(session_key__in=session_keys, expire_date__gt=Now())
    return set(sessions.values_list("session_key", flat=True))
