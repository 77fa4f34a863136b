"""The page where people choose what they are told about, and on which devices."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from approvals.audit.append import record_configuration
from approvals.config.devices import stopped
from approvals.db.transactions import write_transaction
from approvals.delivery.forms import reasons_field
from approvals.delivery.transports.people import FOR_ADMINS
from approvals.domain.events import ConfigEvent
from approvals.models import Device, Notice, Preference
from approvals.models.deliveries import other_reasons
from approvals.security import access
from approvals.web.accounts import devices


class PreferenceForm(forms.Form):
    def __init__(self, data: QueryDict | None, *, user: User, muted: list[str]) -> None:
        offered = [one for one in Notice.Reason if user.is_superuser or one not in FOR_ADMINS]
        super().__init__(data, initial={"wanted": [one.value for one in offered if one not in muted]})
        self.fields["wanted"] = reasons_field("Tell me about", offered)
        # What is not offered stays as it is, for the day that they become an admin.
        self._unasked = [one for one in other_reasons(muted) if one not in offered]

    @property
    def muted(self) -> list[str]:
        return other_reasons([*self.cleaned_data["wanted"], *self._unasked])


@login_required
def choose(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    muted = _muted(user)
    before = {"wanted": other_reasons(muted)}
    form = PreferenceForm(request.POST if request.method == "POST" else None, user=user, muted=muted)
    if not form.is_valid():
        return _page(request, user, form, devices.DeviceForm())
    if form.has_changed():
        muted = form.muted
        with write_transaction():
            record_configuration(
                ConfigEvent.USER_NOTIFICATIONS_CHANGED,
                actor=access.person(user),
                name=user.username,
                before=before,
                after={"wanted": other_reasons(muted)},
            )
            Preference.objects.update_or_create(user=user, defaults={"muted": muted})
        messages.success(request, "Saved.")
    else:
        messages.info(request, "Nothing was changed.")
    return redirect("notification_settings")


@devices.posted_by_person
def add_device(request: HttpRequest, user: User) -> HttpResponse:
    form = devices.DeviceForm(request.POST)
    added = devices.add(request, user, form)
    return added or _page(request, user, PreferenceForm(None, user=user, muted=_muted(user)), form)


def _muted(user: User) -> list[str]:
    return Preference.objects.filter(user=user).values_list("muted", flat=True).first() or []


def _page(request: HttpRequest, user: User, form: PreferenceForm, adding: devices.DeviceForm) -> HttpResponse:
    theirs = Device.objects.filter(user=user)
    context = {
        "form": form,
        "adding": adding,
        "devices": theirs,
        "stopped": stopped(user),
        "this_device": theirs.filter(digest=devices.digest_of_browser(request)).first(),
        "mail_is_set_up": settings.HITL_EMAIL_ENABLED,
        "is_https": settings.HITL_BASE_URL.startswith("https:"),
    }
    return render(request, "accounts/notifications.html", context)
