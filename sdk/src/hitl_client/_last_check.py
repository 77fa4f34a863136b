"""The last check before a gated body: it runs only with an unused approval for exactly its arguments."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime, time
from enum import Enum
from typing import Any
from uuid import UUID

from hitl_client._errors import NotRun
from hitl_client._json import Json
from hitl_client._records import Action, Decision

_ABSENT = object()
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_GENERATED_TYPES = (str, int, float, bytes, UUID, datetime, time, *_LOCKS)


@dataclass(frozen=True)
class Call:
    """A body that is about to run, after all of its framework's validation and hooks.

    `arguments` are what it will get, without injected and hidden ones. `convert` makes the same form of a
    payload, as the tool's own schema does. `scope` tells tools of one name apart, as in two sub-agents.
    `hint`, such as the call's id, only chooses among approvals that fit.
    """

    tool: str
    arguments: Any
    convert: Callable[[Json], Any] = lambda payload: payload
    scope: Hashable = None
    hint: Hashable = None

    def mismatch(self, payload: Json) -> str | None:
        """Why an approval of `payload` does not cover this call. It names arguments, never their values."""
        try:
            approved = self.convert(payload)
            if same(self.arguments, approved):
                return None
            again = self.convert(payload)
        except Exception as error:  # a validator of the user's may raise anything
            return f"The approved arguments do not fit {self.tool} ({type(error).__name__})."
        if _covers(self.arguments, approved, again):
            return None
        given, first, second = (_members(one) or {} for one in (self.arguments, approved, again))
        changed = [
            str(name)
            for name in {**first, **given}
            if not _covers(*(one.get(name, _ABSENT) for one in (given, first, second)))
        ]
        which = f" ({', '.join(changed)})" if changed else ""
        return f"{self.tool} was about to run with other arguments than were approved{which}."

    def require(self, decision: Decision) -> None:
        """The check, for a caller that holds the claim on its one approval. Raises `NotRun`."""
        if reason := self.mismatch(decision.payload):
            raise NotRun(reason)


@dataclass
class _Approval:
    action: Action
    tool: str
    scope: Hashable
    hint: Hashable
    used: bool = False
    missed: str | None = None


class Approvals:
    """The approvals of one park. Each is taken once, from any thread or task."""

    def __init__(self) -> None:
        self._all: list[_Approval] = []
        self._lock = threading.Lock()

    def add(self, action: Action, tool: str, *, scope: Hashable = None, hint: Hashable = None) -> None:
        """Ignores an action that is not approved."""
        if action.approved:
            self._all.append(_Approval(action, tool, scope, hint))

    def take(self, call: Call) -> Action:
        """The approval that this call runs under, which must still be claimed. Otherwise raises `NotRun`."""
        own = [one for one in self._all if (one.tool, one.scope) == (call.tool, call.scope)]
        own.sort(key=lambda one: one.hint != call.hint)
        judged = [(one, call.mismatch(one.action.approval().payload)) for one in own]
        with self._lock:
            unused = [(one, reason) for one, reason in judged if not one.used]
            for one, reason in unused:
                if reason is None:
                    one.used = True
                    return one.action
            if any(reason is None for _, reason in judged):
                raise NotRun(f"The approval for this call to {call.tool} has been used.")
            if not unused:
                raise NotRun(f"Nobody has approved this call to {call.tool}.")
            nearest, reason = unused[0]
            nearest.missed = reason
            raise NotRun(reason)

    def leave_unused(self, action: Action, why: str) -> None:
        """Records, for reviewers, why the approved call did not run."""
        for one in self._all:
            if one.action.id == action.id:
                one.missed = why

    def why_unused(self, action: Action) -> str | None:
        """Why this approval was not used, if that is known."""
        return next((one.missed for one in self._all if one.action.id == action.id), None)


def same(one: Any, other: Any) -> bool:
    """Equality in which `True` is not 1, and objects without an `__eq__` are compared by what they hold."""
    return _covers(one, other, other)


def _covers(given: Any, approved: Any, again: Any) -> bool:
    """A value that differs between two conversions of one payload is generated, as by `uuid4`."""
    ours, first, second = _members(given), _members(approved), _members(again)
    if ours is not None and first is not None and second is not None:
        return (
            _family(given) == _family(approved)
            and ours.keys() == first.keys() == second.keys()
            and all(_covers(ours[name], first[name], second[name]) for name in ours)
        )
    if isinstance(approved, float) and math.isnan(approved):  # it differs from itself, but is not generated
        return isinstance(given, float) and math.isnan(given)
    generated = isinstance(approved, _GENERATED_TYPES) and type(given) is type(approved) and approved != again
    return _equal(given, approved) or generated


def _equal(one: Any, other: Any) -> bool:
    try:
        return one is other or (isinstance(one, bool) == isinstance(other, bool) and bool(one == other))
    except (TypeError, ValueError):  # an array has no single truth
        return False


def _family(value: Any) -> type:
    return dict if isinstance(value, Mapping) else list if isinstance(value, (list, tuple)) else type(value)


def _members(value: Any) -> Mapping[Any, Any] | None:
    """None for a value that is compared whole."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if is_dataclass(value):
        return {one.name: getattr(value, one.name, None) for one in fields(value)}
    if hasattr(type(value), "model_fields"):
        return {**vars(value), **(value.model_extra or {})}
    by_identity = all("__eq__" not in vars(kind) for kind in type(value).__mro__[:-1])
    if by_identity and not (isinstance(value, Enum) or callable(value)):
        state = value.__getstate__()  # what `copy` would take: attributes, slots, a buffer's bytes
        return {"state": state} if state is not None or hasattr(value, "__dict__") else None
    return None
