"""What was sent, or could not be, with every attempt."""

from collections import Counter
from typing import Any

from django.contrib import admin, messages
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.text import Truncator

from approvals.audit.append import record_configuration
from approvals.db.transactions import write_transaction
from approvals.delivery import outbox
from approvals.delivery.transports.base import NotNeeded, Problem
from approvals.delivery.transports.registry import TRANSPORTS
from approvals.domain.events import ConfigEvent
from approvals.models import Attempt, Delivery
from approvals.reads import documents
from approvals.web.admin.base import AdminLink, ReadOnlyAdmin, badge, list_url, url_of
from approvals.web.admin.site import actor_of, site
from approvals.web.rendering import text

_MAX_AT_ONCE = 10_000
_BADGES: dict[str, str] = {
    Delivery.State.SENT: "good",
    Delivery.State.FAILED: "bad",
    Delivery.State.WAITING: "waiting",
}


@admin.register(Delivery, site=site)
class DeliveryAdmin(ReadOnlyAdmin[Delivery]):
    section = "Delivery"
    summary = "Webhooks and notifications, with every attempt to send them."
    list_display = ["event_type", "progress", "to", "about", "last_answer", "created_at"]
    list_filter = ["state", "medium"]
    lookups = ["state", "medium", "channel", "action", "run", "receiver"]
    ordering = ["-id"]
    sortable_by = ()
    show_full_result_count = False
    fields = ["id", "event_type", "to", "about", "created_at", "progress", "attempt_list"]
    actions = ["send_selected_again"]
    row_pages = ["resend"]

    class Media:
        css = {"all": ["css/deliveries.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        answers = Attempt.objects.filter(delivery=OuterRef("id"), ended_at__isnull=False).order_by("-id")
        rows = Delivery.objects.select_related("action", "run", "user", "channel__team")
        return rows.annotate(
            last_summary=Subquery(answers.values("summary")[:1]),
            last_address=Subquery(answers.values("address")[:1]),
        )

    def warnings(self) -> list[AdminLink]:
        problems = (one for transport in TRANSPORTS.values() for one in transport.problems())
        return [AdminLink(one.text, _url_of_problem(one)) for one in problems]

    @admin.display(description="state")
    def progress(self, row: Delivery) -> str:
        label, remark = row.get_state_display(), row.remark
        if row.lease:
            label = "Sending"
        elif row.due_at:
            label, remark = "Retrying" if row.tries else label, f"due {naturaltime(row.due_at)}"
        return badge(label, _BADGES.get(row.state, ""), remark)

    def to(self, row: Delivery) -> str:
        """Where it went, whatever the person's address or the channel's name has become since."""
        went_to = "" if row.due_at else getattr(row, "last_address", "")
        if row.channel:
            return format_html('<a href="{}">{}</a>', url_of(row.channel), text(went_to or str(row.channel)))
        if row.user:
            address = TRANSPORTS[row.medium].address(row) if row.due_at else went_to
            return text(f"{row.user.username} <{address}>" if address else row.user.username)
        if row.device_id:
            return text(went_to or TRANSPORTS[row.medium].address(row) or "A removed device")
        return text(row.receiver or "-")

    def about(self, row: Delivery) -> str:
        if row.event_type == Delivery.PASSWORD_RESET:
            return "A forgotten password"
        if row.event_type == Delivery.TEST:
            return "A test"
        if row.event_type == Delivery.PASSKEYS_CHANGED:
            return "A change of passkeys"
        if not (subject := row.subject):
            return f"{len(row.mentions):,}{' and more' if row.is_cut_short else ''} at once"
        title = text(Truncator(subject.title).chars(80))
        return format_html('<a href="{}">{}</a>', documents.inbox_url(subject), title)

    def last_answer(self, row: Delivery) -> str:
        return getattr(row, "last_summary", None) or "-"

    @admin.display(description="attempts")
    def attempt_list(self, row: Delivery) -> str:
        return render_to_string(
            "admin/delivery_attempts.html", {"delivery": row, "attempts": row.attempts.all()}
        )

    def tools(self, request: HttpRequest, row: Delivery) -> list[AdminLink]:
        return [] if _why_not_again(row) else [AdminLink("Send again", url_of(row, "resend"))]

    def resend_view(self, request: HttpRequest, row: Delivery) -> HttpResponse:
        if reason := _why_not_again(row):
            messages.warning(request, f"Nothing was sent again. {reason}")
            return redirect(url_of(row))
        if request.method != "POST":
            explanation = (
                f"It goes to {TRANSPORTS[row.medium].address(row)}, and says how things stand now."
                if row.user
                else "It goes to the same receiver under the same id, and says how things stand now."
            )
            return self.confirm(
                request, row, title="Send again", explanation=explanation, button="Send again"
            )
        self.send_selected_again(request, Delivery.objects.filter(id=row.id))
        return redirect(url_of(row))

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse | None:
        try:
            return super().response_action(request, *args, **kwargs)
        except ValidationError:
            raise BadRequest("What was selected is not a delivery's id.") from None

    @admin.action(description="Send again", permissions=["view"])
    def send_selected_again(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        selected = queryset.select_related("action", "run", "user", "channel__team")[:_MAX_AT_ONCE]
        reasons = {str(row.id): _why_not_again(row) for row in selected.iterator()}
        if ids := [one for one, reason in reasons.items() if not reason]:
            name = ids[0] if len(ids) == 1 else _counted(len(ids))
            with write_transaction():
                record_configuration(
                    ConfigEvent.DELIVERY_RESENT, actor=actor_of(request), name=name, after={"ids": ids}
                )
                outbox.send_again(Delivery.objects.filter(id__in=ids))
            messages.success(request, f"{_counted(len(ids))} will be sent again.")
        for reason, count in Counter(filter(None, reasons.values())).items():
            messages.warning(request, f"{_counted(count)} will not be sent again. {reason}")
        if len(reasons) == _MAX_AT_ONCE:
            messages.warning(request, f"{_counted(_MAX_AT_ONCE)} is the most at one time.")


def _counted(count: int) -> str:
    return f"{count:,} deliver{pluralize(count, 'y,ies')}"


def _why_not_again(row: Delivery) -> str | None:
    if row.due_at and (row.lease or not row.tries):
        return "It is already on its way."
    try:
        TRANSPORTS[row.medium].check_needed(row)
    except NotNeeded as reason:
        return str(reason)
    return None


def _url_of_problem(problem: Problem) -> str:
    if isinstance(problem.about, Delivery):
        return url_of(problem.about)
    return list_url(Delivery, **problem.about)
