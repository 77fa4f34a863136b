from functools import partial
from typing import Annotated, Literal

from django.http import HttpResponse
from ninja import Router

from approvals import lifecycle, limits
from approvals.domain import inputs
from approvals.domain.asks import FirstPark, NextPark
from approvals.domain.fields import AnyCase
from approvals.domain.states import RunStatus
from approvals.models import Run
from approvals.reads import documents, pages, queries
from approvals.security import access
from approvals.web import polls, responses
from approvals.web.api import history, outputs, work
from approvals.web.api.requests import (
    IDEMPOTENCY_KEY_HEADER,
    ApiRequest,
    Filter,
    Limit,
    Wait,
    with_idempotency_key,
)

router = Router(tags=["runs"])
router.add_router("", work.router)


def _response(request: ApiRequest, run: Run) -> HttpResponse:
    return responses.json(documents.run(run, request.actor))


def _grant_response(request: ApiRequest, grant: lifecycle.Grant[Run]) -> HttpResponse:
    run = documents.run(grant.subject, request.actor, park=grant.park)
    claim = documents.claim(grant.claim_id, grant.subject)
    return responses.with_checkpoint(run | {"claim": claim}, grant.checkpoint)


@router.post("/runs", response={201: outputs.Run, 200: outputs.Run}, openapi_extra=IDEMPOTENCY_KEY_HEADER)
def park_run(request: ApiRequest, park: FirstPark) -> HttpResponse:
    """Parks a run with its checkpoint and actions, all or nothing. The agent is then free to exit."""
    run, is_new, actions = lifecycle.park_run(actor=request.actor, park=with_idempotency_key(request, park))
    return responses.json(documents.run(run, request.actor, park=actions), 201 if is_new else 200)


@router.get("/runs", response=outputs.RunPage)
def list_runs(
    request: ApiRequest,
    status: Annotated[RunStatus, AnyCase] | None = None,
    workflow: Filter | None = None,
    version: Filter | None = None,
    conversation: Filter | None = None,
    ending: Literal["due"] | None = None,
    with_actions: bool = True,
    limit: Limit = limits.PAGE_SIZE,
    cursor: Filter | None = None,
) -> HttpResponse:
    """Newest first, without their context. `with_actions=false` leaves each `actions` empty."""
    found = queries.runs(
        request.actor,
        status=status,
        workflow=workflow,
        version=version,
        conversation=conversation,
        ending=ending,
    )
    page, parks = pages.runs(found, limit=limit, cursor=cursor, with_actions=with_actions)
    items = documents.runs(page.items, request.actor, context=False, parks=parks)
    return responses.page(items, page.next_cursor)


@router.post("/runs/resume", response={200: outputs.ResumedRun, 204: None})
def resume_next_run(request: ApiRequest, resumption: inputs.NextResumption, wait: Wait = 0) -> HttpResponse:
    """Resumes this agent's longest-ready run of a version that the caller can load; 204 if there is none."""
    resume_next = partial(lifecycle.resume_next_run, actor=request.actor, resumption=resumption)
    grant = polls.work(request.poll, request.auth, resume_next, wait)
    return _grant_response(request, grant) if grant else responses.no_content()


@router.get("/runs/{id}", response=outputs.Run)
def get_run(request: ApiRequest, id: str, wait: Wait = 0) -> HttpResponse:
    """With `wait`, answers as soon as the run is not parked, or as it stands when the time is up."""
    return _response(request, polls.unparked_run(request.poll, request.auth, id, wait))


@router.get("/runs/{id}/checkpoint", response=outputs.Checkpoint)
def get_checkpoint(request: ApiRequest, id: str) -> HttpResponse:
    """The latest checkpoint, to the run's agent, without claiming."""
    run = queries.get(Run, request.actor, id)
    access.require_agent(request.actor, "read a checkpoint")
    run, checkpoint = queries.with_checkpoint(run)
    return responses.with_checkpoint({"version": documents.version(run)}, checkpoint)


@router.post("/runs/{id}/resume", response=outputs.ResumedRun)
def resume_run(request: ApiRequest, id: str, resumption: inputs.Resumption) -> HttpResponse:
    """Takes the sole right to continue a ready run, and returns its checkpoint."""
    grant = lifecycle.resume_run(actor=request.actor, run_id=id, resumption=resumption)
    return _grant_response(request, grant)


@router.post("/runs/{id}/park", response=outputs.Run)
def park_run_again(request: ApiRequest, id: str, park: NextPark) -> HttpResponse:
    """Parks a resumed run with new actions, and ends the claim."""
    return _response(request, lifecycle.park_again(actor=request.actor, run_id=id, park=park))


@router.post("/runs/{id}/result", response=outputs.Run)
def report_run_result(request: ApiRequest, id: str, result: inputs.RunResult) -> HttpResponse:
    """Finishes a resumed run."""
    return _response(request, lifecycle.report_run(actor=request.actor, run_id=id, result=result))


@router.post("/runs/{id}/renew", response=outputs.Claim)
def renew_run_claim(request: ApiRequest, id: str, renewal: inputs.Renewal) -> HttpResponse:
    """Makes a live lease end `lease_s` from now. It never grants."""
    run = lifecycle.renew_claim(Run, actor=request.actor, subject_id=id, renewal=renewal)
    return responses.json(documents.claim(renewal.claim_id, run))


@router.post("/runs/{id}/cancel", response=outputs.Run)
def cancel_run(request: ApiRequest, id: str, cancellation: inputs.Cancellation) -> HttpResponse:
    """Ends a run that is not running, and withdraws its pending and approved actions."""
    return _response(request, lifecycle.cancel_run(actor=request.actor, run_id=id, cancellation=cancellation))


@router.post("/runs/{id}/resolve", response=outputs.Run)
def resolve_run(request: ApiRequest, id: str, resolution: inputs.RunResolution) -> HttpResponse:
    """A reviewer's finding on a stalled run."""
    return _response(request, lifecycle.resolve_run(actor=request.actor, run_id=id, resolution=resolution))


@router.post("/runs/{id}/ending", response=outputs.Run)
def take_run_ending(request: ApiRequest, id: str, ending: inputs.Ending) -> HttpResponse:
    """Takes the sole right to tell the application that the run has ended; or says that it has `heard`."""
    lease_s = None if ending.heard else ending.lease_s
    return _response(request, lifecycle.take_ending(actor=request.actor, run_id=id, lease_s=lease_s))


@router.get("/runs/{id}/history", response=outputs.History)
def get_run_history(
    request: ApiRequest, id: str, limit: Limit | None = None, cursor: Filter | None = None
) -> HttpResponse:
    """As an action's history, with that of the run's actions."""
    events = queries.history(request.actor, queries.get(Run, request.actor, id))
    return history.response(events, limit=limit, cursor=cursor)
