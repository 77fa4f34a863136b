"""Stores and restores a run's state, without the application's context."""

import json
from typing import Any

from agents import Agent, RunContextWrapper, RunState
from agents.run_state import MCP_APPROVAL_SCHEMA_VERSION

from hitl_client._errors import UnsafeShape
from hitl_client._json import Json
from hitl_client.adapters.openai_agents._internals import allow_twins, keep_agent_tools_approved


def stored(state: RunState[Any]) -> str:
    twins = allow_twins(state)
    document = _with_context(state.to_json(context_serializer=lambda _: {}), None)
    if twins and document["$schemaVersion"] == MCP_APPROVAL_SCHEMA_VERSION:  # the SDK could not restore it
        raise UnsafeShape(
            f"Two agents wait on calls to {twins[0].name} with the same arguments and id, "
            "in a run with an agent that sets `tool_needs_approval` in `mcp_config`",
            "Set `require_approval` on the MCP server instead, or give each call an id of its own.",
        )
    return json.dumps(document)


async def restored(agent: Agent[Any], text: str, context: Any) -> RunState[Any]:
    """The SDK hands `context_override` to the outermost run alone."""
    own = context.context if isinstance(context, RunContextWrapper) else context
    document = _with_context(json.loads(text), {})
    state = await RunState.from_json(
        agent, document, context_override=context, context_deserializer=lambda _: own
    )
    allow_twins(state)
    keep_agent_tools_approved(state)
    return state


def _with_context(value: Json, context: Json) -> Json:
    """The SDK writes the run context into the state, and into that of each nested agent."""
    if isinstance(value, list):
        return [_with_context(item, context) for item in value]
    if not isinstance(value, dict):
        return value
    if "$schemaVersion" in value and "context" in value:
        value = {**value, "context": {**value["context"], "context": context, "context_meta": None}}
    return {key: _with_context(item, context) for key, item in value.items()}
