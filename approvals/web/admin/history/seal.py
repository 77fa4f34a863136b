from django.http import HttpRequest, HttpResponse

from approvals.audit import seals
from approvals.formats import exact_json
from approvals.web.admin.site import site


@site.page(
    "seal",
    "Latest seal",
    section="History",
    summary="Keep it elsewhere, to prove later that the record was not cut short.",
    open_to_auditors=True,
)
def latest_seal(request: HttpRequest) -> HttpResponse:
    seal = seals.latest_document()
    if seal and "download" in request.GET:
        headers = {"Content-Disposition": 'attachment; filename="hitl-seal.json"'}
        return HttpResponse(f"{exact_json.pretty(seal)}\n", content_type="application/json", headers=headers)
    return site.render(request, "admin/history/seal.html", title="Latest seal", seal=seal)
