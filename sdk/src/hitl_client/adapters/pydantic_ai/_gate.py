"""Takes each gated call through the last check: after all hooks, and again beneath all toolsets."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    DeferredToolRequests,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolsetTool,
    UserError,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

from hitl_client._approvals import Approvals
from hitl_client._errors import NotRun, UnsafeShape, describe
from hitl_client._io import ASYNC
from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims, ToolError, not_run, shown
from hitl_client.adapters.pydantic_ai._arguments import Arguments, jsonable
from hitl_client.adapters.pydantic_ai._toolsets import around_body, is_checked, may_be_a_wrappers_own

_CANNOT_DEFER = "`DeferredToolRequests` is not among output types"
_ANSWERED = "A toolset around the tool answered the call, or refused it."


@dataclass(eq=False)
class Gate:
    """One leg's. `asked_twice` holds the ids of calls that are refused, not asked again, if they differ."""

    claims: Claims | None = None
    asked_twice: set[str] = field(default_factory=set)
    stopped: dict[str, Json] = field(default_factory=dict)  # the payloads to ask about, by call id
    under_way: set[str | None] = field(default_factory=set)
    _calls: dict[str, Arguments] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=set)

    def capabilities(self) -> list[AbstractCapability[Any]]:
        return [_Outermost(self), _Innermost(self)]

    def note(self, ctx: RunContext[Any], call: ToolCallPart, raw: Any) -> None:
        tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
        self._calls[call.tool_call_id] = Arguments(call, tools[call.tool_name], raw, ctx.validation_context)
        self._taken.discard(call.tool_call_id)  # models use an id again in a later turn
        self.stopped.pop(call.tool_call_id, None)

    def arguments_of(self, call_id: str, name: str) -> Arguments:
        if call_id not in self._calls:
            raise UnsafeShape(
                f"The gated tool {name} is called by code that skips the agent's hooks",
                "Let the model call it.",
            )
        return self._calls[call_id]

    async def run(
        self, toolset: AbstractToolset[Any], name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any
    ) -> Any:
        call_id = ctx.tool_call_id or ""
        arguments = self.arguments_of(call_id, name)
        approvals = self.claims.approvals if self.claims else Approvals()
        try:
            action = approvals.take(arguments.about_to_run(args))
        except NotRun as stopped:
            payload = arguments.payload_for(jsonable(args))
            if payload is None or call_id in self._taken | self.asked_twice:
                raise ToolFailed(not_run(stopped)) from None
            self.stopped[call_id] = payload
            raise ApprovalRequired from None
        assert self.claims  # there was an approval
        attempt = _Attempt(action, arguments, None if may_be_a_wrappers_own(tool) else _ANSWERED)
        toolset, tool = around_body(toolset, tool, attempt.body)
        self._taken.add(call_id)
        self.under_way.add(call_id)
        try:
            return await attempt.claimed(self.claims, partial(toolset.call_tool, name, args, ctx, tool))
        finally:
            self.under_way.discard(call_id)


@dataclass(eq=False)
class _Outermost(AbstractCapability[Any]):
    """Sees every call, even to a tool that another capability's toolset adds and runs."""

    gate: Gate

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gated(toolset, self.gate)

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        self.gate.note(ctx, call, args)
        return await handler(args)


@dataclass(eq=False)
class _Innermost(AbstractCapability[Any]):
    """Sees what the validator is given, and any call that another capability's toolset makes by itself."""

    gate: Gate

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gated(toolset, self.gate)

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        self.gate.note(ctx, call, args)
        return args


@dataclass
class _Gated(WrapperToolset[Any]):
    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        # The flag is only a claim that someone approved: a handler in the process can set it too.
        gated = ctx.tool_call_approved or tool.tool_def.kind == "unapproved"
        checked = ctx.tool_call_id in self.gate.under_way and is_checked(tool)
        call = partial(self.gate.run, self.wrapped) if gated and not checked else self.wrapped.call_tool
        try:
            result = await call(name, tool_args, ctx, tool)
        except UserError as error:
            if _CANNOT_DEFER in str(error):
                raise _delegate_cannot_wait(name) from error
            raise
        if isinstance(getattr(result, "output", result), DeferredToolRequests):
            raise _delegate_cannot_wait(name)
        return result


def _delegate_cannot_wait(tool: str) -> UnsafeShape:
    return UnsafeShape(
        f"The tool {tool} runs another agent, whose own call waits for approval and cannot be parked",
        f"Give the gated tool to the outer agent, or require approval for {tool} itself.",
    )


@dataclass
class _Attempt:
    """An approved call on its way through the toolsets, which may change it, repeat it or answer it.

    The model gets what the toolsets made of the call. The record gets what became of the body.
    """

    action: Action
    arguments: Arguments
    why_not_run: str | None
    started: bool = False
    returned: bool = False
    failure: str = "A toolset stopped waiting for the tool."

    async def body(self, args: dict[str, Any], run: Callable[[], Awaitable[Any]]) -> Any:
        if self.started:
            raise ToolFailed("This call was not repeated, since an approval is for one attempt.")
        try:
            self.arguments.about_to_run(args).require(self.action.approval())
        except NotRun as stopped:
            self.why_not_run = str(stopped)
            raise ToolFailed(not_run(stopped)) from None
        self.started, self.why_not_run = True, None
        try:
            result = await run()
        except Exception as error:
            self.failure = describe(error)
            raise
        self.returned = True
        return result

    async def claimed(self, claims: Claims, through_toolsets: Callable[[], Awaitable[Any]]) -> Any:
        raised_by_toolsets: list[Exception] = []

        async def work() -> Any:
            try:
                return await through_toolsets()
            except Exception as error:
                if not (self.returned or self.why_not_run):
                    raise
                raised_by_toolsets.append(error)

        result = await claims.call(
            ASYNC,
            self.action,
            work,
            record=self._recorded,
            replay=lambda output: output,
            say=str,
            unused=lambda _: self.why_not_run,
        )
        if raised_by_toolsets:
            raise raised_by_toolsets[0]
        return result

    def _recorded(self, result: Any) -> Json:
        if self.started and not self.returned:
            raise ToolError(self.failure)
        return shown(result.return_value if isinstance(result, ToolReturn) else result)
