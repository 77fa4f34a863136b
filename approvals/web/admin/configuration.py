"""The pages that change configuration: one change at a time, each checked first and recorded."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from approvals.audit.append import lock_configuration, record_configuration
from approvals.db.transactions import write_transaction
from approvals.domain.events import ConfigEvent
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Event
from approvals.security.deciders import Roster
from approvals.web.admin.base import AdminLink, BaseAdmin, M, list_url, url_of
from approvals.web.admin.site import actor_of, require_admin

_NEEDS_CONFIRMATION = "hitl.needs_confirmation"
_UNCHANGED = "hitl.unchanged"


class _Unconfirmed(Exception):
    """Undoes a change that the admin has not been warned of. Its argument is for the page that warns."""


class ConfigurationAdmin(BaseAdmin[M]):
    """Records `NOUN.created`, `.changed` and `.deleted`, with before and after, in one transaction."""

    noun: ClassVar[str]
    fixed_fields: ClassVar[Sequence[str]] = ()  # chosen once, when the row is made

    def describe(self, row: M) -> Json:
        """The row as the audit record shows it. It must hold no secret."""
        raise NotImplementedError

    def concerns(self, row: M, before: Json, roster: Roster) -> list[str]:
        """What to warn of, with the change written but not yet committed. `roster` is from before it."""
        return []

    def name_of(self, row: M) -> str:
        return str(row)

    def record(
        self, request: HttpRequest, row: M, what: str, before: Json = None, after: Json = None
    ) -> None:
        record_configuration(
            ConfigEvent(f"{self.noun}.{what}"),
            actor=actor_of(request),
            name=self.name_of(row),
            before=before,
            after=after,
        )

    def tools(self, request: HttpRequest, row: M) -> list[AdminLink]:
        return [AdminLink("History", list_url(Event, about=self.noun, name=self.name_of(row)))]

    def get_readonly_fields(self, request: HttpRequest, obj: M | None = None) -> list[str]:
        return [*self.fixed_fields, *self.readonly_fields] if obj else []

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        """Refuses a form that is out of date: it would undo a change, or keep rows that it never showed."""
        require_admin(request)
        with _configuration_lock(request):
            row = self.get_object(request, unquote(object_id)) if object_id else None
            state = row and _digest(self.describe(row))
            if row and request.POST.get("opened_as", state) != state:
                messages.error(
                    request,
                    f"Nothing was saved: this {self.opts.verbose_name} has changed since you opened it. "
                    "This is how it stands now.",
                )
                return redirect(request.get_full_path())
            context = {"opened_as": state, **(extra_context or {})}
            try:
                return super().changeform_view(request, object_id, form_url, context)
            except _Unconfirmed as unconfirmed:
                request.META[_NEEDS_CONFIRMATION] = True
                return super().changeform_view(request, object_id, form_url, context | unconfirmed.args[0])

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)  # a class made for this request
        if _NEEDS_CONFIRMATION in request.META:
            form.is_valid = lambda form: False  # so it is shown again, as it was typed
        return form

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with _configuration_lock(request):
            return super().delete_view(request, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> M:
        # The form has written over its own instance by now, but not yet to the database.
        form.before = self.describe(self.get_queryset(request).get(pk=form.instance.pk)) if change else None
        form.roster = Roster.read()
        return super().save_form(request, form, change)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        row = form.instance
        self.saved(request, row, form.before)
        if (after := self.describe(row)) == form.before:
            request.META[_UNCHANGED] = True
            return
        despite = _digest(after)  # so the checkbox confirms only the change that it was shown with
        if request.POST.get("despite") != despite and (found := self.concerns(row, form.before, form.roster)):
            raise _Unconfirmed({"concerns": found, "despite": despite})

    def response_change(self, request: HttpRequest, obj: M) -> HttpResponse:
        if _UNCHANGED in request.META:
            said = 'Nothing was changed: the {} “<a href="{}">{}</a>” was like this already.'
            messages.warning(request, format_html(said, self.opts.verbose_name, url_of(obj), obj))
        return super().response_change(request, obj)

    def message_user(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        """Django would say "changed successfully" of every save."""
        if _UNCHANGED not in request.META:
            super().message_user(request, *args, **kwargs)

    def saved(self, request: HttpRequest, row: M, before: Json) -> None:
        if (after := self.describe(row)) != before:
            self.record(request, row, "created" if before is None else "changed", before, after)

    def delete_model(self, request: HttpRequest, obj: M) -> None:
        self.record(request, obj, "deleted", before=self.describe(obj))
        super().delete_model(request, obj)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        require_admin(request)
        return redirect(list_url(Event, about=self.noun, name=self.name_of(self.find(request, object_id))))


def _digest(described: Json) -> str:
    return hashlib.sha256(exact_json.dumps(described).encode()).hexdigest()


@contextmanager
def _configuration_lock(request: HttpRequest) -> Iterator[None]:
    """One change of configuration at a time, so that what a form checked still holds when it saves."""
    if request.method != "POST" or not actor_of(request).is_admin:
        yield
        return
    with write_transaction():
        lock_configuration()
        yield
