from functools import partial
from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from ninja import Router

from approvals import lifecycle, limits
from approvals.domain import inputs
from approvals.domain.asks import Ask
from approvals.domain.fields import AnyCase
from approvals.domain.states import ActionStatus
from approvals.models import Action
from approvals.reads import documents, pages, queries
from approvals.web import polls, responses
from approvals.web.api import history, outputs
from approvals.web.api.requests import (
    IDEMPOTENCY_KEY_HEADER,
    ApiRequest,
    Filter,
    Limit,
    Since,
    Wait,
    with_idempotency_key,
)

router = Router(tags=["actions"])


def _response(action: Action, status: int = 200) -> HttpResponse:
    return responses.json(documents.action(action), status)


def _grant_response(grant: lifecycle.Grant[Action]) -> HttpResponse:
    claim = documents.claim(grant.claim_id, grant.subject)
    return responses.json(documents.action(grant.subject) | {"claim": claim})


@router.post(
    "/actions",
    response={201: outputs.Action, 200: outputs.Action},
    openapi_extra=IDEMPOTENCY_KEY_HEADER,
)
def park_action(request: ApiRequest, ask: Ask) -> HttpResponse:
    """Asks a person. The same idempotency key with the same content returns the earlier action, with 200."""
    action, is_new = lifecycle.park_action(actor=request.actor, ask=with_idempotency_key(request, ask))
    return _response(action, 201 if is_new else 200)


@router.get("/actions", response=outputs.ActionPage)
def list_actions(
    request: ApiRequest,
    status: Annotated[ActionStatus, AnyCase] | None = None,
    agent: Filter | None = None,
    team: Filter | None = None,
    kind: Filter | None = None,
    q: Filter | None = None,
    since: Since | None = None,
    run_id: UUID | None = None,
    limit: Limit = limits.PAGE_SIZE,
    cursor: Filter | None = None,
) -> HttpResponse:
    """Newest first, without their context. `q` is an id, or words to find in any order."""
    found = queries.actions(
        request.actor, status=status, kind=kind, agent=agent, team=team, q=q, since=since, run_id=run_id
    )
    page = pages.actions(found, limit=limit, cursor=cursor)
    return responses.page(documents.actions(page.items, context=False), page.next_cursor)


@router.post("/actions/bulk-decision", response=outputs.BulkResults)
def decide_in_bulk(request: ApiRequest, bulk: inputs.BulkDecision) -> HttpResponse:
    """Approves or rejects each action on its own. It approves only revision 0, and no question."""
    results = [
        {
            "id": one.id,
            "ok": one.refusal is None,
            "status": one.refusal.details.get("current_status")
            if one.refusal
            else one.action and one.action.status,
            "error": one.refusal and one.refusal.code,
            "message": one.refusal and one.refusal.message,
        }
        for one in lifecycle.decide_in_bulk(actor=request.actor, bulk=bulk)
    ]
    failed = sum(not result["ok"] for result in results)
    return responses.json({"results": results, "succeeded": len(results) - failed, "failed": failed})


@router.post("/actions/claim", response={200: outputs.ClaimedAction, 204: None})
def claim_next_action(request: ApiRequest, claim: inputs.NextActionClaim, wait: Wait = 0) -> HttpResponse:
    """Claims this agent's longest-waiting approved `dispatch` action; 204 if there is none."""
    claim_next = partial(lifecycle.claim_next_action, actor=request.actor, claim=claim)
    grant = polls.work(request.poll, request.auth, claim_next, wait)
    return _grant_response(grant) if grant else responses.no_content()


@router.get("/actions/{id}", response=outputs.Action)
def get_action(request: ApiRequest, id: str, wait: Wait = 0) -> HttpResponse:
    """With `wait`, answers as soon as the action is settled, or as it stands when the time is up."""
    return _response(polls.settled_action(request.poll, request.auth, id, wait))


@router.post("/actions/{id}/decision", response=outputs.Action)
def decide(request: ApiRequest, id: str, decision: inputs.Decision) -> HttpResponse:
    """Approves, with any edits, or rejects. Needs the key of a member of a routed team."""
    return _response(lifecycle.decide_action(actor=request.actor, action_id=id, decision=decision))


@router.post("/actions/{id}/claim", response=outputs.ClaimedAction)
def claim_action(request: ApiRequest, id: str, claim: inputs.ActionClaim) -> HttpResponse:
    """Takes the sole right to execute an approved action. One caller wins; the rest get 409."""
    return _grant_response(lifecycle.claim_action(actor=request.actor, action_id=id, claim=claim))


@router.post("/actions/{id}/renew", response=outputs.Claim)
def renew_action_claim(request: ApiRequest, id: str, renewal: inputs.Renewal) -> HttpResponse:
    """Makes a live lease end `lease_s` from now. It never grants."""
    action = lifecycle.renew_claim(Action, actor=request.actor, subject_id=id, renewal=renewal)
    return responses.json(documents.claim(renewal.claim_id, action))


@router.get("/actions/{id}/receipt", response=outputs.Receipt)
def get_action_receipt(request: ApiRequest, id: str) -> HttpResponse:
    """Signed proof of the approval, good for five minutes. Only while it is `executing`; otherwise 409."""
    return responses.json({"receipt": lifecycle.issue_receipt(actor=request.actor, action_id=id)})


@router.post("/actions/{id}/result", response=outputs.Action)
def report_action_result(request: ApiRequest, id: str, result: inputs.ActionResult) -> HttpResponse:
    """Says what came of executing it. A claimed action needs its `claim_id`."""
    return _response(lifecycle.report_action(actor=request.actor, action_id=id, result=result))


@router.post("/actions/{id}/cancel", response=outputs.Action)
def cancel_action(request: ApiRequest, id: str, cancellation: inputs.Cancellation) -> HttpResponse:
    """Withdraws a pending or approved action."""
    return _response(lifecycle.cancel_action(actor=request.actor, action_id=id, cancellation=cancellation))


@router.post("/actions/{id}/resolve", response=outputs.Action)
def resolve_action(request: ApiRequest, id: str, resolution: inputs.ActionResolution) -> HttpResponse:
    """A reviewer's finding on an `outcome_unknown` action."""
    return _response(lifecycle.resolve_action(actor=request.actor, action_id=id, resolution=resolution))


@router.post("/actions/{id}/comments", response={201: outputs.Event})
def comment_on_action(request: ApiRequest, id: str, said: inputs.NewComment) -> HttpResponse:
    """Adds to the history. A comment never decides anything."""
    return responses.json(
        documents.event(lifecycle.add_comment(Action, actor=request.actor, subject_id=id, said=said)), 201
    )


@router.get("/actions/{id}/history", response=outputs.History)
def get_action_history(
    request: ApiRequest, id: str, limit: Limit | None = None, cursor: Filter | None = None
) -> HttpResponse:
    """Oldest first. Without `limit` or `cursor` it is all of it, or an error if that is too large."""
    events = queries.history(request.actor, queries.get(Action, request.actor, id))
    return history.response(events, limit=limit, cursor=cursor)
