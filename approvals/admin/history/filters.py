"""The search above each list of history."""

from contextlib import suppress
from typing import Any, ClassVar
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet

from approvals.admin.base import M
from approvals.admin.fields import moment_field
from approvals.models import CONFIGURATION_CHAIN, Action, Content
from approvals.models.base import choices
from approvals.rules import exact_json
from approvals.rules.states import ActionStatus, RunStatus

_ANY = [("", "Any")]


def _text(label: str, **attributes: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=500, widget=forms.TextInput(attributes))


class Filters(forms.Form):
    lookups: ClassVar[dict[str, str]]  # for the fields that need no more than one

    def apply(self, rows: QuerySet[M]) -> QuerySet[M]:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        plain = {lookup: given[name] for name, lookup in self.lookups.items() if name in given}
        return rows.filter(*self.conditions(given), **plain)

    def conditions(self, given: dict[str, Any]) -> list[Q]:
        raise NotImplementedError

    @property
    def sought_id(self) -> UUID | None:
        with suppress(ValueError):
            return UUID(self.cleaned_data["q"])
        return None

    @property
    def is_indexed(self) -> bool:
        names_a_chain = self.sought_id or self.cleaned_data.get("name")
        return bool(names_a_chain) or not self.has_changed()


class EventFilters(Filters):
    q = _text("Search", placeholder="A title, a comment, a name, or an action's or run's id")
    type = _text("Type", list="types")
    actor = _text("By")
    route = _text("Route", list="routes")
    since = moment_field("From")
    until = moment_field("Until")
    name = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # of a policy, a key…

    lookups = {
        "actor": "actor_name__iexact",
        "route": "channel__iexact",
        "since": "at__gte",
        "until": "at__lt",
    }

    def conditions(self, given: dict[str, Any]) -> list[Q]:
        conditions = []
        if sought := self.sought_id:
            conditions.append(
                Q(chain__in=[sought, *Action.objects.filter(run=sought).values_list("id", flat=True)])
            )
        elif words := given.get("q"):
            conditions.append(
                Q(content__search_text__contains=Content.searchable(words))
                | Q(action__title__icontains=words)
                | Q(run__title__icontains=words)
                | Q(chain=CONFIGURATION_CHAIN, data__icontains=words)
                | Q(actor_name__iexact=words)
                | Q(type=words)
            )
        if event_type := given.get("type", "").lower():
            conditions.append(Q(type=event_type) | Q(type__startswith=f"{event_type}."))
        if name := given.get("name"):
            conditions.append(Q(chain=CONFIGURATION_CHAIN, data=exact_json.dumps({"name": name})))
        return conditions


class _SubjectFilters(Filters):
    q = _text("Search", placeholder="Words that it holds, or an id")
    agent = _text("Agent")
    since = moment_field("From")
    until = moment_field("Until")

    lookups = {"status": "status", "agent": "agent", "since": "created_at__gte", "until": "created_at__lt"}

    def conditions(self, given: dict[str, Any]) -> list[Q]:
        if sought := self.sought_id:
            return [Q(id=sought)]
        return [Q(ask__search_text__contains=Content.searchable(given["q"]))] if "q" in given else []


class ActionFilters(_SubjectFilters):
    status = forms.ChoiceField(choices=_ANY + choices(ActionStatus), required=False)
    kind = _text("Kind")
    decided_by = _text("Decided by")

    field_order = ["q", "status", "agent", "kind", "decided_by"]
    lookups = _SubjectFilters.lookups | {"kind": "kind", "decided_by": "decided_by_name__iexact"}


class RunFilters(_SubjectFilters):
    status = forms.ChoiceField(choices=_ANY + choices(RunStatus), required=False)
    workflow = _text("Workflow")
    version = _text("Version")

    field_order = ["q", "status", "agent", "workflow", "version"]
    lookups = _SubjectFilters.lookups | {"workflow": "workflow", "version": "version"}
