"""Durable approval for Pydantic AI agents."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from hitl_client._client import Client
from hitl_client._errors import ConfigurationError
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Action, Ask
from hitl_client.adapters._asks import parsed_arguments, tool_ask
from hitl_client.adapters._claims import Claims, notice, refusal, shown
from hitl_client.adapters._core import Adapter, Ended, Misfit, Outcome, Paused, needs_extra

with needs_extra("pydantic-ai"):
    from pydantic_ai import (
        AgentRunResult,
        DeferredToolRequests,
        DeferredToolResults,
        FunctionToolset,
        RunContext,
        ToolApproved,
        ToolDefinition,
        ToolDenied,
        messages,
    )
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

__all__ = ["DurableAgent"]

Prompt = str | Sequence[messages.UserContent] | None
History = Sequence[messages.ModelMessage] | None


class DurableAgent(Adapter):
    """A Pydantic AI agent whose tool approvals park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for the agent's `run`, such as `deps`. It is called in each process, and
    what it returns is never sent. `on_finish(outcome)` is called wherever the agent ends.
    """

    _framework = "pydantic-ai"
    _distribution = "pydantic-ai-slim"

    def __init__(
        self,
        name: str,
        agent: AbstractAgent[Any, Any],
        *,
        version: int | str = 1,
        options: Callable[[Any], Any] | None = None,
        on_finish: Callable[[Outcome], Any] | None = None,
        client: Client | None = None,
    ) -> None:
        super().__init__(name, version=version, options=options, on_finish=on_finish, client=client)
        self._agent = agent

    async def run(
        self,
        prompt: Prompt,
        *,
        message_history: History = None,
        data: Json = None,
        title: str | None = None,
        callback_url: str | None = None,
    ) -> Outcome:
        """Runs the agent until it ends or needs a person. `data` is JSON that stays with the run."""
        gate = _Gate()
        keywords = self._keywords(await self._options(ASYNC, data), gate, message_history)
        leg = self._leg(await self._agent.run(prompt, **keywords), gate)
        return await self._started(ASYNC, leg, data, title=title, callback_url=callback_url)

    def run_sync(
        self,
        prompt: Prompt,
        *,
        message_history: History = None,
        data: Json = None,
        title: str | None = None,
        callback_url: str | None = None,
    ) -> Outcome:
        """As `run`, blocking."""
        gate = _Gate()
        keywords = self._keywords(block(self._options(BLOCKING, data)), gate, message_history)
        leg = self._leg(self._agent.run_sync(prompt, **keywords), gate)
        return block(self._started(BLOCKING, leg, data, title=title, callback_url=callback_url))

    def _keywords(self, options: dict[str, Any], gate: "_Gate", history: History) -> dict[str, Any]:
        keywords = {**options, "capabilities": [*options.get("capabilities", ()), gate]}
        output_type = options.get("output_type") or self._agent.output_type
        if not _can_defer(output_type):
            keywords["output_type"] = [output_type, DeferredToolRequests]
        return {**keywords, "message_history": history}

    def _declared_tools(self) -> set[str]:
        """Those that are known without running the agent."""
        toolsets = (one for one in self._agent.toolsets if isinstance(one, FunctionToolset))
        return {name for toolset in toolsets for name in toolset.tools}

    def _leg(self, result: AgentRunResult[Any], gate: "_Gate") -> Ended | Paused:
        requests = result.output
        if not isinstance(requests, DeferredToolRequests):
            return Ended(result, requests)
        transcript, declared = list(_transcript(result.all_messages())), self._declared_tools()
        calls: list[Json] = []
        asks: list[Ask] = []
        for call in (*requests.approvals, *requests.calls):
            name, kind = call.tool_name, requests.kind(call.tool_call_id)
            if kind == "external":
                raise ConfigurationError(
                    f"{name} waits for an external result, which is not a person's to give."
                )
            tool = gate.tools.get(name)
            calls.append({"id": call.tool_call_id, "name": name, "kind": kind, "declared": name in declared})
            asks.append(
                tool_ask(
                    name,
                    _arguments(call),
                    transcript,
                    description=tool.description if tool else None,
                    schema=tool.parameters_json_schema if tool else None,
                    question=kind == "question",
                )
            )
        return Paused(result, {"messages": result.all_messages_json().decode(), "calls": calls}, asks)

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        declared = self._declared_tools()
        for call, action in zip(parked["calls"], actions, strict=True):
            if action.approved and call["declared"] and call["name"] not in declared:
                raise Misfit(f"the agent no longer has the tool {call['name']}")
        history = messages.ModelMessagesTypeAdapter.validate_json(parked["messages"])
        return partial(self._answer, parked["calls"], history, options)

    async def _answer(
        self, calls: list[Json], history: History, options: dict[str, Any], claims: Claims
    ) -> Ended | Paused:
        results, gate, notices = DeferredToolResults(), _Gate(claims=claims), []
        for call, action in zip(calls, claims.actions, strict=True):
            if call["kind"] == "question":
                results.calls[call["id"]] = action.approval().answer if action.approved else refusal(action)
            elif not action.approved:
                results.approvals[call["id"]] = ToolDenied(refusal(action))
            else:
                decision = action.approval()
                edit = decision.payload if decision.edited else None
                results.approvals[call["id"]] = ToolApproved(override_args=edit)
                gate.approved[call["id"]] = action
            if action.approved and (text := notice(action.approval())):
                notices.append(f"About your call {call['id']} to {call['name']}: {text}")
        # As a prompt, a notice leaves the result's type alone, and arrives even if the tool fails.
        result = await self._agent.run(
            "\n".join(notices) or None,
            deferred_tool_results=results,
            **self._keywords(options, gate, history),
        )
        return self._leg(result, gate)


@dataclass
class _Gate(AbstractCapability[Any]):
    """Notes the tools that the model is offered, and runs each approved call under its claim."""

    claims: Claims | None = None
    approved: dict[str, Action] = field(default_factory=dict)
    tools: dict[str, ToolDefinition] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        # So that a capability which retries cannot run a call twice.
        return CapabilityOrdering(position="innermost")

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self.tools.update((tool.name, tool) for tool in tool_defs)
        return tool_defs

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: messages.ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        action = self.approved.get(call.tool_call_id) if ctx.tool_call_approved else None
        if not (action and self.claims):
            return await handler(args)
        return await self.claims.call(
            ASYNC, action, partial(handler, args), record=_recorded, replay=lambda output: output, say=str
        )


def _recorded(result: Any) -> Json:
    return shown(result.return_value if isinstance(result, messages.ToolReturn) else result)


def _can_defer(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, (list, tuple)) else get_args(output_type)
    return output_type is DeferredToolRequests or any(map(_can_defer, members))


def _arguments(call: messages.ToolCallPart) -> Json:
    return shown(call.args) if isinstance(call.args, dict) else parsed_arguments(call.args)


def _transcript(history: Sequence[messages.ModelMessage]) -> Iterator[Json]:
    """Without system prompts and instructions, which are often built from `deps`."""
    for part in (part for message in history for part in message.parts):
        match part:
            case messages.UserPromptPart(content=content):
                yield {"role": "user", "content": shown(content)}
            case messages.TextPart(content=content):
                yield {"role": "assistant", "content": content}
            case messages.ToolCallPart():
                call = {"id": part.tool_call_id, "name": part.tool_name, "args": _arguments(part)}
                yield {"role": "assistant", "tool_calls": [call]}
            case messages.ToolReturnPart() | messages.RetryPromptPart():
                about = {"name": part.tool_name, "tool_call_id": part.tool_call_id}
                yield {"role": "tool", **about, "content": shown(part.content)}
