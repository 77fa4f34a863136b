from django.http import HttpResponse
from ninja import Router

from approvals import limits
from approvals.config.standing import revoke
from approvals.reads import pages, standing
from approvals.web import responses
from approvals.web.api import outputs
from approvals.web.api.requests import ApiRequest, Filter, Limit

router = Router(tags=["standing approvals"])


@router.get("/standing", response=outputs.StandingPage)
def list_standing(
    request: ApiRequest, limit: Limit = limits.PAGE_SIZE, cursor: Filter | None = None
) -> HttpResponse:
    """The live standing approvals of this person's teams, or all for an admin. Newest first."""
    page = pages.standing(standing.visible(request.actor, standing.live()), limit=limit, cursor=cursor)
    return responses.page(map(standing.document, page.items), page.next_cursor)


@router.post("/standing/{id}/revoke", response=outputs.Standing)
def revoke_standing(request: ApiRequest, id: str) -> HttpResponse:
    """It covers nothing more. What it has approved stays approved. One that has ended stays as it is."""
    return responses.json(standing.document(revoke(id, actor=request.actor)))
