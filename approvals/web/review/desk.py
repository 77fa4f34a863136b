"""The desk, which is the reviewer's page: the queue on one side, and whatever is open on the other."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals import clock, limits
from approvals.domain.actors import Actor
from approvals.reads import queries
from approvals.security import access, passkeys
from approvals.web.review import queue_cache
from approvals.web.review.queue import Listing, Selection
from approvals.web.review.updates import Drawings, Shown

P = ParamSpec("P")


def signed_in(
    view: Callable[Concatenate[HttpRequest, Actor, P], HttpResponse],
) -> Callable[Concatenate[HttpRequest, P], HttpResponse]:
    """Requires a sign-in, and passes the person to the view as `actor`."""

    @wraps(view)
    def checked(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        if not isinstance(request.user, User):
            return redirect_to_login(request.get_full_path() if request.method != "POST" else "")
        return view(request, access.person(request.user), *args, **kwargs)

    return checked


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


def show(request: HttpRequest, actor: Actor, pane: str, **context: Any) -> HttpResponse:
    """The pane alone for htmx, and otherwise the whole desk around it."""
    context["actor"] = actor
    if is_htmx(request):
        return render(request, pane, context)
    context.setdefault("listing", Listing(actor, Selection.read(request.GET)))
    context |= {"desk": True, "pane": pane, "now": clock.now(), "bulk_limit": limits.BULK_DECISIONS}
    return render(request, "review/desk.html", context | {"passkey_advice": _passkey_advice(actor)})


def _passkey_advice(actor: Actor) -> dict[str, object] | None:
    """For someone who could be asked for a passkey, and could not give one."""
    asked = passkeys.teams_asked(queries.published_rules())
    if asked & actor.teams and (why_not := passkeys.why_unable(actor.user_id)):
        return {"text": why_not, "can_add": not passkeys.why_unavailable()}
    return None


@require_safe
@signed_in
def queue(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = Listing(actor, Selection.read(request.GET))
    return show(request, actor, "review/panes/nothing.html", listing=listing)


@require_safe
@signed_in
def rows(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The queue's rows. `shown` names those that the browser has, so that only changed ones are rendered."""
    asked_at = request.META.get("asgi.scope", {}).get("arrived_at") or time.monotonic()
    listing = queue_cache.listing(actor, Selection.read(request.GET), asked_at=asked_at)
    return HttpResponse(Drawings().update(listing, Shown.read(request.GET)))
