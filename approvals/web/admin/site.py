"""Who may enter the admin, and how its pages are grouped."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar

from django.contrib.admin import AdminSite
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.text import slugify

from approvals import clock
from approvals.domain.actors import Actor
from approvals.models import Heartbeat
from approvals.security import access
from approvals.web.admin.django_internals import model_admins

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

SECTIONS = ("Policies", "History", "Access", "Delivery")
_HEARTBEAT_TIMEOUT = timedelta(minutes=1)  # four missed heartbeats
# Signing out and changing a password have pages of their own; nothing here uses the rest.
_UNUSED_ROUTES = {"logout", "password_change", "password_change_done", "autocomplete", "view_on_site"}


def actor_of(request: HttpRequest) -> Actor:
    """The signed-in person, read once for each request."""
    if not isinstance(request.user, User):
        raise PermissionDenied
    if "admin_actor" not in vars(request):
        vars(request)["admin_actor"] = access.person(request.user, channel="admin")
    actor: Actor = vars(request)["admin_actor"]
    return actor


def require_admin(request: HttpRequest) -> None:
    if not actor_of(request).is_admin:
        raise PermissionDenied


@dataclass(frozen=True)
class _CustomPage:
    view: Callable[..., HttpResponseBase]
    title: str
    section: str
    summary: str
    open_to_auditors: bool
    warnings: Callable[[], Iterable[Any]]  # for admins, on the index


class Site(AdminSite):
    site_header = site_title = "hitl admin"
    index_title = "Admin"

    def __init__(self) -> None:
        super().__init__()
        self.disable_action("delete_selected")
        self._pages: dict[str, _CustomPage] = {}

    def page(
        self,
        name: str,
        title: str,
        *,
        section: str,
        summary: str,
        open_to_auditors: bool = False,
        warnings: Callable[[], Iterable[Any]] = list,
    ) -> Callable[[View], View]:
        """Registers a page that belongs to no one model, under the URL name `admin:NAME`."""

        def register(view: View) -> View:
            @wraps(view)
            def guarded(request: HttpRequest) -> HttpResponseBase:
                if not open_to_auditors:
                    require_admin(request)
                return view(request)

            self._pages[name] = _CustomPage(guarded, title, section, summary, open_to_auditors, warnings)
            return view

        return register

    def render(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        request.current_app = self.name
        return TemplateResponse(request, template, self.each_context(request) | context)

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and access.may_read_history(actor_of(request))

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        stock = super().admin_view(view, cacheable)

        @wraps(stock)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return redirect_to_login(request.get_full_path())
            if not self.has_permission(request):
                raise PermissionDenied
            if "%00" in request.get_full_path():  # PostgreSQL cannot even look for one
                raise BadRequest("An address cannot hold a NUL character.")
            return stock(request, *args, **kwargs)

        return guarded  # type: ignore[return-value]

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """Redirects to the one sign-in page, so that throttling and single sign-on cannot be bypassed."""
        index = reverse("admin:index")
        return redirect(index) if request.user.is_authenticated else redirect_to_login(index)

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        visible = [one for one in model_admins(self).values() if one.has_view_permission(request)]
        warnings = [link for one in visible for link in getattr(one, "warnings", list)()]
        if actor_of(request).is_admin:
            warnings += [link for page in self._pages.values() for link in page.warnings()]
        return super().index(request, {"warnings": warnings})

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def get_urls(self) -> list[URLResolver | URLPattern]:
        ours = [
            path(f"{name.replace('_', '-')}/", self.admin_view(page.view), name=name)
            for name, page in self._pages.items()
        ]
        return [*ours, *(one for one in super().get_urls() if getattr(one, "name", "") not in _UNUSED_ROUTES)]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        worker_is_running = Heartbeat.objects.filter(at__gt=clock.now() - _HEARTBEAT_TIMEOUT).exists()
        return super().each_context(request) | {"worker_is_running": worker_is_running}

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[dict[str, Any]]:
        """By what the pages are for, not by the Django app that their models live in."""
        entries: dict[str, list[dict[str, Any]]] = {section: [] for section in SECTIONS}
        listed = {one["model"]: one for app in super().get_app_list(request) for one in app["models"]}
        for model, model_admin in model_admins(self).items():
            if entry := listed.get(model):
                section = getattr(model_admin, "section", "Other")
                entries.setdefault(section, []).append(
                    entry | {"summary": getattr(model_admin, "summary", "")}
                )
        for name, page in self._pages.items():
            if page.open_to_auditors or actor_of(request).is_admin:
                link = {"name": page.title, "object_name": name, "admin_url": reverse(f"admin:{name}")}
                entries[page.section].append(link | {"summary": page.summary})
        index = reverse("admin:index")
        return [
            {"name": name, "app_label": slugify(name), "app_url": f"{index}#{slugify(name)}", "models": pages}
            for name, pages in entries.items()
            if pages
        ]


site = Site()
