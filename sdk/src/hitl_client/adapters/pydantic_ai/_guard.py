"""Takes each gated call through the last check: after all hooks, and again beneath all toolsets."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    DeferredToolRequests,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolsetTool,
    UserError,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

from hitl_client._errors import NotRun, UnsafeShape
from hitl_client._json import Json
from hitl_client.adapters._notices import not_run
from hitl_client.adapters.pydantic_ai._arguments import Arguments, jsonable
from hitl_client.adapters.pydantic_ai._attempts import Attempt
from hitl_client.adapters.pydantic_ai._history import with_distinct_ids
from hitl_client.adapters.pydantic_ai._internals import is_checked

_CANNOT_DEFER = "`DeferredToolRequests` is not among output types"


@dataclass(eq=False)
class CallGuard:
    """The last check for one invocation. `attempts` holds the approved calls, by id, until they begin."""

    attempts: dict[str, Attempt] = field(default_factory=dict)
    stopped: dict[str, Json] = field(default_factory=dict)  # the payloads to ask about, by call id
    _calls: dict[str, Arguments] = field(default_factory=dict)
    _begun: dict[str | None, Attempt] = field(default_factory=dict)

    def capabilities(self) -> list[AbstractCapability[Any]]:
        return [_Outermost(self), _Innermost(self)]

    def note(self, ctx: RunContext[Any], call: ToolCallPart, raw: Any) -> None:
        tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
        self._calls[call.tool_call_id] = Arguments(call, tools[call.tool_name], raw, ctx.validation_context)
        self.stopped.pop(call.tool_call_id, None)  # models use an id again in a later turn

    def arguments_of(self, call_id: str, name: str) -> Arguments:
        if call_id not in self._calls:
            raise UnsafeShape(
                f"The gated tool {name} is called by code that skips the agent's hooks",
                "Let the model call it.",
            )
        return self._calls[call_id]

    def is_checking(self, call_id: str | None) -> bool:
        return call_id in self._begun and self._begun[call_id].in_toolsets

    async def execute(self, call_id: str, through_hooks: Callable[[], Awaitable[Any]]) -> Any:
        """The claim is held around the hooks, so that what they redact stays off the server."""
        if not (attempt := self.attempts.pop(call_id, None)):
            return await through_hooks()

        async def begun() -> Any:
            self._begun[call_id] = attempt
            try:
                return await through_hooks()
            finally:
                del self._begun[call_id]

        return await attempt.claimed(begun)

    async def run(
        self, toolset: AbstractToolset[Any], name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any
    ) -> Any:
        call_id = ctx.tool_call_id or ""
        arguments, attempt = self.arguments_of(call_id, name), self._begun.get(call_id)
        if attempt:
            try:
                attempt.take(arguments.about_to_run(args))
            except NotRun as stopped:
                if not attempt.may_ask_again:
                    raise ToolFailed(not_run(stopped)) from None
            else:
                return await attempt.through(toolset, name, args, ctx, tool, arguments)
        if (payload := arguments.payload_for(jsonable(args))) is None:
            raise ToolFailed("This call was not run. A hook gave it arguments that nobody could approve.")
        self.stopped[call_id] = payload
        raise ApprovalRequired


@dataclass(eq=False)
class _Outermost(AbstractCapability[Any]):
    """Sees every call, even to a tool that another capability's toolset adds and runs."""

    guard: CallGuard

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gated(toolset, self.guard)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        return with_distinct_ids(response)

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        self.guard.note(ctx, call, args)
        return await handler(args)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        if not ctx.tool_call_approved:
            return await handler(args)
        return await self.guard.execute(call.tool_call_id, partial(handler, args))


@dataclass(eq=False)
class _Innermost(AbstractCapability[Any]):
    """Sees what the validator is given, and any call that another capability's toolset makes by itself."""

    guard: CallGuard

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gated(toolset, self.guard)

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        self.guard.note(ctx, call, args)
        return args


@dataclass
class _Gated(WrapperToolset[Any]):
    guard: CallGuard

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        # The flag is only a claim that someone approved: a handler in the process can set it too.
        gated = ctx.tool_call_approved or tool.tool_def.kind == "unapproved"
        checked = self.guard.is_checking(ctx.tool_call_id) and is_checked(tool)
        call = partial(self.guard.run, self.wrapped) if gated and not checked else self.wrapped.call_tool
        with refusing_delegates(f"The tool {name}"):
            result = await call(name, tool_args, ctx, tool)
        if isinstance(getattr(result, "output", result), DeferredToolRequests):
            raise delegate_cannot_wait(f"The tool {name}")
        return result


@contextmanager
def refusing_delegates(caller: str) -> Iterator[None]:
    """The outer agent can always defer, so this error is another agent's."""
    try:
        yield
    except UserError as error:
        if _CANNOT_DEFER in str(error):
            raise delegate_cannot_wait(caller) from error
        raise


def delegate_cannot_wait(caller: str) -> UnsafeShape:
    return UnsafeShape(
        f"{caller} runs another agent, whose own call waits for approval and cannot be parked",
        "Give the gated tool to the outer agent, or move its approval to a tool that runs the other agent.",
    )
