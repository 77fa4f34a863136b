"""What the admin's pages share: their rights and their buttons."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from approvals.models import Key
from approvals.models.people import DOT_NAMES
from approvals.web.admin.site import actor_of, require_admin, site

M = TypeVar("M", bound=models.Model)

_DOT_NAME_SUFFIX = "\n"  # in no name; stops a browser from resolving `.` or `..` in the path


class AdminLink(NamedTuple):
    label: str
    url: str


def url_of(row: models.Model, page: str = "change") -> str:
    key = f"{row.pk}{_DOT_NAME_SUFFIX}" if row.pk in DOT_NAMES else row.pk
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{page}", args=[quote(key)])


def list_url(model: type[models.Model], **filters: Any) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist", query=filters)


def key_tools(*, is_active: bool, **owner: Any) -> list[AdminLink]:
    """For the page of an agent or a person."""
    issue = [AdminLink("Issue a key", reverse("admin:approvals_key_add", query=owner))] if is_active else []
    return [*issue, AdminLink("Keys", list_url(Key, **owner))]


def badge(label: str, tone: str = "", remark: str = "") -> str:
    """`tone` is good, bad or waiting."""
    return format_html('<span class="badge {}">{}</span> {}', tone, label, remark)


class BaseAdmin(admin.ModelAdmin[M]):
    """Admins may do anything that a subclass does not forbid. Auditors may read if `open_to_auditors`."""

    section: ClassVar[str]  # one of site.SECTIONS
    summary: ClassVar[str] = ""  # a line for the index
    open_to_auditors: ClassVar[bool] = False
    # Pages at `ID/NAME/`, for admins. Each is the method `NAME_view(request, row)`.
    row_pages: ClassVar[Sequence[str]] = ()
    lookups: ClassVar[Sequence[str]] = ()  # all that the list's address may filter by
    show_facets = admin.ShowFacets.NEVER

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return self.open_to_auditors or actor_of(request).is_admin

    def has_add_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).is_admin

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return actor_of(request).is_admin

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return actor_of(request).is_admin

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would allow any column, and so let a secret one be guessed letter by letter."""
        return lookup.removesuffix("__exact") in self.lookups

    def warnings(self) -> list[AdminLink]:
        """What is going wrong here, for the index."""
        return []

    def tools(self, request: HttpRequest, row: M) -> list[AdminLink]:
        """The buttons at the top of a row's page."""
        return []

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        ours = [
            path(f"<path:object_id>/{name}/", self._row_page(name), name=f"{prefix}_{name}")
            for name in self.row_pages
        ]
        return [*ours, *super().get_urls()]

    def _row_page(self, name: str) -> Callable[..., HttpResponse]:
        def view(request: HttpRequest, object_id: str) -> HttpResponse:
            require_admin(request)
            response: HttpResponse = getattr(self, f"{name}_view")(request, self.find(request, object_id))
            return response

        return site.admin_view(view)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> M | None:
        return super().get_object(request, object_id.removesuffix(_DOT_NAME_SUFFIX), from_field)

    def find(self, request: HttpRequest, object_id: str) -> M:
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return row

    def confirm(
        self,
        request: HttpRequest,
        row: M,
        *,
        title: str,
        explanation: str,
        button: str,
        form: forms.BaseForm | None = None,
        danger: bool = False,
    ) -> HttpResponse:
        """A page that says what is about to happen to `row`, and posts back to itself."""
        shown = {"explanation": explanation, "button": button, "form": form, "danger": danger}
        return site.render(
            request, "admin/confirm.html", opts=self.opts, title=title, row=row, back=url_of(row), **shown
        )

    def reveal(self, request: HttpRequest, row: M, *, title: str, secret: str, advice: str) -> HttpResponse:
        """Shows a secret in this response alone: a redirect would have to keep it somewhere."""
        shown = {"title": title, "secret": secret, "advice": advice}
        return site.render(request, "admin/reveal.html", opts=self.opts, back=url_of(row), **shown)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if context["original"]:
            context["tools"] = self.tools(request, context["original"])
        return super().render_change_form(request, context, *args, **kwargs)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        raise Http404

    def _skip_log(self, *args: Any, **kwargs: Any) -> Any:
        """Django's own log can be edited and holds no values. The audit record takes its place."""

    log_addition = log_change = log_deletions = _skip_log


class ReadOnlyAdmin(BaseAdmin[M]):
    """Nobody adds, changes or deletes these here, a superuser included."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False
