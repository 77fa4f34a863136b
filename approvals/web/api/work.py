"""The wait of a worker, which reads a run's checkpoint before it claims and so cannot wait in the claim."""

from functools import partial
from hashlib import sha256

from django.http import HttpResponse
from ninja import Router

from approvals.domain.actors import Actor
from approvals.domain.states import RunStatus
from approvals.reads import queries
from approvals.security import access
from approvals.web import polls, responses
from approvals.web.api import outputs
from approvals.web.api.requests import ApiRequest, Filter, Wait

router = Router(tags=["runs"])


@router.get("/work", response=outputs.Work)
def wait_for_work(
    request: ApiRequest, workflow: Filter | None = None, seen: Filter | None = None, wait: Wait = 0
) -> HttpResponse:
    """Counts this agent's ready runs and due endings. With `wait`, holds while the `mark` is still `seen`."""
    access.require_agent(request.actor, "wait for work")
    count = partial(_count_work, request.actor, workflow)
    work = polls.work(request.poll, request.auth, count, wait, until=lambda work: work["mark"] != seen)
    return responses.json(work)


def _count_work(actor: Actor, workflow: str | None) -> dict[str, int | str]:
    ready_runs = queries.runs(actor, workflow=workflow, status=RunStatus.READY)
    ended_runs = queries.runs(actor, workflow=workflow, ending="due")
    # With the time of each offer, so that offering a run again changes the mark.
    ready = sorted(ready_runs.order_by().values_list("id", "offered_at"))
    endings = sorted(ended_runs.order_by().values_list("id", "ending_due_at"))
    mark = sha256(repr([ready, endings]).encode()).hexdigest()[:32]
    return {"ready": len(ready), "endings": len(endings), "mark": mark}
