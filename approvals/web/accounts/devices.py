"""Adding, testing and removing one's devices, and knowing which of them a browser is."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import get_text_list
from django.views.decorators.http import require_POST

from approvals.config import devices, push_key
from approvals.config.devices import Removal
from approvals.delivery.transports.push.transport import send_test
from approvals.domain.actors import Actor
from approvals.domain.subscriptions import Subscription
from approvals.errors import Conflict, Invalid, NotFound
from approvals.models import Device
from approvals.security import access
from approvals.web import responses

# It outlasts sessions, so that whoever signs in next ends the device even if its owner never signed out.
COOKIE = "hitl_device"
_COOKIE_AGE = timedelta(days=400)  # the longest that browsers allow


class DeviceForm(forms.Form):
    """The page's script adds the subscription. That is no field, so that it is never sent back."""

    name = forms.CharField(label="Name this device", max_length=Device.NAME_CHARACTERS)


def posted_by_person(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Passes the view its user. Signing in leads back to the page, since these addresses show nothing."""

    @require_POST
    @wraps(view)
    def checked(request: HttpRequest, **arguments: int) -> HttpResponse:
        if not isinstance(request.user, User):
            return redirect_to_login(reverse("notification_settings"))
        return view(request, request.user, **arguments)

    return checked


def add(request: HttpRequest, user: User, form: DeviceForm) -> HttpResponse | None:
    """None if it is refused, and then the form says why."""
    if not form.is_valid():
        return None
    try:
        device = devices.add(
            user,
            Subscription.read({name: request.POST.get(name) for name in Subscription.model_fields}),
            actor=access.person(user),
            name=form.cleaned_data["name"],
            server_key=request.POST.get("server_key", ""),
            replacing=digest_of_browser(request),
        )
    except (Invalid, Conflict) as refusal:
        form.add_error(None, f"This device was not added. {refusal.message}")
        return None
    messages.success(request, f"Notifications are on for {device.name}.")
    response = redirect("notification_settings")
    path, secure = settings.SESSION_COOKIE_PATH, settings.SESSION_COOKIE_SECURE
    response.set_cookie(
        COOKIE, device.digest, _COOKIE_AGE, path=path, secure=secure, httponly=True, samesite="Lax"
    )
    return response


@posted_by_person
def server_key(request: HttpRequest, user: User) -> HttpResponse:
    """What a browser subscribes with. A POST, since the first request makes it."""
    return responses.json({"key": push_key.ensure(actor=access.person(user)).public})


@posted_by_person
def test(request: HttpRequest, user: User, device_id: int) -> HttpResponse:
    device = _own(user, device_id)
    send_test(device)
    said = f"A test is on its way to {device.name}. If it does not come, reload this page to see why."
    messages.success(request, said)
    return redirect("notification_settings")


@posted_by_person
def remove(request: HttpRequest, user: User, device_id: int) -> HttpResponse:
    device = _own(user, device_id)
    devices.remove(Device.objects.filter(id=device.id), Removal.ASKED, actor=access.person(user))
    messages.success(request, f"{device.name} was removed.")
    return redirect("notification_settings")


def digest_of_browser(request: HttpRequest) -> str:
    digest = request.COOKIES.get(COOKIE, "")
    return digest if digest.isalnum() else ""


def signed_in(request: HttpRequest, user: User) -> None:
    if (anothers := _of_browser(request).exclude(user=user)).exists():
        devices.remove(anothers, Removal.ANOTHER_SIGNED_IN, actor=access.person(user))
    # Losing the secret key ends every session too, so this reaches everyone.
    if names := [device.name for device in devices.stopped(user)]:
        said = f"Notifications to {get_text_list([*names], 'and')} have stopped."
        advice = "Turn them on again there, under Notification settings."
        messages.warning(request, f"{said} {advice}", fail_silently=True)


def signed_out(request: HttpRequest, *, actor: Actor) -> None:
    if (here := _of_browser(request)).exists():
        devices.remove(here, Removal.SIGNED_OUT, actor=actor)


def _of_browser(request: HttpRequest) -> QuerySet[Device]:
    digest = digest_of_browser(request)
    return Device.objects.filter(digest=digest) if digest else Device.objects.none()


def _own(user: User, device_id: int) -> Device:
    if not (device := Device.objects.filter(id=device_id, user=user).first()):
        raise NotFound("You have no such device. It may have been removed.")
    return device
