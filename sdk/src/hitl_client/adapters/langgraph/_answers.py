"""Turns settled actions into the values that each shape of interrupt takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters._notices import refusal
from hitl_client.adapters._values import with_plain_floats
from hitl_client.adapters.langgraph._waits import Settled, Wait

OnReject = Mapping[str, Callable[[Action], Any]]


class _CannotReject(Exception):
    """The node has no way to receive a rejection, so it must not run."""


@dataclass(eq=False)
class Answer:
    """What one `interrupt()` returns, and the actions that it is made of."""

    value: Any
    settled: list[tuple[Wait, Action]] = field(default_factory=list)

    @property
    def wait(self) -> Wait:
        return self.settled[0][0]


def answer(settled: Settled, on_reject: OnReject) -> tuple[list[Answer], dict[str, list[Action]]]:
    """The answers, and by unit the actions that keep it from running."""
    answers: dict[tuple[str, str], Answer] = {}
    stopped: dict[str, list[Action]] = {}
    for wait, action in settled:
        try:
            value = _value(wait, action, on_reject)
        except _CannotReject:
            stopped.setdefault(wait.unit, []).append(action)
            continue
        if wait.interrupt is None:
            continue
        whole = {"batched": {"decisions": []}, "inbox": []}.get(wait.form, value)
        one = answers.setdefault((wait.interrupt, wait.unit), Answer(whole))
        one.settled.append((wait, action))
        if wait.form == "batched":
            one.value["decisions"].append(value)
        elif wait.form == "inbox":
            one.value.append(value)
    return [one for one in answers.values() if one.wait.unit not in stopped], stopped


def _value(wait: Wait, action: Action, on_reject: OnReject) -> Any:
    match wait.form:
        case "batched" | "per_call":
            return _decision(wait, action)
        case "inbox":
            return _inbox_response(wait, action)
        case "pause" if wait.call is not None or action.approved:
            return None  # a ToolNode's guard answers a rejected call
        case "bare" if action.approved:
            return True
        case "question" if action.approved:
            return with_plain_floats(action.approval().answer)
        case "bare" | "question" if wait.node in on_reject:
            return on_reject[wait.node](action)
    raise _CannotReject


def _approval_type(wait: Wait, action: Action) -> str | None:
    """Which of the allowed responses an approval is. None for anything else."""
    if not action.approved:
        return None
    choices = ("edit",) if action.approval().edited else ("approve", "edit", "respond")
    return next((choice for choice in choices if choice in wait.allowed), None)


def _decision(wait: Wait, action: Action) -> Json:
    match _approval_type(wait, action):
        case "approve":
            return {"type": "approve"}
        case "edit":
            edited = {"name": wait.name, "args": with_plain_floats(action.approval().payload)}
            return {"type": "edit", "edited_action": edited}
        case "respond":
            return {"type": "respond", "message": action.approval().answer}
    for way in ("reject", "respond"):
        if way in wait.allowed:
            return {"type": way, "message": refusal(action)}
    raise _CannotReject


def _inbox_response(wait: Wait, action: Action) -> Json:
    match _approval_type(wait, action):
        case "approve" | "edit" as choice:
            request = {"action": wait.name, "args": with_plain_floats(action.approval().payload)}
            return {"type": "accept" if choice == "approve" else "edit", "args": request}
        case "respond":
            return {"type": "response", "args": action.approval().answer}
    # Only a response can carry the reviewer's comment to the model.
    commented = action.decision and action.decision.comment
    if "respond" in wait.allowed and (commented or "reject" not in wait.allowed):
        return {"type": "response", "args": refusal(action)}
    if "reject" in wait.allowed:
        return {"type": "ignore", "args": None}
    raise _CannotReject
