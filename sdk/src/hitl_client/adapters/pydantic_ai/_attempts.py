"""An approved call on its way through hooks and toolsets, which may change it, repeat it or answer it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic_ai import AbstractToolset, RunContext, ToolFailed, ToolReturn

from hitl_client import _json
from hitl_client._errors import NotRun
from hitl_client._io import ASYNC
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims, ToolError
from hitl_client.adapters._notices import not_run
from hitl_client.adapters._shield import CallShield
from hitl_client.adapters._values import displayable
from hitl_client.adapters.pydantic_ai._arguments import Arguments
from hitl_client.adapters.pydantic_ai._internals import around_body, may_be_a_wrappers_own

_NOT_REACHED = "The tool's validation or a hook stopped the call, or the tool was no longer offered."
_ANSWERED = "A toolset around the tool answered the call, or refused it."

Work = Callable[[], Awaitable[Any]]


class Attempt:
    """The reported status is the body's. The reported result is what the hooks and toolsets return."""

    def __init__(self, claims: Claims, shield: CallShield, action: Action, call: Json) -> None:
        self._claims, self._shield, self._action = claims, shield, action
        self.may_ask_again = not call.get("asked_twice")
        self.in_toolsets = self._taken = self._started = self._returned = False
        self._failure: str | None = None
        self._why_not_run: str | None = _NOT_REACHED
        claims.approvals.add(action, call["name"], scope=call["id"])
        claims.approvals.leave_unused(action, _NOT_REACHED)

    async def claimed(self, through_hooks: Work) -> Any:
        raised_by_others: list[Exception] = []

        async def work() -> Any:
            try:
                return await through_hooks()
            except Exception as error:
                if not (self._returned or self._why_not_run):
                    raise
                raised_by_others.append(error)

        result = await self._shield.run(
            self._claims.call(
                ASYNC,
                self._action,
                work,
                record=self._recorded,
                replay=lambda output: output,
                as_result=str,
                unused=lambda _: self._why_not_run,
            )
        )
        if raised_by_others:
            raise raised_by_others[0]
        return result

    def take(self, call: Call) -> None:
        """The last check, after the hooks. Raises `NotRun`."""
        try:
            self._claims.approvals.take(call)
        except NotRun as stopped:
            if not self._taken:
                self._why_not_run = str(stopped)
            raise
        self._taken, self.may_ask_again = True, False

    async def through(
        self,
        toolset: AbstractToolset[Any],
        name: str,
        args: dict[str, Any],
        ctx: RunContext[Any],
        tool: Any,
        arguments: Arguments,
    ) -> Any:
        """Calls the toolsets, and checks again beneath them."""
        self._why_not_run = None if may_be_a_wrappers_own(tool) else _ANSWERED
        toolset, tool = around_body(toolset, tool, partial(self._body, arguments))
        self.in_toolsets = True
        try:
            return await self._noting_failure(partial(toolset.call_tool, name, args, ctx, tool))
        finally:
            self.in_toolsets = False

    async def _body(self, arguments: Arguments, args: dict[str, Any], run: Work) -> Any:
        if self._started:
            raise ToolFailed("This call was not repeated, since an approval is for one attempt.")
        try:
            arguments.about_to_run(args).require(self._action.approval())
        except NotRun as stopped:
            self._why_not_run = str(stopped)
            raise ToolFailed(not_run(stopped)) from None
        self._started, self._why_not_run = True, None
        result = await self._noting_failure(run)
        self._returned = True
        return result

    async def _noting_failure(self, run: Work) -> Any:
        try:
            return await run()
        except BaseException as error:  # a time limit cancels it
            self._failure = self._failure or type(error).__name__
            raise

    def _recorded(self, result: Any) -> Json:
        output = displayable(result.return_value if isinstance(result, ToolReturn) else result)
        if (self._started or self._failure) and not (self._returned or self._why_not_run):
            how = f"ended with {self._failure}" if self._failure else "was not waited for"
            raise ToolError(f"The tool {how}, and the model was told {_json.dumps(output)}")
        return output
