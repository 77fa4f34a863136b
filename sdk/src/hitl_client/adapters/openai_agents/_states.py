"""Stores and restores a run's state, and finds which of its nested runs waits on each call.

Like `_internals`, this uses the SDK's private names.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents import Agent, RunContextWrapper, RunState, ToolApprovalItem, UserError
from agents.agent_tool_state import peek_agent_tool_run_result
from agents.run_state import MCP_APPROVAL_SCHEMA_VERSION, _NestedApprovalOwner

from hitl_client._errors import UnsafeShape
from hitl_client._json import Json
from hitl_client.adapters._tools import Misfit


@dataclass(frozen=True)
class Waiting:
    """A call, and the state of the run that made it. `RunState.approve` would look for that by id."""

    item: ToolApprovalItem
    state: RunState[Any]

    @property
    def context(self) -> RunContextWrapper[Any]:
        assert self.state._context
        return self.state._context

    @property
    def key(self) -> tuple[int, str | None]:
        return key_of(self.context, self.item.call_id)


class _WithTwins(RunState[Any]):
    """The SDK gives up where nested runs wait on calls that are alike in every way, even in their id.

    It looks for a call's run only to see that the call is decided. All of them are, so any will do.
    """

    def _find_nested_approval_owner(self, approval_item: ToolApprovalItem, **how: Any) -> Any:
        try:
            return super()._find_nested_approval_owner(approval_item, **how)
        except UserError:
            for one in _nested_in(self):
                if self._approval_items_match(one.item, approval_item):
                    return _NestedApprovalOwner(one.state, one.item, None, "")
            raise


def key_of(context: RunContextWrapper[Any], call_id: str | None) -> tuple[int, str | None]:
    """Tells apart calls with one id in several runs of an agent. A run's tools share its approvals."""
    return id(context._approvals), call_id


def stored(state: RunState[Any]) -> str:
    twins = _allow_twins(state)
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
    _allow_twins(state)
    _keep_agent_tools_approved(state)
    return state


def waiting_in(state: RunState[Any]) -> list[Waiting]:
    """In the order of `get_interruptions`. Calls that are alike in every way are paired in order."""
    nested, found = _nested_in(state), []
    for item in getattr(state._current_step, "interruptions", ()):
        alike = [at for at, one in enumerate(nested) if state._approval_items_match(one.item, item)]
        if alike:
            found.append(nested.pop(alike[0]))
        elif item.agent is state._current_agent:
            found.append(Waiting(item, state))
        else:  # the SDK only logs that it could not restore a nested run
            raise Misfit(f"the run of the agent {item.agent.name} can no longer be restored")
    return found


def _children(state: RunState[Any]) -> Iterator[tuple[str, RunState[Any]]]:
    """Its paused `as_tool` runs, each with the id of the call that began it."""
    for run in getattr(state._last_processed_response, "functions", ()):
        result = peek_agent_tool_run_result(run.tool_call, scope_id=state._agent_tool_state_scope_id)
        if result and result.interruptions:
            yield run.tool_call.call_id, result.to_state()


def _nested_in(state: RunState[Any]) -> list[Waiting]:
    return [one for _, child in _children(state) for one in waiting_in(child)]


def _allow_twins(state: RunState[Any]) -> list[ToolApprovalItem]:
    """Returns the calls that have a twin."""
    twins = [one for _, child in _children(state) for one in _allow_twins(child)]
    for item in state.get_interruptions():
        try:
            RunState._find_nested_approval_owner(state, item)
        except UserError:
            twins.append(item)
            state.__class__ = _WithTwins
    return twins


def _keep_agent_tools_approved(state: RunState[Any]) -> None:
    """The SDK forgets that an agent's start was approved if a call inside it has the same id."""
    for call_id, child in _children(state):
        assert state._context
        state._context._restored_unbound_approval_call_ids.discard(call_id)
        _keep_agent_tools_approved(child)


def _with_context(value: Json, context: Json) -> Json:
    """The SDK writes the run context into the state, and into that of each nested agent."""
    if isinstance(value, list):
        return [_with_context(item, context) for item in value]
    if not isinstance(value, dict):
        return value
    if "$schemaVersion" in value and "context" in value:
        value = {**value, "context": {**value["context"], "context": context, "context_meta": None}}
    return {key: _with_context(item, context) for key, item in value.items()}
