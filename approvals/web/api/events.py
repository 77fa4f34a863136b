from django.http import HttpResponse
from ninja import Router

from approvals import limits
from approvals.reads import event_feed
from approvals.realtime import new_seals
from approvals.web import responses
from approvals.web.api import outputs
from approvals.web.api.requests import ApiRequest, Filter, Limit, Wait

router = Router(tags=["events"])


@router.get("/events", response=outputs.EventFeed)
def list_events(
    request: ApiRequest, after: Filter | None = None, limit: Limit = limits.PAGE_SIZE, wait: Wait = 0
) -> HttpResponse:
    """The whole audit record, for an admin or an auditor. Pass each `next_cursor` as `after`.

    An event comes once, when it has been sealed. With `wait`, an empty page is held until there is one.
    """
    page = request.poll.read(
        lambda: event_feed.page(request.actor, after=after, limit=limit),
        until=lambda page: bool(page.rows),
        topic=new_seals.TOPIC,
        caller=request.auth,
        seconds=wait,
    )
    return responses.feed_page(page.rows, page.next_cursor)
