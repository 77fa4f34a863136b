"""The last check for shell, patch and custom tools. The SDK tells the model of an error that they raise."""

import copy
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    RunContextWrapper,
    ShellCommandRequest,
    ShellTool,
)
from agents.tool_context import ToolContext

from hitl_client._json import Json
from hitl_client.adapters._claims import ToolError
from hitl_client.adapters._values import displayable
from hitl_client.adapters.openai_agents._calls import CallsToTool
from hitl_client.adapters.openai_agents._internals import (
    called,
    coerce_apply_patch_operations,
    coerce_shell_call,
    normalize_apply_patch_result,
)

Native = ShellTool | ApplyPatchTool | CustomTool


def guarded_native(tool: Native, calls: CallsToTool) -> Native:
    guarded: Any = copy.copy(tool)
    if tool.on_approval:
        guarded.on_approval = partial(_only_rejections, tool.on_approval)
    if isinstance(tool, ShellTool):
        guarded.executor = partial(_shell, tool, calls)
    elif isinstance(tool, CustomTool):
        guarded.on_invoke_tool = partial(_custom, tool, calls)
    else:
        guarded.editor = _Editor(tool, calls)
    return guarded  # type: ignore[no-any-return]


async def _only_rejections(on_approval: Any, *about: Any) -> Any:
    """A callback can say no. Its yes is not a person's, so the call is then asked about."""
    decision = await called(on_approval, *about)
    return decision if decision and decision.get("approve") is False else {}


async def _shell(tool: ShellTool, calls: CallsToTool, request: ShellCommandRequest) -> Any:
    work, call = partial(called, tool.executor, request), request.data
    if not calls.is_gated(tool.needs_approval, request.ctx_wrapper, call.call_id):
        return await work()

    def convert(payload: Json) -> Any:
        return coerce_shell_call({**payload, "call_id": call.call_id}).action

    return await calls.run(calls.take(request.ctx_wrapper, call.call_id, call.action, convert), work)


async def _custom(tool: CustomTool, calls: CallsToTool, context: ToolContext[Any], text: str) -> Any:
    work = partial(called, tool.on_invoke_tool, context, text)
    if not calls.is_gated(tool.runtime_needs_approval(), context, context.tool_call_id):
        return await work()
    action = calls.take(context, context.tool_call_id, text, lambda payload: payload["input"])
    return await calls.run(action, work)


class _Editor:
    """The SDK hands over a call's operations one by one. All are applied with the first, under one claim."""

    def __init__(self, tool: ApplyPatchTool, calls: CallsToTool) -> None:
        self._tool, self._calls = tool, calls
        self._applied_ahead = Counter[tuple[int, str | None]]()

    async def _apply(self, operation: ApplyPatchOperation) -> Any:
        context, call_id = operation.ctx_wrapper or RunContextWrapper(None), operation.call_id
        if not self._calls.is_gated(self._tool.needs_approval, context, call_id or ""):
            return await self._edit(operation)
        if self._applied_ahead[id(context), call_id]:
            self._applied_ahead[id(context), call_id] -= 1
            return None

        def operations(payload: Json) -> list[ApplyPatchOperation]:
            return coerce_apply_patch_operations({**payload, "call_id": call_id}, context_wrapper=context)

        def bare(one: ApplyPatchOperation) -> ApplyPatchOperation:
            return replace(one, ctx_wrapper=None)

        action = self._calls.take(
            context, call_id, bare(operation), lambda payload: bare(operations(payload)[0])
        )
        approved = operations(action.approval().payload)
        self._applied_ahead[id(context), call_id] = len(approved) - 1
        return await self._calls.run(action, partial(self._edit_all, approved), record=_recorded)

    create_file = update_file = delete_file = _apply

    async def _edit(self, operation: ApplyPatchOperation) -> Any:
        return await called(getattr(self._tool.editor, operation.type), operation)

    async def _edit_all(self, operations: list[ApplyPatchOperation]) -> ApplyPatchResult:
        results = [
            normalize_apply_patch_result(await self._edit(one)) or ApplyPatchResult() for one in operations
        ]
        failed = any(result.status == "failed" for result in results)
        output = "\n".join(result.output for result in results if result.output)
        return ApplyPatchResult("failed" if failed else "completed", output)


def _recorded(result: ApplyPatchResult) -> Json:
    if result.status == "failed":
        raise ToolError(result.output)
    return displayable(result.output)
