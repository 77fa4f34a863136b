"""The JSON form of an action and a run, for the API, the protocols and webhooks.

Write one out with `exact_json.encode`: it holds exact numbers and stored JSON text.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from django.conf import settings

from approvals.domain.actors import Actor
from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.domain.policies import OnTimeout
from approvals.domain.states import PRIORITIES, RUN_TASK_STATES, ActionStatus, Verdict
from approvals.formats.exact_json import Json
from approvals.models import Action, Content, Event, Run, Subject
from approvals.reads import queries
from approvals.security import access, deciders

Document = dict[str, Json]


def seconds(moment: datetime | None) -> int | None:
    return int(moment.timestamp()) if moment else None


def inbox_url(subject: Subject) -> str:
    return f"{settings.HITL_BASE_URL}/{subject.page_path}"


def action(one: Action, *, context: bool = True) -> Document:
    return actions([one], context=context)[0]


def actions(many: Sequence[Action], *, context: bool) -> list[Document]:
    queries.load_contents(many, context=context)
    on_timeout = deciders.timeout_outcomes(many)
    return [_action(one, on_timeout[one.id], context) for one in many]


def run(one: Run, actor: Actor, *, context: bool = True, park: Sequence[Action] | None = None) -> Document:
    """`park` is the actions of its latest park, if the caller has them already."""
    return runs([one], actor, context=context, parks=park)[0]


def runs(
    many: Sequence[Run], actor: Actor, *, context: bool, parks: Sequence[Action] | None = None
) -> list[Document]:
    """Each holds those actions of its latest park that `actor` may see."""
    parks = queries.latest_parks(many) if parks is None else parks
    visible = [each for each in parks if access.may_see(actor, each)]
    queries.load_contents([*many, *visible], context=context)
    of_run = defaultdict(list)
    for shown in actions(visible, context=context):
        of_run[shown["run_id"]].append(shown)
    return [_run(one, of_run[str(one.id)], context) for one in many]


def claim(claim_id: str, subject: Subject) -> Document:
    return {"id": claim_id, "expires_at": seconds(subject.lease_ends_at)}


def version(one: Run) -> Json:
    """As it was sent, which may be as a number."""
    return one.version if one.erased_at else one.ask.skimmed.get("version")


def event(one: Event) -> Document:
    data = _written(one.content) | one.facts
    if "policy" in data:  # an agent that could read the conditions could stay just under them
        data["policy"] = data["policy"]["name"]
    return {
        "type": one.type,
        "at": seconds(one.at),
        "actor": {"type": one.actor_type, "name": one.actor_name},
        "channel": one.channel,
        "action_id": one.action_id and str(one.action_id),
        "data": data,
    }


def _written(content: Content | None) -> Document:
    return content.skimmed if content else {}


def _subject(one: Action | Run, context: bool) -> Document:
    result = _written(one.result)
    return {
        "id": str(one.id),
        "status": one.status,
        "agent": one.agent_id,
        "title": one.title,
        "teams": one.teams,
        "inbox_url": inbox_url(one),
        "created_at": seconds(one.created_at),
        "updated_at": seconds(one.updated_at),
        "restored_at": seconds(one.restored_at),
        "erased_at": seconds(one.erased_at),
        "idempotency_key": one.ask.skimmed.get("idempotency_key"),
        "idempotent": one.idempotent,
        "callback_url": one.callback_url,
        "requested_by": one.requested_by,
        "result_detail": result.get("detail"),
        "result_payload": result.get("payload"),
        **({"context": one.ask.context_verbatim} if context else {}),
    }


@cache
def _blank_ask() -> Document:
    blank = Ask.from_stored({})
    fields: Document = dict.fromkeys(vars(blank)) | {"editable": [], "attachments": []} | blank.given()
    del fields["context"]
    return fields


def _as_sent(one: Action) -> Document:
    """Every field of the ask. The row's own columns then replace those that outlive erasure."""
    sent = one.ask.skimmed
    return {name: sent.get(name, blank) for name, blank in _blank_ask().items()}


def _action(one: Action, on_timeout: OnTimeout, context: bool) -> Document:
    ask, rule = _as_sent(one), one.rule
    current = Proposal.from_stored(ask | _written(one.changes))
    decided = one.verdict is not None and one.status != ActionStatus.EXPIRED
    edit_stands = decided and one.was_edited
    return (
        ask
        | _subject(one, context)
        | {
            "task_state": one.task_state,
            "run_id": one.run_id and str(one.run_id),
            "kind": one.kind,
            "payload": current.payload if edit_stands else ask["payload"],
            "original_payload": ask["payload"] if edit_stands else None,
            "priority": PRIORITIES[one.priority],
            "dispatch": one.dispatch,
            "revises": one.revises_id and str(one.revises_id),
            "session": one.session,
            "policy": rule.name,
            "confirm": rule.confirm,
            "review_reason": one.review_reason,
            "owner": one.owner,
            "approvals": _approvals(one),
            "revision": one.revision,
            "proposed": _proposed(current) if one.proposal_id else None,
            "escalates_at": seconds(one.escalates_at),
            "expires_at": seconds(one.expires_at),
            "on_timeout": on_timeout,
            "closed_reason": one.closed_reason,
            "decision": _decision(one, current) if decided else None,
        }
    )


def _proposed(current: Proposal) -> Document:
    return {**current.parts, "answer": current.answer, "choice": current.choice}


def _approvals(one: Action) -> Document:
    quorum = one.quorum
    missing = [{"team": demand.teams[0], "count": count} for demand, count in quorum.missing]
    return {"required": one.rule.approvals_in_all, "given": quorum.given, "missing": missing * one.is_pending}


def _decision(one: Action, final: Proposal) -> Document:
    written = _written(one.decision)
    return {
        "verdict": one.verdict,
        "changes_requested": one.changes_requested,
        "decided_at": seconds(one.settled_at),
        "decided_by": {"type": one.decided_by_type, "name": one.decided_by_name},
        "approvers": one.approvers if one.verdict == Verdict.APPROVE else [],
        "channel": one.channel,
        "comment": written.get("comment"),
        "edited": list(final.edited),
        "diff": written.get("diff"),
        "final_preview": final.preview,
        "final_payload": final.payload,
        "answer": final.answer,
        "choice": final.choice,
        "standing": one.standing_id and {"id": str(one.standing_id), "granted_by": one.standing_granted_by},
    }


def _run(one: Run, park: list[Document], context: bool) -> Document:
    return _subject(one, context) | {
        "task_state": RUN_TASK_STATES[one.status],
        "workflow": one.workflow,
        "conversation": one.conversation,
        "session": one.ask.skimmed.get("session"),
        "version": version(one),
        "park": one.park,
        "actions": park,
    }
