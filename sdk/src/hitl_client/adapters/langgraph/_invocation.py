"""The state of one invocation of a graph: the answers for its interrupts, and the progress to park.

LangGraph hands answers to a task's `interrupt()` calls by position. Here an answer goes only to the place
that asked, and only if that shows the same value again.
"""

import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

from langchain_core.messages import ToolCall

from hitl_client._errors import HitlError
from hitl_client._json import Json
from hitl_client._last_check import same
from hitl_client._records import Action
from hitl_client.adapters._values import displayable
from hitl_client.adapters.langgraph._answers import Answer
from hitl_client.adapters.langgraph._branches import Branches, SubAgentNumbers
from hitl_client.adapters.langgraph._internals import NO_ANSWER, Scratchpad, task_value
from hitl_client.adapters.langgraph._interrupts import Site, digest_of_shown
from hitl_client.adapters.langgraph._messages import latest_reply, messages_in, with_unique_ids
from hitl_client.adapters.langgraph._open_claims import OpenClaims
from hitl_client.adapters.langgraph._repeated_effects import FrameCall, calls_to, effect_between
from hitl_client.adapters.langgraph._store import Store
from hitl_client.adapters.langgraph._tool_runs import ToolRuns, when_tool_ends
from hitl_client.adapters.langgraph._waits import Wait

_SPENT = ""  # in place of the digest of what an answer was for


@dataclass
class Notes:
    """The progress of tasks that are still paused. Its fields are stored with the run.

    LangGraph runs such a task again from its top. Keys begin with the task's namespace.
    """

    answers: dict[str, list[Json]] = field(default_factory=dict)  # with the digest of what each was for
    results: dict[str, Json] = field(default_factory=dict)  # of calls that have finished
    tools: dict[str, Json] = field(default_factory=dict)  # see `ToolRuns`
    numbers: dict[str, dict[str, str]] = field(default_factory=dict)  # see `SubAgentNumbers`
    begun: dict[str, Json] = field(default_factory=dict)  # approved calls whose bodies paused
    undivided: list[str] = field(default_factory=list)  # tasks whose calls share one namespace
    by_position: bool = False  # whether earlier answers are only in LangGraph's own checkpoint
    in_vain: int = 0  # invocations in a row in which an answer found its question changed


