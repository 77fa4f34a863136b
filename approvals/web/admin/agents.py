from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from approvals.audit.append import lock_configuration
from approvals.config import people
from approvals.db.transactions import write_transaction
from approvals.formats.exact_json import Json
from approvals.models import Agent
from approvals.web.admin.base import AdminLink, key_tools, url_of
from approvals.web.admin.configuration import ConfigurationAdmin
from approvals.web.admin.site import actor_of, site


class RotationForm(forms.Form):
    last_rotated = forms.CharField(widget=forms.HiddenInput)


@admin.register(Agent, site=site)
class AgentAdmin(ConfigurationAdmin[Agent]):
    section = "Access"
    summary = "The programs that ask for approval."
    noun = "agent"
    fields = ["name", "description", "is_active"]
    fixed_fields = ["name"]
    list_display_links = None
    list_display = ["linked_name", "description", "is_active", "created_at"]
    list_filter = ["is_active"]
    lookups = ["is_active"]
    search_fields = ["name", "description"]
    row_pages = ["secret", "rotate"]

    @admin.display(description="name", ordering="name")
    def linked_name(self, row: Agent) -> str:
        return format_html('<a href="{}">{}</a>', url_of(row), row.name)

    def has_delete_permission(self, request: HttpRequest, obj: Agent | None = None) -> bool:
        """Its actions and the record name it for ever, so it is made inactive instead."""
        return False

    def describe(self, row: Agent) -> Json:
        return {"description": row.description, "active": row.is_active}

    def tools(self, request: HttpRequest, row: Agent) -> list[AdminLink]:
        secret = [
            AdminLink("Webhook secret", url_of(row, "secret")),
            AdminLink("Rotate secret", url_of(row, "rotate")),
        ]
        return [*key_tools(agent=row.pk, is_active=row.is_active), *secret, *super().tools(request, row)]

    def secret_view(self, request: HttpRequest, row: Agent) -> HttpResponse:
        if request.method != "POST":
            explanation = "Whoever has it can sign webhooks as this server. That you saw it is recorded."
            return self.confirm(
                request, row, title="Webhook secret", explanation=explanation, button="Show it"
            )
        self.record(request, row, "secret_shown")
        return self._show_secret(request, row)

    def rotate_view(self, request: HttpRequest, row: Agent) -> HttpResponse:
        if request.method != "POST":
            explanation = "Its receivers need the new secret within a day. Until then, the old one signs too."
            return self.confirm(
                request,
                row,
                title="Rotate the webhook secret",
                explanation=explanation,
                button="Rotate",
                form=RotationForm(initial={"last_rotated": str(row.secret_rotated_at)}),
                danger=True,
            )
        with write_transaction():
            lock_configuration()
            row.refresh_from_db()
            # A reload would rotate again, and so cut off the secret that the receivers still have.
            if request.POST.get("last_rotated") != str(row.secret_rotated_at):
                messages.warning(request, "The secret has just been rotated, so it was not rotated again.")
                return redirect(url_of(row, "secret"))
            people.rotate_webhook_secret(row, actor=actor_of(request))
        return self._show_secret(request, row)

    def _show_secret(self, request: HttpRequest, row: Agent) -> HttpResponse:
        advice = f"The receivers of {row.name}'s webhooks verify them with this secret."
        return self.reveal(request, row, title="Webhook secret", secret=row.webhook_secret, advice=advice)
