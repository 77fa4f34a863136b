from itertools import chain
from typing import Any, Literal

from django.contrib import admin
from django.core.exceptions import BadRequest
from django.db.models import F, QuerySet, prefetch_related_objects
from django.db.models.functions import Coalesce
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import URLPattern, path

from approvals.audit import event_types, export
from approvals.audit.export import without_secrets
from approvals.db import batches
from approvals.domain.events import COMMENTED, EXTENDED, REROUTED, ConfigEvent, Holds, names, names_holding
from approvals.domain.policies import Rule
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import CONFIGURATION_CHAIN, Content, Event
from approvals.web.admin import wording
from approvals.web.admin.history import descriptions, timeline
from approvals.web.admin.history.filters import EventFilters
from approvals.web.admin.history.lists import HistoryAdmin
from approvals.web.admin.site import site

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}
_MAY_HAVE_COMMENT = {*names(COMMENTED, REROUTED, EXTENDED), *names_holding(Holds.VOTE)}

_ROUTES = ["web", "api", "bulk", "slack", "policy", "admin", "cli", "mcp", "a2a", "system"]


@admin.register(Event, site=site)
class EventAdmin(HistoryAdmin[Event]):
    summary = "Everything that happened: who, when and by which route."
    filters = EventFilters

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return Event.objects.annotate(title=Coalesce(F("action__title"), F("run__title")))

    def list_context(self, rows: list[Event]) -> dict[str, Any]:
        # An ask can be megabytes, so only the content that may hold a comment is read.
        commented = [row for row in rows if row.content_id and row.type in _MAY_HAVE_COMMENT]
        contents = Content.objects.filter(id__in=[row.content_id for row in commented]).only("body")
        remarks = {
            one.pk: timeline.remark(one) for page in batches.pages(contents, bulky=["body"]) for one in page
        }
        said = {row.pk: remarks[row.content_id] for row in commented if row.content_id}
        own_edits = Event.objects.filter(event_types.APPROVED_WITH_OWN_EDITS, id__in=list(said))
        with_edits = set(own_edits.values_list("id", flat=True))
        prefetch_related_objects([row for row in rows if row.type in descriptions.DESCRIBED], "content")
        events = [(row, said.get(row.pk), row.pk in with_edits, descriptions.sentence(row)) for row in rows]
        return {"events": events, "types": event_types.NAMES, "routes": _ROUTES}

    def page_context(self, request: HttpRequest, row: Event) -> dict[str, Any]:
        entry = timeline.EventDetails(row)
        if row.chain != CONFIGURATION_CHAIN:
            context = row.content.context_value if row.content else None
            return {
                "event": row,
                "entry": entry,
                "written": without_secrets(entry.written),
                "context": context,
            }
        before, after = entry.written.get("before"), entry.written.get("after")
        change = timeline.compared(before, after) if before and after else None
        sides = [
            (heading, side, _in_words(row, side))
            for heading, side in [("Before", before), ("After", after)]
            if side
        ]
        description = descriptions.sentence(row)
        return {"event": row, "entry": entry, "sides": sides, "change": change, "description": description}

    def get_urls(self) -> list[URLPattern]:
        exports = [
            path(
                f"export.{name}", site.admin_view(self.export_view), {"form": name}, f"approvals_event_{name}"
            )
            for name in _MEDIA_TYPES
        ]
        return [*exports, *super().get_urls()]

    def export_view(self, request: HttpRequest, form: Literal["jsonl", "csv"]) -> StreamingHttpResponse:
        filters = EventFilters(request.GET)
        if not filters.is_valid():
            raise BadRequest(f"These filters are not valid: {', '.join(filters.errors)}.")
        lines = export.lines(filters.apply(Event.objects.order_by("id")), form)
        return StreamingHttpResponse(
            chain(["\ufeff"], lines) if form == "csv" else lines,  # without the mark, Excel misreads UTF-8
            content_type=f"{_MEDIA_TYPES[form]}; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="hitl-events.{form}"'},
        )


def _in_words(event: Event, side: Json) -> str | None:
    is_policy = event.type in {
        ConfigEvent.POLICY_CREATED,
        ConfigEvent.POLICY_CHANGED,
        ConfigEvent.POLICY_DELETED,
    }
    return wording.sentence(Rule.thaw(exact_json.dumps(side))) if is_policy else None
