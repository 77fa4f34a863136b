from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import password_validation, update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm, UsernameField
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals.config import new_password, passkeys, password_links, people
from approvals.db.transactions import write_transaction
from approvals.domain.policies import AUDITORS, DEFAULT_TEAM
from approvals.formats.exact_json import Json
from approvals.formats.text import counted
from approvals.models import Passkey
from approvals.security.deciders import Roster
from approvals.security.teams import team_names
from approvals.web.accounts import invitations
from approvals.web.admin import stranded_warnings
from approvals.web.admin.base import AdminLink, key_tools, url_of
from approvals.web.admin.configuration import ConfigurationAdmin
from approvals.web.admin.fields import SecretField
from approvals.web.admin.site import actor_of, site


class PersonForm(forms.ModelForm[User]):
    groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"),
        label="Teams",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=f"A person decides what is sent to their teams. {AUDITORS} read all history in this admin.",
    )

    class Meta:
        model = User
        fields = ["username", "first_name", "last_name", "email", "groups", "is_superuser", "is_active"]
        field_classes = {"username": UsernameField}
        labels = {"is_superuser": "Admin", "is_active": "Active"}
        help_texts = {
            "username": "The history knows a person by this name, so it cannot be changed later.",
            "is_superuser": "Sees and configures everything, but decides only for their own teams.",
            "is_active": "An inactive person cannot sign in, and their keys are refused.",
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        stays_admin = self.cleaned_data.get("is_superuser") and self.cleaned_data.get("is_active", True)
        others = people.active_admins().exclude(pk=self.instance.pk)
        if not stays_admin and not others.exists():
            raise ValidationError(people.LAST_ADMIN)
        self.instance.is_staff = bool(self.cleaned_data.get("is_superuser"))
        return self.cleaned_data


class NewPersonForm(PersonForm):
    first_password = SecretField(
        label="Password",
        required=False,
        strip=False,
        help_text="Leave it empty to invite them by link, so that they choose their own.",
    )

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if people.everyone().fitting(name):
            raise ValidationError("Someone has this name already.")
        return name

    def clean_first_password(self) -> None:
        if password := self.cleaned_data["first_password"]:
            password_validation.validate_password(password)
        self.instance.set_password(password or None)


class TeamFilter(admin.RelatedFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "team"


@admin.register(User, site=site)
class PersonAdmin(ConfigurationAdmin[User]):
    section = "Access"
    summary = "Reviewers, auditors and admins."
    noun = "user"
    fixed_fields = ["username"]
    readonly_fields = ["last_login", "passkey_names"]
    list_display = ["username", "full_name", "email", "teams", "is_admin", "is_active", "last_login"]
    list_filter = [("groups", TeamFilter), "is_active"]
    lookups = ["groups__id", "groups__isnull", "is_active"]
    search_fields = ["username", "first_name", "last_name", "email"]
    ordering = ["username"]
    row_pages = ["password", "invite", "passkeys"]

    @admin.display(description="Name")
    def full_name(self, user: User) -> str:
        return user.get_full_name()

    def teams(self, user: User) -> str:
        return ", ".join(team_names(user))

    @admin.display(description="Admin", boolean=True, ordering="is_superuser")
    def is_admin(self, user: User) -> bool:
        return user.is_superuser

    @admin.display(description="Passkeys")
    def passkey_names(self, user: User) -> str:
        return ", ".join(map(str, Passkey.objects.filter(user=user))) or "None"

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """A newcomer could take the name, and with it the history. A person is made inactive instead."""
        return False

    def get_fields(self, request: HttpRequest, obj: User | None = None) -> list[Any]:
        shared = ["username", "first_name", "last_name", "email", "groups", "is_superuser"]
        return [*shared, "is_active", "last_login", "passkey_names"] if obj else [*shared, "first_password"]

    def get_form(
        self, request: HttpRequest, obj: User | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        return super().get_form(request, obj, change, **kwargs, form=PersonForm if obj else NewPersonForm)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"groups": Group.objects.filter(name=DEFAULT_TEAM)}

    def describe(self, row: User) -> Json:
        return people.describe_user(row)

    def concerns(self, row: User, before: Json, roster: Roster) -> list[str]:
        return stranded_warnings.concerns(roster)

    def saved(self, request: HttpRequest, row: User, before: Json) -> None:
        super().saved(request, row, before)
        if before:
            people.end_outdated_links(row, before)

    def tools(self, request: HttpRequest, row: User) -> list[AdminLink]:
        entry = [
            AdminLink("Invite by link", url_of(row, "invite")),
            AdminLink("Set password", url_of(row, "password")),
        ]
        reset = [AdminLink("Reset passkeys", url_of(row, "passkeys"))]
        return [
            *(entry if row.is_active else []),
            *(reset if Passkey.objects.filter(user=row).exists() else []),
            *key_tools(user=row.pk, is_active=row.is_active),
            *super().tools(request, row),
        ]

    def response_add(
        self, request: HttpRequest, obj: User, post_url_continue: str | None = None
    ) -> HttpResponse:
        response = super().response_add(request, obj, post_url_continue)
        needs_invitation = "_addanother" not in request.POST and not obj.has_usable_password()
        return redirect(url_of(obj, "invite")) if needs_invitation else response

    def password_view(self, request: HttpRequest, row: User) -> HttpResponse:
        form = SetPasswordForm(row, request.POST or None)
        if not form.is_valid():
            explanation = (
                "This signs them out elsewhere, and removes their devices and their Slack link. "
                "Keys go on working."
            )
            return self.confirm(
                request,
                row,
                title="Set a password",
                explanation=explanation,
                button="Set password",
                form=form,
            )
        form.save(commit=False)  # hashing is slow, so it is done before the transaction
        with write_transaction():
            self.record(request, row, "password_set")
            row.save(update_fields=["password"])
            password_links.end_all(row)
            new_password.end_devices_and_link(row, actor=actor_of(request))
        update_session_auth_hash(request, row)
        messages.success(request, f"The password of {row} was set.")
        return redirect(url_of(row))

    def passkeys_view(self, request: HttpRequest, row: User) -> HttpResponse:
        if why_not := passkeys.why_not_resettable(row, actor_of(request)):
            messages.error(request, why_not)
        elif request.method == "POST":
            removed = passkeys.reset(row, actor=actor_of(request))
            messages.success(request, f"Removed {counted(removed, 'passkey')} of {row}, who is signed out.")
        else:
            explanation = (
                "This removes all their passkeys, and what they approved with one stops counting on actions "
                "that are still pending. It signs them out everywhere, and removes their devices. Whoever "
                "next signs in as them can add a new one, so make sure that it is they who asked. If a lost "
                "device may hold their password, set another first."
            )
            return self.confirm(
                request, row, title="Reset passkeys", explanation=explanation, button="Reset", danger=True
            )
        return redirect(url_of(row))

    def invite_view(self, request: HttpRequest, row: User) -> HttpResponse:
        if not row.is_active:
            messages.error(request, f"{row} is not active, so a link would not let them in.")
            return redirect(url_of(row))
        if request.method != "POST":
            explanation = (
                "Whoever opens the link chooses this person's password. It works once, for three days. "
                "Any earlier link of theirs stops working."
            )
            return self.confirm(
                request, row, title="Invite by link", explanation=explanation, button="Make a link"
            )
        link = invitations.invite(row, actor=actor_of(request))
        advice = f"Give this link to {row}, and to nobody else."
        return self.reveal(request, row, title="Invitation", secret=link, advice=advice)
