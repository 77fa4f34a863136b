from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse

from approvals.domain.states import RunStatus
from approvals.models import Run
from approvals.web.admin.site import site


@site.page(
    "waiting_runs",
    "Waiting runs",
    section="History",
    summary="By workflow and version: what a deployment would strand.",
    open_to_auditors=True,
)
def waiting_runs(request: HttpRequest) -> HttpResponse:
    parked, ready = Q(status=RunStatus.PARKED), Q(status=RunStatus.READY)
    groups = (
        Run.objects.filter(closed_at__isnull=True)
        .values("agent", "workflow", "version")
        .annotate(
            parked=Count("id", filter=parked),
            parked_since=Min("parked_at", filter=parked),
            ready=Count("id", filter=ready),
            ready_since=Min("offered_at", filter=ready),
            running=Count("id", filter=Q(status=RunStatus.RUNNING)),
            stalled=Count("id", filter=Q(status=RunStatus.STALLED)),
        )
        .order_by("workflow", "version", "agent")
    )
    return site.render(request, "admin/history/waiting.html", title="Waiting runs", groups=groups)
