"""The five tools. Their descriptions are all that a model knows of the flow."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator, WithJsonSchema

from approvals import lifecycle
from approvals.domain import inputs
from approvals.domain.asks import Ask
from approvals.domain.fields import Input, Token, mistake
from approvals.domain.states import ActionStatus
from approvals.errors import Invalid
from approvals.formats.exact_json import Json
from approvals.models import Action
from approvals.reads import documents
from approvals.reads.documents import Document
from approvals.realtime.long_poll import Poll
from approvals.security.access import Caller
from approvals.web import polls
from approvals.web.protocols import actions

INSTRUCTIONS = (
    "hitl puts a step in front of a person before you take it. For anything risky or hard to undo: "
    "1. push_action. 2. await_decision, again while the status is pending. 3. If it is approved, "
    "claim_action. 4. Execute decision.final_payload, which the reviewer may have edited. 5. report_result. "
    "Never act on a pending, rejected or expired action. You cannot approve anything yourself."
)


class _ActionId(Input):
    action_id: Token
    """The action_id that push_action returned."""


def _seconds(value: Json) -> float:
    with suppress(TypeError, ValueError):
        if not isinstance(value, bool) and float(value) >= 0:
            return min(float(value), actions.LONGEST_WAIT_S)
    raise mistake("must be a number of seconds, 0 or more")


class _Timeout(Input):
    timeout_s: Annotated[
        float,
        PlainValidator(_seconds),
        WithJsonSchema({"type": "number", "minimum": 0, "maximum": actions.LONGEST_WAIT_S}),
    ] = 50
    """How long to wait. Keep it below your own time-out for a tool call; 0 only looks."""


def wait_s(name: Json, arguments: dict[str, Json]) -> float:
    """How long this call would wait for a decision."""
    with suppress(Invalid):
        if name == "await_decision":
            return _Timeout.read({"timeout_s": arguments.get("timeout_s")}).timeout_s
    return 0


class _ToolCall(NamedTuple):
    caller: Caller
    poll: Poll
    action_id: str


@dataclass(frozen=True)
class Tool:
    title: str
    description: str
    input_type: type[Input]
    work: Callable[[_ToolCall, Any], Document]
    takes_action_id: bool = True
    read_only: bool = False

    def attempt(self, caller: Caller, poll: Poll, arguments: dict[str, Json]) -> Document:
        fields, action_id = dict(arguments), ""
        if self.takes_action_id:
            action_id = _ActionId.read({"action_id": fields.pop("action_id", None)}).action_id
        return self.work(_ToolCall(caller, poll, action_id), self.input_type.read(fields))

    def input_schema(self) -> dict[str, Json]:
        input_types: list[type[Input]] = (
            [_ActionId, self.input_type] if self.takes_action_id else [self.input_type]
        )
        schemas = [_inlined(one, one.get("$defs", {})) for one in map(_schema_of, input_types)]
        return {
            "type": "object",
            "properties": {name: field for one in schemas for name, field in one["properties"].items()},
            "required": [name for one in schemas for name in one.get("required", ())],
            "additionalProperties": False,
        }


def _schema_of(input_type: type[Input]) -> dict[str, Json]:
    schema = input_type.model_json_schema()
    if preview := schema.get("$defs", {}).get("Preview"):
        schema["$defs"]["Preview"] = {"anyOf": [{"type": "string"}, preview]}
    return schema


def _inlined(schema: Json, definitions: dict[str, Json]) -> Json:
    """Without references, titles or nulls: several models refuse the first, and the rest only cost tokens."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    own = {key: value for key, value in schema.items() if key != "$defs" and value is not None}
    if isinstance(own.get("title"), str):
        del own["title"]
    if reference := own.pop("$ref", None):
        return _inlined(definitions[reference.rpartition("/")[2]] | own, definitions)
    if own.get("anyOf", [])[1:] == [{"type": "null"}]:
        return _inlined(own.pop("anyOf")[0] | own, definitions)
    return {key: _inlined(value, definitions) for key, value in own.items()}


def _answer(action: Action, advice: str | None = None, **more: Json) -> Document:
    """The advice is in the document, since many clients give the model only the structured content."""
    advice = advice or actions.describe_status(action) + _next_step(action)
    return {"action_id": str(action.id), "advice": advice, **documents.action(action), **more}


def _next_step(action: Action) -> str:
    if action.is_pending:
        return " Call await_decision with this action_id, and again for as long as it is pending."
    if action.status != ActionStatus.APPROVED:
        return ""
    return _about_comment(action) + (
        "" if action.is_question else " Call claim_action before you execute it."
    )


def _about_comment(action: Action) -> str:
    return " Read decision.comment." if action.decision and action.decision.skimmed.get("comment") else ""


def _push(call: _ToolCall, ask: Ask) -> Document:
    return _answer(lifecycle.park_action(actor=call.caller.actor, ask=ask).subject)


def _await(call: _ToolCall, wait: _Timeout) -> Document:
    return _answer(polls.settled_action(call.poll, call.caller, call.action_id, wait.timeout_s))


def _claim(call: _ToolCall, claim: inputs.ActionClaim) -> Document:
    grant = lifecycle.claim_action(actor=call.caller.actor, action_id=call.action_id, claim=claim)
    edited = ", which the reviewer edited," if grant.subject.was_edited else ""
    advice = f"Claimed. Execute decision.final_payload{edited} once, then call report_result with claim.id."
    advice += _about_comment(grant.subject)
    return _answer(grant.subject, advice, claim=documents.claim(grant.claim_id, grant.subject))


def _report(call: _ToolCall, result: inputs.ActionResult) -> Document:
    action = lifecycle.report_action(actor=call.caller.actor, action_id=call.action_id, result=result)
    return _answer(action, "Recorded. Nothing more is needed.")


def _cancel(call: _ToolCall, cancellation: inputs.Cancellation) -> Document:
    actor = call.caller.actor
    return _answer(lifecycle.cancel_action(actor=actor, action_id=call.action_id, cancellation=cancellation))


TOOLS = {
    "push_action": Tool(
        "Ask a person",
        "Step 1. Ask a person to approve a step before you take it, or to answer a question (give an "
        "answer_schema). Put the exact arguments that you would execute in payload, and say in preview what "
        "they will do. It returns at once, with an action_id. This is not an approval: call await_decision.",
        Ask,
        _push,
        takes_action_id=False,
    ),
    "await_decision": Tool(
        "Wait for the decision",
        "Step 2. Wait until the action is decided, or timeout_s is up, and return it. If its status is "
        "pending, nobody has answered yet: call this again, and do not push it again. If approved, call "
        "claim_action; a question's answer is in decision.answer. If rejected or expired, do not act, and "
        "read decision.comment.",
        _Timeout,
        _await,
        read_only=True,
    ),
    "claim_action": Tool(
        "Claim an approved action",
        "Step 3. Take the sole right to execute an approved action. If this fails, do not execute. If it "
        "succeeds, execute decision.final_payload and decision.final_preview exactly, not what you first "
        "sent: the reviewer may have edited them. Then call report_result within lease_s seconds.",
        inputs.ActionClaim,
        _claim,
    ),
    "report_result": Tool(
        "Report the result",
        "Step 4. After executing, say what came of it: executed or execute_failed. Give the claim.id from "
        "claim_action as claim_id. Without a report, people are told that the outcome is unknown.",
        inputs.ActionResult,
        _report,
    ),
    "cancel_action": Tool(
        "Withdraw an action",
        "Withdraw an action that is pending, or approved and not claimed, once you no longer need it.",
        inputs.Cancellation,
        _cancel,
    ),
}
