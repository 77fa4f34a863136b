from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from approvals import clock
from approvals.config import people
from approvals.formats.exact_json import Json
from approvals.models import Agent, Key
from approvals.web.admin.base import AdminLink, badge, url_of
from approvals.web.admin.configuration import ConfigurationAdmin
from approvals.web.admin.fields import moment_field
from approvals.web.admin.site import actor_of, site


class KeyForm(forms.ModelForm[Key]):
    expires_at = moment_field("Expires at", advice="Leave empty for a key that does not expire.")

    class Meta:
        model = Key
        fields = ["label", "expires_at"]
        help_texts = {"label": "Where it is used."}

    def clean_expires_at(self) -> datetime | None:
        moment: datetime | None = self.cleaned_data["expires_at"]
        zone = timezone.get_current_timezone_name()
        if moment and self.data.get("zone", zone) != zone:
            raise ValidationError(f"Your time zone has changed to {zone}. Check this time, and save again.")
        if "expires_at" not in self.changed_data:
            return self.instance.expires_at  # the field drops fractions of a second
        if moment and moment <= clock.now():
            raise ValidationError("That time has passed. To end a key now, revoke it.")
        return moment


def _newest_key() -> int:
    return Key.objects.aggregate(id=Max("id"))["id"] or 0


class NewKeyForm(KeyForm):
    agent = forms.ModelChoiceField(
        Agent.objects.filter(is_active=True),
        required=False,
        help_text="An agent's key asks, and can never decide.",
    )
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        required=False,
        label="Or person",
        help_text="A person's key decides in their name.",
    )
    read_only = forms.BooleanField(
        required=False,
        label="Read-only",
        help_text="For a person's key. It reads what they may read, and can change nothing.",
    )
    newest_key = forms.IntegerField(widget=forms.HiddenInput, initial=_newest_key)  # when the form was opened

    def clean(self) -> dict[str, Any]:
        """The response to this form is the key, not a redirect, so a reload sends the form again."""
        super().clean()
        if self.errors:
            return self.cleaned_data
        asked = {name: self.cleaned_data[name] for name in ("agent", "user", "read_only", "label")}
        if issued := Key.objects.filter(id__gt=self.cleaned_data["newest_key"], **asked).first():
            raise ValidationError(
                f"This form has already issued the key {issued}, which cannot be shown again. "
                "If you did not copy it, revoke it. For one more key, give another label."
            )
        return self.cleaned_data


@admin.register(Key, site=site)
class KeyAdmin(ConfigurationAdmin[Key]):
    section = "Access"
    summary = "API keys of agents and people. Each is shown once."
    noun = "key"
    readonly_fields = ["owner", "access", "state", "created_at", "last_used_at"]
    list_display = ["__str__", "owner", "access", "label", "state", "last_used_at", "expires_at"]
    list_select_related = ["user", "agent"]
    lookups = ["agent", "user"]
    search_fields = ["prefix", "label", "agent__name", "user__username"]
    ordering = ["-id"]
    row_pages = ["revoke"]

    def owner(self, key: Key) -> str:
        return f"{key.user.username} (person)" if key.user else f"{key.agent_id} (agent)"

    def access(self, key: Key) -> str:
        return "Read-only" if key.read_only else "Full"

    def state(self, key: Key) -> str:
        if key.state == "owner_inactive":
            return badge("Refused", "bad", "while its owner is inactive")
        return badge(key.state.capitalize(), "good" if key.state == "valid" else "bad")

    def has_change_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return super().has_change_permission(request) and not (obj and obj.revoked_at)

    def has_delete_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Key | None = None) -> list[Any]:
        if obj:
            return ["owner", "access", "state", "label", "expires_at", "created_at", "last_used_at"]
        return ["agent", "user", "read_only", "label", "expires_at", "newest_key"]

    def get_form(
        self, request: HttpRequest, obj: Key | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        return super().get_form(request, obj, change, **kwargs, form=KeyForm if obj else NewKeyForm)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        # Whichever button was pressed, the next page would have to be the key.
        only_save = {"show_save_and_continue": False, "show_save_and_add_another": False}
        return super().add_view(request, form_url, only_save)

    def name_of(self, row: Key) -> str:
        return row.prefix

    def describe(self, row: Key) -> Json:
        return people.describe_key(row)

    def tools(self, request: HttpRequest, row: Key) -> list[AdminLink]:
        revoke = [] if row.revoked_at else [AdminLink("Revoke", url_of(row, "revoke"))]
        return [*revoke, *super().tools(request, row)]

    def save_model(self, request: HttpRequest, obj: Key, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=["label", "expires_at"])

    def saved(self, request: HttpRequest, row: Key, before: Json) -> None:
        if row.pk:
            super().saved(request, row, before)

    def response_add(
        self, request: HttpRequest, obj: Key, post_url_continue: str | None = None
    ) -> HttpResponse:
        """`obj` is only what was asked for. The key is made here, so that only this response has it."""
        owner = obj.agent or obj.user
        assert owner
        key, token = people.issue_key(
            owner,
            actor=actor_of(request),
            label=obj.label,
            expires_at=obj.expires_at,
            read_only=obj.read_only,
        )
        advice = f"Copy this key for {owner} now. Only its digest is kept, so it cannot be shown again."
        return self.reveal(request, key, title="New key", secret=token, advice=advice)

    def revoke_view(self, request: HttpRequest, row: Key) -> HttpResponse:
        if row.revoked_at:
            messages.warning(request, f"Nothing was changed: the key {row} had been revoked already.")
            return redirect(url_of(row))
        if request.method != "POST":
            explanation = f"This key of {self.owner(row)} will stop working at once, and for good."
            return self.confirm(
                request, row, title="Revoke a key", explanation=explanation, button="Revoke", danger=True
            )
        people.revoke_key(row, actor=actor_of(request))
        messages.success(request, f"The key {row} was revoked.")
        return redirect("admin:approvals_key_changelist")
