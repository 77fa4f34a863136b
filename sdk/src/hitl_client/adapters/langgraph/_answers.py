"""Turns settled actions into the values that each shape of interrupt takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters._claims import ordinary, refusal
from hitl_client.adapters.langgraph._waits import Wait

OnReject = Mapping[str, Callable[[Action], Any]]


class _NoWayToSayNo(Exception):
    """The node has not said that it understands a no, so it must not run."""


@dataclass
class Answers:
    resume: dict[str, Any] = field(default_factory=dict)  # by interrupt
    stopped: dict[str, list[Action]] = field(default_factory=dict)  # by task


def answer(settled: Sequence[tuple[Wait, Action]], on_reject: OnReject) -> Answers:
    answers = Answers()
    for wait, action in settled:
        try:
            value = _value(wait, action, on_reject)
        except _NoWayToSayNo:
            answers.stopped.setdefault(wait.task, []).append(action)
            continue
        if wait.interrupt is None:
            continue
        if wait.form == "batched":
            answers.resume.setdefault(wait.interrupt, {"decisions": []})["decisions"].append(value)
        elif wait.form == "inbox":
            answers.resume.setdefault(wait.interrupt, []).append(value)
        else:
            answers.resume[wait.interrupt] = value
    for wait, _ in settled:
        if wait.task in answers.stopped:
            answers.resume.pop(wait.interrupt or "", None)
    return answers


def _value(wait: Wait, action: Action, on_reject: OnReject) -> Any:
    match wait.form:
        case "batched" | "per_call":
            return _decision(wait, action)
        case "inbox":
            return _inbox_response(wait, action)
        case "pause" if wait.call or action.approved:
            return None  # a ToolNode's guard answers a rejected call
        case "bare" if action.approved:
            return True
        case "question" if action.approved:
            return ordinary(action.approval().answer)
        case "bare" | "question" if wait.node in on_reject:
            return on_reject[wait.node](action)
    raise _NoWayToSayNo


def _yes(wait: Wait, action: Action) -> str | None:
    """Which of the allowed responses an approval is. None for anything else."""
    if not action.approved:
        return None
    choices = ("edit",) if action.approval().edited else ("approve", "edit", "respond")
    return next((choice for choice in choices if choice in wait.allowed), None)


def _decision(wait: Wait, action: Action) -> Json:
    match _yes(wait, action):
        case "approve":
            return {"type": "approve"}
        case "edit":
            edited = {"name": wait.name, "args": ordinary(action.approval().payload)}
            return {"type": "edit", "edited_action": edited}
        case "respond":
            return {"type": "respond", "message": action.approval().answer}
    for way in ("reject", "respond"):
        if way in wait.allowed:
            return {"type": way, "message": refusal(action)}
    raise _NoWayToSayNo


def _inbox_response(wait: Wait, action: Action) -> Json:
    match _yes(wait, action):
        case "approve" | "edit" as choice:
            request = {"action": wait.name, "args": ordinary(action.approval().payload)}
            return {"type": "accept" if choice == "approve" else "edit", "args": request}
        case "respond":
            return {"type": "response", "args": action.approval().answer}
    # Only a response can carry the reviewer's comment to the model.
    commented = action.decision and action.decision.comment
    if "respond" in wait.allowed and (commented or "reject" not in wait.allowed):
        return {"type": "response", "args": refusal(action)}
    if "reject" in wait.allowed:
        return {"type": "ignore", "args": None}
    raise _NoWayToSayNo
