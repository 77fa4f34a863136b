"""Reads and corrects Pydantic AI's messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from uuid import uuid4

from pydantic_ai import messages

from hitl_client._json import Json
from hitl_client.adapters._values import displayable
from hitl_client.adapters.pydantic_ai._arguments import payload_of

History = Sequence[messages.ModelMessage]


def conversation_of(history: History) -> str | None:
    return next(filter(None, (message.conversation_id for message in reversed(history))), None)


def open_calls(history: History) -> list[messages.ToolCallPart]:
    """The calls in the model's last response that have no result."""
    answered: set[str | None] = set()
    for message in reversed(history):
        if isinstance(message, messages.ModelResponse):
            return [call for call in message.tool_calls if call.tool_call_id not in answered]
        answered |= {getattr(part, "tool_call_id", None) for part in message.parts}
    return []


def with_distinct_ids(response: messages.ModelResponse) -> messages.ModelResponse:
    """Pydantic AI takes decisions by id, so it cannot resume a call that shares one with another."""
    parts, seen = list(response.parts), set()
    for at, part in enumerate(parts):
        if isinstance(part, messages.ToolCallPart):
            if part.tool_call_id in seen:
                parts[at] = replace(part, tool_call_id=f"call_{uuid4().hex}")
            seen.add(part.tool_call_id)
    return response if len(seen) == len(response.tool_calls) else replace(response, parts=parts)


def transcript_of(history: History) -> Iterator[Json]:
    """Without system prompts and instructions, which are often built from `deps`."""
    for part in (part for message in history for part in message.parts):
        match part:
            case messages.UserPromptPart(content=content):
                yield {"role": "user", "content": displayable(content)}
            case messages.TextPart(content=content):
                yield {"role": "assistant", "content": content}
            case messages.ToolCallPart():
                call = {"id": part.tool_call_id, "name": part.tool_name, "args": payload_of(part)}
                yield {"role": "assistant", "tool_calls": [call]}
            case messages.ToolReturnPart() | messages.RetryPromptPart():
                about = {"name": part.tool_name, "tool_call_id": part.tool_call_id}
                yield {"role": "tool", **about, "content": displayable(part.content)}
