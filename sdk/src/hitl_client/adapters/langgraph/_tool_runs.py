"""Keeps an approved tool from running again when LangGraph reruns the code around it."""

import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from langgraph.errors import GraphBubbleUp

from hitl_client._errors import HitlError, describe
from hitl_client._json import Json
from hitl_client.adapters.langgraph._internals import Scratchpad
from hitl_client.adapters.langgraph._messages import digest
from hitl_client.adapters.langgraph._store import Store


class _Running(NamedTuple):
    pad: Scratchpad
    key: str
    spending: list[Callable[[], None]]  # for the answers given inside it


_running: ContextVar[tuple[_Running, ...]] = ContextVar("running_tools", default=())  # outermost first


def when_tool_ends(pad: Scratchpad, spend: Callable[[], None]) -> None:
    """Calls `spend` once the tool call that this is inside, if any, has returned or failed."""
    for call in _around(pad):
        call.spending.append(spend)


def _around(pad: Scratchpad) -> list[_Running]:
    return [call for call in _running.get() if call.pad is pad]


class ToolRuns:
    """The calls that asked, or came after an answer, and have ended. Keys begin with the task's namespace."""

    def __init__(self, store: Store, earlier: dict[str, Json]) -> None:
        self._store = store
        self.ended = dict(earlier)
        self._errors: dict[str, Exception] = {}
        self._lock = threading.Lock()

    async def run(self, pad: Scratchpad, name: str, given: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        # Calls inside a call are counted apart, since they are not made again once that has ended.
        place = outer[-1].key if (outer := _around(pad)) else pad.key
        call = f"{place}|{digest([name, given])}"
        with self._lock:
            pad.used.append(call)
            key = f"{call}|{pad.used.count(call)}"
        if key in self.ended:
            return self._replayed(pad, self.ended[key])
        if call in self.ended:  # an approval is good for one attempt
            cause = self.ended[call]["failed"]
            raise self._errors.get(call) or HitlError(f"This call failed in an earlier attempt: {cause}")

        spending: list[Callable[[], None]] = []
        after_answer, counted = bool(pad.resume), len(pad.counted)
        token = _running.set((*_running.get(), _Running(pad, key, spending)))
        try:
            result = await run()
        except GraphBubbleUp:
            spending.clear()  # it will need its answers again
            raise
        except Exception as error:
            if spending:
                self._errors[call], self.ended[call] = error, {"failed": describe(error)}
            raise
        finally:
            _running.reset(token)
            for spend in spending:
                spend()
        if (spending or after_answer) and (frozen := self._store.freeze(result)):
            self.ended[key] = {"result": frozen, "counted": pad.counted[counted:]}
        return result

    def _replayed(self, pad: Scratchpad, record: Json) -> Any:
        for counter in record["counted"]:  # so that later sub-agents and tasks keep their numbers
            getattr(pad, counter)()
        return self._store.thaw(record["result"])