class Invocation:
    def __init__(
        self,
        store: Store,
        notes: Notes,
        answers: Sequence[Answer] = (),
        old_names: Mapping[str, str] | None = None,
    ) -> None:
        self._old_names = old_names or {}
        self._store, self.notes = store, notes
        self._answers = list(answers)
        self._unused = list(answers)
        self._given = {
            key: [(shows, store.thaw(frozen)) for shows, frozen in entries]
            for key, entries in notes.answers.items()
        }
        self._results: dict[str, Any] = {}
        self._fresh: dict[tuple[str, int], Answer] = {}  # new answers, by their places in `_given`
        self._approved_at: dict[str, tuple[tuple[int, int], list[FrameCall]]] = {}
        self.would_repeat: tuple[str, str] | None = None  # a node, and what it calls
        self._lock = threading.Lock()
        self.tools = ToolRuns(store, notes.tools)
        self.branches, self.numbers = Branches(), SubAgentNumbers(notes.numbers)
        self.open_claims = OpenClaims()
        self.sites: list[Site] = []

    def interrupt(self, pad: Scratchpad, value: Any, caller: FrameType) -> Any:
        if self.branches.is_closed(pad):
            return NO_ANSWER
        by_middleware = caller.f_globals.get("__name__", "").startswith("langchain.agents.")
        slot, messages = pad.own_slot, messages_in(task_value("messages"))
        # A hook may have added what reviewers must not see, so only the model's own call is shown.
        call = slot.call if slot and slot.running and same(slot.running["args"], slot.call["args"]) else None
        shows = digest_of_shown(value, call)
        reply = latest_reply(messages)
        calls = with_unique_ids(reply) if reply and by_middleware and not slot else None
        with self._lock:
            answer = self._answer(pad, value, shows)
            if answer is NO_ANSWER and self._old_names:  # a renamed node may show its own name
                before = _renamed(displayable(value), self._old_names)
                answer = self._answer(pad, before, digest_of_shown(before, call))
        self._detect_repeated_effect(pad, caller, answered=answer is not NO_ANSWER)
        if answer is NO_ANSWER:
            site = Site(
                interrupt=pad.interrupt_id(),
                value=digest_of_shown(value),
                shows=shows,
                ns=pad.ns,
                graph=pad.graph,
                slot=pad.slot.key if pad.slot else None,
                call=slot.call if slot else None,
                shows_call=call is not None,
                calls=[slot.call] if slot and by_middleware else calls,
                messages=messages,
            )
            self.sites.append(site)
        elif reply and calls:
            reply.tool_calls = calls  # the middleware sends each decision to its call by id
        return answer

    def _detect_repeated_effect(self, pad: Scratchpad, caller: FrameType, *, answered: bool) -> None:
        """Records code that ran after a new approval, in a task that now pauses and would repeat it."""
        progress = (len(pad.used), len(pad.counted))
        if answered:
            fresh = self._fresh.get((pad.key, pad.used[-1]))
            if fresh and any(one.approved and one.approval().answer is None for _, one in fresh.settled):
                self._approved_at[pad.key] = (progress, calls_to(caller))
            return
        then, yes = self._approved_at.get(pad.key, (None, []))
        # If a tool or task has run since, that is taken to be what the approval was for.
        if then == progress and (effect := effect_between(yes, calls_to(caller))):
            self.would_repeat = (pad.node, effect)

    def _answer(self, pad: Scratchpad, value: Any, shows: str) -> Any:
        given = self._given.setdefault(pad.key, [])
        for place, (was_for, _) in enumerate(given):
            if was_for == shows and place not in pad.used:
                if (pad.key, place) in self._fresh:  # a retry policy is running the task again
                    raise HitlError(f"{pad.node} failed after its approval, which is good for one attempt.")
                return self._use_answer(pad, place)
        if self.notes.by_position and len(pad.resume) < len(pad.stored):
            answer = pad.stored[len(pad.resume)]
        elif fresh := next((one for one in self._unused if _is_for(one.wait, pad, value, shows)), None):
            self._unused.remove(fresh)
            self._fresh[pad.key, len(given)] = fresh
            answer = fresh.value
            if (slot := pad.own_slot) and not slot.running:
                slot.approved_args = _arguments_in(fresh, value, slot.call)
        else:
            return NO_ANSWER
        given.append((shows, answer))
        return self._use_answer(pad, len(given) - 1)

    def _use_answer(self, pad: Scratchpad, place: int) -> Any:
        pad.used.append(place)
        when_tool_ends(pad, partial(self._spend, pad.key, place))
        return self._given[pad.key][place][1]

    def _spend(self, key: str, place: int) -> None:
        """The tool that it was for is not run again, and no other may take it."""
        self._given[key][place] = (_SPENT, None)

    def is_in_force(self, action: Action) -> bool:
        """Whether an `interrupt()` has returned it, and the tool that asked, if any, has not ended."""
        with self._lock:
            return any(
                self._given[key][place][0] != _SPENT
                for (key, place), answer in self._fresh.items()
                if any(one is action for _, one in answer.settled)
            )

    def was_given(self, action: Action) -> bool:
        """False for an answer that no `interrupt()` has taken."""
        return not any(action is one for answer in self._unused for _, one in answer.settled)

    async def once(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        if key in self.notes.results:
            return self._store.thaw(self.notes.results[key])
        result = self._results[key] = await work()
        return result

    def forget(self, key: str) -> None:
        self._results.pop(key, None)

    def notes_for(self, waits: Sequence[Wait], *, by_position: bool = False) -> Notes:
        """The notes about the tasks that wait now."""
        tasks = {wait.task for wait in waits if wait.task}
        places = {wait.ns for wait in waits if wait.ns}

        def kept(entries: dict[str, Any]) -> dict[str, Any]:
            return {
                key: entry
                for key, entry in entries.items()
                if any(task in key for task in tasks) or any(map(key.startswith, places))
            }

        freeze = self._store.freeze
        answers = {
            key: [[shows, frozen] for shows, answer in given if shows and (frozen := freeze(answer))]
            for key, given in kept(self._given).items()
        }
        results = {key: frozen for key, one in kept(self._results).items() if (frozen := freeze(one))}
        in_vain = bool(self._answers) and len(self._unused) == len(self._answers)
        return Notes(
            answers=answers,
            results=kept(self.notes.results) | results,
            tools=kept(self.tools.ended),
            numbers=kept(self.numbers.given()),
            begun=kept(self.notes.begun),
            undivided=[task for task in self.notes.undivided if task in tasks],
            by_position=by_position,
            in_vain=self.notes.in_vain + 1 if in_vain else 0,
        )


def _is_for(wait: Wait, pad: Scratchpad, value: Any, shows: str) -> bool:
    if wait.ns is not None:
        return (wait.ns, wait.slot, wait.shows) == (pad.ns, pad.slot and pad.slot.key, shows)
    # It was read from a checkpoint, which knows a place only by its interrupt's id.
    is_here = wait.interrupt in (pad.interrupt_id(), pad.interrupt_id(0))
    return is_here and wait.shows == digest_of_shown(value)


def _renamed(value: Json, names: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _renamed(one, names) for key, one in value.items()}
    return names.get(value, value) if isinstance(value, str) else value


def _arguments_in(answer: Answer, value: Any, call: ToolCall) -> Json:
    """The arguments of `call` as they were approved, if the hook that asked showed them."""
    wait, action = answer.settled[0]
    if not action.approved:
        return None
    if wait.form == "inbox" and wait.name == call["name"]:
        return action.approval().payload
    if wait.form == "bare" and _holds(displayable(value), displayable(call["args"])):
        return call["args"]
    return None


def _holds(whole: Json, part: dict[str, Json]) -> bool:
    if isinstance(whole, dict) and part and all(same(whole.get(name), one) for name, one in part.items()):
        return True
    members = whole.values() if isinstance(whole, dict) else whole if isinstance(whole, list) else ()
    return any(_holds(one, part) for one in members)
