"""Reads a graph's messages, and the tool calls in them."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, ToolMessage
from langgraph.types import Command

from hitl_client._json import Json
from hitl_client.adapters._values import displayable, with_plain_floats


def digest(value: Any) -> str:
    """Of a value as people are shown it."""
    text = json.dumps(with_plain_floats(displayable(value)), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def call_digest(call: Mapping[str, Any]) -> str:
    return digest([call["name"], call["args"]])


def messages_in(values: Any) -> list[BaseMessage]:
    held = values.get("messages") if isinstance(values, dict) else getattr(values, "messages", values)
    return [one for one in held if isinstance(one, BaseMessage)] if isinstance(held, Sequence) else []


def without_messages(values: Any) -> Any:
    """For showing a state beside its transcript."""
    if isinstance(values, dict) and messages_in(values):
        return {key: value for key, value in values.items() if key != "messages"}
    return values


def latest_reply(values: Any) -> AIMessage | None:
    return next((one for one in reversed(messages_in(values)) if isinstance(one, AIMessage)), None)


def turn_of(values: Any) -> str | None:
    """The id of the message that holds the latest calls, since some models reuse call ids."""
    reply = latest_reply(values)
    return reply.id if reply else None


def open_calls(values: Any) -> list[ToolCall]:
    """The model's latest tool calls that have no result yet."""
    answered = set()
    for message in reversed(messages_in(values)):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []


def with_unique_ids(reply: AIMessage) -> list[ToolCall]:
    """Its calls, with an id of their own for those that have none or share one. Alike in each attempt."""
    uses = Counter(call["id"] for call in reply.tool_calls)
    return [
        call if call["id"] and uses[call["id"]] == 1 else {**call, "id": f"call_{digest([reply.id, place])}"}
        for place, call in enumerate(reply.tool_calls)
    ]


def transcript_of(values: Any) -> list[Json]:
    """Without system messages and tools' artifacts, which are often built from the run's context."""
    transcript = []
    for message in messages_in(values):
        entry = {"role": {"human": "user", "ai": "assistant"}.get(message.type, message.type)}
        entry["content"] = displayable(message.content)
        for extra in ("name", "tool_call_id", "tool_calls"):
            if value := getattr(message, extra, None):
                entry[extra] = displayable(value)
        if not isinstance(message, SystemMessage):
            transcript.append(entry)
    return transcript


def result_of(call: ToolCall, content: Any, **more: Any) -> ToolMessage:
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"] or "", **more)


def with_notice(result: Any, call_id: str | None, text: str) -> Any:
    if not text:
        return result
    if isinstance(result, list):
        return [with_notice(one, call_id, text) for one in result]
    if isinstance(result, Command) and isinstance(result.update, dict) and "messages" in result.update:
        messages = with_notice(result.update["messages"], call_id, text)
        return replace(result, update={**result.update, "messages": messages})
    if not isinstance(result, ToolMessage) or result.tool_call_id != call_id:
        return result
    if isinstance(result.content, str):
        return result.model_copy(update={"content": f"{text}\n\n{result.content}"})
    return result.model_copy(update={"content": [{"type": "text", "text": text}, *result.content]})
