"""The page where people choose which emails they get."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals.audit.append import record_configuration
from approvals.db.transactions import write_transaction
from approvals.delivery.forms import other_reasons, reasons_field
from approvals.domain.events import ConfigEvent
from approvals.models import Preference
from approvals.security import access


class PreferenceForm(forms.Form):
    wanted = reasons_field("Email me about")


@login_required
def choose(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    preference = Preference.objects.filter(user=user).first() or Preference(user=user)
    before = {"wanted": other_reasons(preference.muted)}
    form = PreferenceForm(request.POST if request.method == "POST" else None, initial=before)
    if not form.is_valid():
        context = {"form": form, "mail_is_set_up": settings.HITL_EMAIL_ENABLED}
        return render(request, "accounts/notifications.html", context)
    if form.has_changed():
        muted = other_reasons(form.cleaned_data["wanted"])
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
