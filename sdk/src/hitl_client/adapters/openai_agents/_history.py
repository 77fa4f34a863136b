"""Reads and mends the SDK's conversation items."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hitl_client._json import Json
from hitl_client.adapters._claims import shown


def open_calls(items: Sequence[Any]) -> list[str]:
    """The ids of function calls that have no result."""
    waiting: dict[str, None] = {}
    for item in map(shown, items):
        if item.get("type") == "function_call":
            waiting[item["call_id"]] = None
        elif item.get("type") == "function_call_output":
            waiting.pop(item["call_id"], None)
    return list(waiting)


def results(call_ids: Sequence[str], told: Callable[[str], str]) -> list[Any]:
    return [{"type": "function_call_output", "call_id": one, "output": told(one)} for one in call_ids]


def with_results(items: Sequence[Any], told: Callable[[str], str]) -> list[Any]:
    """Some providers want a call's result before the user's next message."""
    if not (call_ids := open_calls(items)):
        return list(items)
    end = 1 + max(at for at, item in enumerate(items) if "call_id" in shown(item))
    return [*items[:end], *results(call_ids, told), *items[end:]]


def transcript_of(items: Sequence[Any]) -> Iterator[Json]:
    """Without system and developer messages, which are often built from the run context."""
    for item in map(shown, items):
        role = item.get("role")
        if role in ("user", "assistant"):
            yield {"role": role, "content": item.get("content")}
        elif item.get("type") == "function_call":
            call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": item.get("arguments")}
            yield {"role": "assistant", "tool_calls": [call]}
        elif item.get("type") == "function_call_output":
            yield {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
        elif role is None and item.get("type") != "reasoning":
            yield {"role": "tool" if "output" in item else "assistant", "content": [item]}
