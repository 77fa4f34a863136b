"""Lists that stay quick at millions of rows: newest first by id, never counted, and searched in batches."""

import time
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals.web.admin.base import M, ReadOnlyAdmin
from approvals.web.admin.history.filters import Filters
from approvals.web.admin.site import site

PAGE_ROWS = 50
SCAN_ROWS = 20_000
SEARCH_BUDGET_S = 1.5


@dataclass(frozen=True)
class HistoryPage(Generic[M]):
    rows: list[M]
    older_than: Any = None  # where the next page starts; None at the end
    is_cut_short: bool = False


def newest(matches: QuerySet[M], *, older_than: Any, is_indexed: bool) -> HistoryPage[M]:
    """A page of `matches`.

    An index for every filter would slow every write. So a filter with none is applied to one range of
    ids after another, and when the time is up the page says how to go on.
    """
    ids = matches.model._default_manager.order_by("-pk").values_list("pk", flat=True)
    give_up_at = time.monotonic() + SEARCH_BUDGET_S
    found: list[Any] = []
    while True:
        below = {} if older_than is None else {"pk__lt": older_than}
        floor = None if is_indexed else next(iter(ids.filter(**below)[SCAN_ROWS - 1 : SCAN_ROWS]), None)
        in_range = matches.filter(**below, **({} if floor is None else {"pk__gte": floor}))
        found += in_range.order_by("-pk")[: PAGE_ROWS + 1 - len(found)]
        if len(found) > PAGE_ROWS:
            return HistoryPage(found[:PAGE_ROWS], found[PAGE_ROWS - 1].pk)
        if floor is None or time.monotonic() > give_up_at:
            return HistoryPage(found, floor, is_cut_short=floor is not None)
        older_than = floor


class HistoryAdmin(ReadOnlyAdmin[M]):
    section = "History"
    open_to_auditors = True
    filters: ClassVar[type[Filters]]

    def list_context(self, rows: list[M]) -> dict[str, Any]:
        return {}

    def searched(self, form: Filters) -> M | None:
        """The row whose id was searched for, which a search that is cut short may not have reached."""
        return None

    def page_context(self, request: HttpRequest, row: M) -> dict[str, Any]:
        raise NotImplementedError

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        _refuse_changes(request)
        form = self.filters(request.GET)
        page: HistoryPage[M] = HistoryPage([])
        if form.is_valid():
            matches = form.apply(self.get_queryset(request))
            page = newest(matches, older_than=self._cursor(request), is_indexed=form.is_indexed)
        return site.render(
            request,
            f"admin/history/{self.opts.model_name}_list.html",
            title=str(self.opts.verbose_name_plural).capitalize(),
            form=form,
            page=page,
            searched=page.is_cut_short and self.searched(form),
            **self.list_context(page.rows),
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        _refuse_changes(request)
        row = self.find(request, object_id)
        return site.render(
            request,
            f"admin/history/{self.opts.model_name}.html",
            opts=self.opts,
            title=f"{str(self.opts.verbose_name).capitalize()} {row.pk}",
            tools=self.tools(request, row),
            **self.page_context(request, row),
        )

    def _cursor(self, request: HttpRequest) -> Any:
        try:
            return self.opts.pk.to_python(request.GET.get("older_than") or None)
        except ValidationError:
            raise BadRequest("older_than must be an id.") from None


def _refuse_changes(request: HttpRequest) -> None:
    if request.method not in {"GET", "HEAD"}:
        raise PermissionDenied
