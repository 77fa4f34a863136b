"""Signing in and out, and the record of it.

These are signals because Django's views, the admin and single sign-on each sign people in on their own.
"""

from dataclasses import replace
from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.http import HttpRequest

from approvals import clock
from approvals.audit.append import record_configuration
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.realtime import wakeups
from approvals.realtime.revocations import user_topic
from approvals.security import access
from approvals.web.accounts import devices

STRANGER = Actor("system", "not signed in", "web")
FRESH_FOR_S = 600
_CHANNEL = "hitl.channel"
_PROVED_AT = "hitl.proved_at"


def connect() -> None:
    user_logged_in.connect(_signed_in)
    user_logged_out.connect(_signed_out)
    user_login_failed.connect(_failed)


def sign_in(request: HttpRequest, user: User, *, channel: str = "web") -> None:
    """For someone who has proved who they are without a password."""
    use_channel(request, channel)
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def use_channel(request: HttpRequest, channel: str) -> None:
    """The route under which this request's sign-in, or its failure, is recorded."""
    request.META[_CHANNEL] = channel


def is_fresh(request: HttpRequest) -> bool:
    """Whether they gave a password, or signed in at their provider, a moment ago."""
    return bool(clock.now().timestamp() < request.session.get(_PROVED_AT, 0) + FRESH_FOR_S)


def date_from(request: HttpRequest, proved_at: float) -> None:
    """For a sign-in that rests on an earlier proof, or with 0, on none that counts as fresh."""
    request.session[_PROVED_AT] = min(proved_at, clock.now().timestamp())


def record(event_type: ConfigEvent, user: User, *, channel: str = "web") -> None:
    """Something that a person did to their own account."""
    record_configuration(
        event_type, actor=Actor("reviewer", user.username, channel, user.pk), name=user.username
    )


def record_failure(user: User | None, *, channel: str = "web") -> None:
    # An unknown name is not kept: it may well be a password, typed into the wrong field.
    name = user.username if user else "(unknown)"
    record_configuration(ConfigEvent.USER_SIGN_IN_FAILED, actor=replace(STRANGER, channel=channel), name=name)


def _signed_in(request: HttpRequest, user: User, **kwargs: Any) -> None:
    record(ConfigEvent.USER_SIGNED_IN, user, channel=request.META.get(_CHANNEL, "web"))
    devices.signed_in(request, user)
    # Django keeps the key of someone who signs in again, and a stolen copy of it would become fresh too.
    request.session.cycle_key()
    date_from(request, clock.now().timestamp())
    request.session.clear_expired()  # nothing else would


def _signed_out(request: HttpRequest, user: User | None, **kwargs: Any) -> None:
    # Also when the session had already expired: they still mean to leave this browser.
    devices.signed_out(request, actor=access.person(user) if user else STRANGER)
    if user is None:
        return
    # Django ends the session only after this signal, and a socket woken now must find it gone.
    request.session.flush()
    wakeups.publish([wakeups.Hint(user_topic(user.pk))])
    record(ConfigEvent.USER_SIGNED_OUT, user)


def _failed(credentials: dict[str, Any], request: HttpRequest | None = None, **kwargs: Any) -> None:
    # Once locked out, a client cannot add more events.
    if not getattr(request, "axes_locked_out", False):
        channel = request.META.get(_CHANNEL, "web") if request else "web"
        record_failure(User.objects.filter(username=credentials.get("username")).first(), channel=channel)
