"""The wait of a worker, which reads a run's checkpoint before it claims and so cannot wait in the claim."""

from hashlib import sha256

from django.http import HttpResponse
from ninja import Router

from approvals.domain.states import RunStatus
from approvals.reads import queries
from approvals.security import access
from approvals.web import responses
from approvals.web.api import outputs
from approvals.web.api.requests import Filter, Request, Wait

router = Router(tags=["runs"])


@router.get("/work", response=outputs.Work)
def wait_for_work(
    request: Request, workflow: Filter | None = None, seen: Filter | None = None, wait: Wait = 0
) -> HttpResponse:
    """Counts this agent's ready runs and due endings. With `wait`, holds while the `mark` is still `seen`."""
    access.require_agent(request.actor, "wait for work")
    request.watch.follow(request.auth, f"work:{request.actor.name}", seconds=wait)
    ready_runs = queries.runs(request.actor, workflow=workflow, status=RunStatus.READY)
    ended_runs = queries.runs(request.actor, workflow=workflow, ending="due")
    # With the time of each offer, so that a run which is offered again counts as news.
    ready = sorted(ready_runs.order_by().values_list("id", "offered_at"))
    endings = sorted(ended_runs.order_by().values_list("id", "ending_due_at"))
    mark = sha256(repr([ready, endings]).encode()).hexdigest()[:32]
    if mark == seen:
        request.watch.hold()
    return responses.json({"ready": len(ready), "endings": len(endings), "mark": mark})
