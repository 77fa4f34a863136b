"""ListTasks: the agent's actions, the latest change of state first."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from a2a import types
from django.db.models import Q
from django.db.models.functions import Coalesce

from approvals.domain.actors import Actor
from approvals.errors import Invalid
from approvals.formats import exact_json
from approvals.models import Action
from approvals.reads import pages, queries
from approvals.web.protocols.a2a import tasks

_TOKEN_TIME = "%Y%m%dT%H%M%S.%f%z"


def page(actor: Actor, params: types.ListTasksRequest, *, size: int, history: int) -> types.ListTasksResponse:
    timed = queries.actions(actor).annotate(status_at=Coalesce("settled_at", "created_at"))
    found = timed.filter(_wanted(params))
    rows = list(found.filter(_after(params.page_token)).order_by("-status_at", "-id")[: size + 1])
    said = _latest_comments(rows[:size], history)
    shown = pages.fitting(rows[:size], lambda one: [*pages.content_ids(one), *said[one.id]])
    queries.load_contents(shown, context=False)
    return types.ListTasksResponse(
        tasks=[tasks.task(one, history=history, artifacts=params.include_artifacts) for one in shown],
        next_page_token=f"{shown[-1].status_at:{_TOKEN_TIME}}_{shown[-1].id}" if rows[len(shown) :] else None,
        page_size=size,
        total_size=found.count(),
    )


def _latest_comments(actions: Sequence[Action], count: int) -> dict[UUID, deque[UUID]]:
    """The ids of their contents, by action."""
    latest: dict[UUID, deque[UUID]] = defaultdict(lambda: deque(maxlen=count))
    for action_id, content_id in tasks.comments(actions if count else []).values_list("chain", "content"):
        latest[action_id].append(content_id)
    return latest


def _after(token: str) -> Q:
    """The token holds the time itself, since the last task given may be decided before the next page."""
    if not token:
        return Q()
    try:
        moment, last = token.split("_")
        at = datetime.strptime(moment, _TOKEN_TIME).astimezone(UTC)
        return Q(status_at__lt=at) | Q(status_at=at, id__lt=UUID(last))
    except (ValueError, OverflowError):
        raise Invalid.at("pageToken", "must be the nextPageToken of an earlier page") from None


def _wanted(params: types.ListTasksRequest) -> Q:
    wanted = Q()
    if params.context_id:
        in_context = Q(conversation=exact_json.storable(params.context_id))
        with suppress(ValueError):
            in_context |= Q(id=UUID(params.context_id), conversation=None)
        wanted &= in_context
    if params.status:
        wanted &= Q(task_state__in=[name for name, state in tasks.STATES.items() if state == params.status])
    if params.HasField("status_timestamp_after"):
        wanted &= Q(status_at__gte=params.status_timestamp_after.ToDatetime(UTC))
    return wanted
