"""Reads and completes the SDK's conversation items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from hitl_client._json import Json
from hitl_client.adapters._values import displayable

_HOSTED = "mcp_approval_request"
_CALLS = ("function_call", "custom_tool_call", "shell_call", "apply_patch_call", _HOSTED)


def open_calls(items: Sequence[Any]) -> dict[str, str]:
    """The type of each call that has no result, by its id."""
    waiting: dict[str, str] = {}
    for item in map(displayable, items):
        if item.get("type") in _CALLS:
            waiting[_call_id(item)] = item["type"]
        else:
            waiting.pop(_call_id(item), None)
    return waiting


def results(calls: Mapping[str, str], told: Callable[[str], str]) -> list[Any]:
    return [_result(kind, call_id, told(call_id)) for call_id, kind in calls.items()]


def with_results(items: Sequence[Any], told: Callable[[str], str]) -> list[Any]:
    """Some providers want a call's result before the user's next message."""
    if not (calls := open_calls(items)):
        return list(items)
    end = 1 + max(at for at, item in enumerate(items) if _call_id(displayable(item)) is not None)
    return [*items[:end], *results(calls, told), *items[end:]]


def _call_id(item: Json) -> Any:
    own = "id" if item.get("type") == _HOSTED else "call_id"
    return item.get(own, item.get("approval_request_id"))


def _result(kind: str, call_id: str, text: str) -> Json:
    if kind == _HOSTED:
        answer = {"approval_request_id": call_id, "approve": False, "reason": text}
        return {"type": "mcp_approval_response", **answer}
    result: Json = {"type": f"{kind}_output", "call_id": call_id, "output": text}
    if kind == "shell_call":
        result["output"] = [{"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}]
    elif kind == "apply_patch_call":
        result["status"] = "failed"
    return result


def transcript_of(items: Sequence[Any]) -> Iterator[Json]:
    """Without system and developer messages, which are often built from the run context."""
    for item in map(displayable, items):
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
