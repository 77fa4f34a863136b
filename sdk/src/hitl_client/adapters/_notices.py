"""What the model is told about a call: why it did not run, or what the reviewer changed."""

import json

from hitl_client import _json
from hitl_client._errors import NotRun
from hitl_client._records import Action, Decision, is_by_person
from hitl_client.adapters._values import with_plain_floats

_TIMED_OUT = "Nobody answered in time"  # how the server's comment on a decision by timeout begins


def refusal(action: Action) -> str:
    """Why a call was not run. It covers every outcome but an approval."""
    decision = action.decision
    if action.closed_reason == "timeout" or (decision and _by_timeout(decision)):
        return f"{_TIMED_OUT}, so this call was not run. Nobody rejected it."
    if not decision:
        return "This call was withdrawn, so it was not run."
    if decision.changes_requested:
        return f"A reviewer asked for changes, so this call was not run: {decision.comment}"
    if not is_by_person(decision):
        return "A policy does not allow this call, so it was not run. Do not try it again."
    reason = f"Their reason: {decision.comment}" if decision.comment else "Do not try it again."
    return f"A reviewer rejected this call, so it was not run. {reason}"


def _by_timeout(decision: Decision) -> bool:
    return not is_by_person(decision) and (decision.comment or "").startswith(_TIMED_OUT)


def not_run(error: NotRun) -> str:
    """What the model is told of a call that the last check stopped."""
    return f"This call was not run. {error}"


def failed_before(action: Action) -> str:
    return f"This call failed in an earlier attempt: {action.result_detail}"


def describe_outcome(action: Action) -> str:
    """What the model is told of a call in a run that has ended, when the conversation goes on."""
    if action.status == "executed":
        output = action.result.get("output") if isinstance(action.result, dict) else None
        return "This call ran." if output is None else f"This call ran, and returned {_json.dumps(output)}"
    if action.status == "execute_failed":
        return f"This call did not succeed: {action.result_detail}"
    if action.status == "approved":
        answer = action.approval().answer
        return "This call was approved, but never ran." if answer is None else f"The answer was: {answer}"
    return "It is not known whether this call ran. Do not repeat it." if action.approved else refusal(action)


def notice(decision: Decision, *, of_edit: bool = True) -> str:
    """What an approval adds to a tool's result. Unless told of an edit, models try the original again."""
    parts = []
    if decision.edited and of_edit:
        arguments = json.dumps(with_plain_floats(decision.payload), ensure_ascii=False)
        parts.append(f"A reviewer changed the arguments to {arguments}. Do not repeat the original call.")
    if decision.comment and is_by_person(decision):
        parts.append(f"The reviewer's comment: {decision.comment}")
    return " ".join(parts)
