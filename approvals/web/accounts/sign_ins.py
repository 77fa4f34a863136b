"""Signing in and out, and the record of it.

These are signals because Django's views, the admin and single sign-on each sign people in on their own.
"""

from dataclasses import replace
from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.http import HttpRequest

from approvals.audit.append import record_configuration
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.realtime import wakeups
from approvals.realtime.revocations import user_topic
from approvals.security import access
from approvals.web.accounts import devices

STRANGER = Actor("system", "not signed in", "web")
_CHANNEL = "hitl.channel"


def connect() -> None:
    user_logged_in.connect(_signed_in)
    user_logged_out.connect(_signed_out)
    user_login_failed.connect(_failed)


def sign_in(request: HttpRequest, user: User, *, channel: str = "web") -> None:
    """For someone who has proved who they are without a password."""
    request.META[_CHANNEL] = channel
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")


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
        record_failure(User.objects.filter(username=credentials.get("username")).first())
