"""What was sent, or could not be, with every attempt."""

from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator

from approvals import documents
from approvals.admin.base import Link, ReadOnlyAdmin, badge, url_of
from approvals.admin.site import actor_of, site
from approvals.audit.append import record_configuration
from approvals.database import write_transaction
from approvals.delivery import outbox
from approvals.models import Attempt, Delivery
from approvals.rendering import text

_MOST_AT_ONCE = 10_000
_LATELY = timedelta(days=4)  # longer than a delivery is tried for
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
    lookups = ["state", "medium", "channel", "action", "run"]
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
        return rows.annotate(last_summary=Subquery(answers.values("summary")[:1]))

    def warnings(self) -> list[Link]:
        emails = Delivery.objects.filter(user__isnull=False, created_at__gt=timezone.now() - _LATELY)
        ended = Attempt.objects.filter(delivery__in=emails, ended_at__isnull=False)
        # Ordered by id, the database would walk back through every webhook's attempts to find one.
        last = ended.order_by("-ended_at").first()
        if not last or last.succeeded:
            return []
        said = f"The last email failed, {naturaltime(last.started_at)}: {last.summary}."
        return [Link(said, url_of(last.delivery))]

    @admin.display(description="state")
    def progress(self, row: Delivery) -> str:
        label, remark = row.get_state_display(), row.remark
        if row.lease:
            label = "Sending"
        elif row.due_at:
            label, remark = "Retrying" if row.tries else label, f"due {naturaltime(row.due_at)}"
        return badge(label, _BADGES.get(row.state, ""), remark)

    def to(self, row: Delivery) -> str:
        if row.channel:
            return format_html('<a href="{}">{}</a>', url_of(row.channel), text(str(row.channel)))
        return text(row.user.email or row.user.username if row.user else row.receiver or "-")

    def about(self, row: Delivery) -> str:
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

    def tools(self, request: HttpRequest, row: Delivery) -> list[Link]:
        return [Link("Send again", url_of(row, "resend"))]

    def resend_view(self, request: HttpRequest, row: Delivery) -> HttpResponse:
        if request.method != "POST":
            explanation = "It goes to the same receiver under the same id, and says how things stand now."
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
        ids = [str(one) for one in queryset.values_list("id", flat=True)[:_MOST_AT_ONCE]]
        counted = f"{len(ids):,} deliver{pluralize(len(ids), 'y,ies')}"
        name = ids[0] if len(ids) == 1 else counted
        with write_transaction():
            record_configuration("delivery.resent", actor=actor_of(request), name=name, after={"ids": ids})
            outbox.send_again(Delivery.objects.filter(id__in=ids))
        limit = " That is the most at one time." if len(ids) == _MOST_AT_ONCE else ""
        messages.success(request, f"{counted} will be sent again.{limit}")
