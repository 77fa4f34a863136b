"""Signed proof of an approval, which the service behind a tool can check without trusting the agent."""

import hashlib

from django.conf import settings

from approvals.domain.actors import Actor
from approvals.domain.states import ActionStatus
from approvals.formats import exact_json
from approvals.lifecycle import locks, pauses
from approvals.lifecycle.change import Change, conflict, status_phrase, transition
from approvals.models import Action
from approvals.reads import documents, queries
from approvals.reads.queries import Id
from approvals.security import access, receipts

_LIFETIME_S = 300


def issue_receipt(*, actor: Actor, action_id: Id) -> str:
    """It changes nothing, and is signed once the action's lock has been let go."""
    action, issued_at = _executing(actor, action_id)
    decision = documents.action(action, context=False)["decision"]
    preview = decision["final_preview"]["body"].encode("utf-8", "surrogatepass")
    return receipts.sign(
        {
            "iss": settings.HITL_BASE_URL,
            "sub": str(action.id),
            "jti": str(action.id),  # the same after a retry, so that a service acts once
            "iat": issued_at,
            "exp": issued_at + _LIFETIME_S,
            "agent": action.agent_id,
            "kind": action.kind,
            "decided_by": decision["decided_by"],
            "approvers": decision["approvers"],
            "payload": exact_json.dumps(decision["final_payload"]),  # as text, which no JWT library rounds
            "preview_sha256": hashlib.sha256(preview).hexdigest(),
            "attachments": [one["sha256"] for one in action.attachments],
        }
    )


@transition
def _executing(change: Change, actor: Actor, action_id: Id) -> tuple[Action, int]:
    """The action, and a second at which it was executing under a live lease with its agent not paused."""
    action = locks.lock(change, Action, actor, action_id)
    access.require_agent(actor, "get a receipt")
    if action.status != ActionStatus.EXECUTING:
        message = f"This action {status_phrase(action)}. It has a receipt only while a claim on it is live."
        raise conflict(action, message)
    if action.is_question:
        # Any answer is stored as an approval, even a "no", and a receipt would pass it off as a yes.
        raise conflict(action, "A question has no receipt: answering it does not approve its payload.")
    pauses.require_unpaused(change, actor.name)
    queries.load_contents([action], context=False)  # while it cannot be erased
    return action, int(change.now.timestamp())
