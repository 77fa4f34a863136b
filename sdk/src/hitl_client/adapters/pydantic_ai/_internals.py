"""Every use of Pydantic AI's private names: reaching a tool's body through the toolsets around it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic_ai import (
    AbstractToolset,
    CombinedToolset,
    FunctionToolset,
    RunContext,
    Tool,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.toolsets import DynamicToolset
from pydantic_ai.toolsets.combined import _CombinedToolsetTool
from pydantic_ai.toolsets.function import FunctionToolsetTool

T = TypeVar("T")

# Takes the arguments that a body is about to get, and the body.
Around = Callable[[dict[str, Any], Callable[[], Awaitable[Any]]], Awaitable[Any]]


def function_tools(toolsets: Iterable[AbstractToolset[Any]]) -> dict[str, list[Tool[Any]]]:
    """The tools that are known without running the agent, by the names that their own toolsets use."""
    leaves: list[AbstractToolset[Any]] = []
    for toolset in toolsets:
        toolset.apply(leaves.append)
    found: dict[str, list[Tool[Any]]] = {}
    for leaf in leaves:
        for name, tool in leaf.tools.items() if isinstance(leaf, FunctionToolset) else ():
            found.setdefault(name, []).append(tool)
    return found


def function_name(tool: ToolsetTool[Any]) -> str | None:
    """Before any toolset renamed it. None if it is not a function."""
    source = _source(tool)
    return source.original_name if isinstance(source, FunctionToolsetTool) else None


def may_be_a_wrappers_own(tool: ToolsetTool[Any]) -> bool:
    """A wrapper can add a tool, and be its body. Nothing beneath it is then called."""
    return function_name(tool) is None and isinstance(_source(tool).toolset, WrapperToolset)


def around_body(
    toolset: AbstractToolset[Any], tool: ToolsetTool[Any], around: Around
) -> tuple[AbstractToolset[Any], ToolsetTool[Any]]:
    """The toolset and the tool with which one call passes through `around`, beneath every wrapper."""
    if function_name(tool) is None:
        return _around_leaf(toolset, around), tool
    return toolset, _around_function(tool, around)


def is_checked(tool: ToolsetTool[Any]) -> bool:
    """Whether a call under way passes through `around`. A wrapper may have put in another function."""
    source = _source(tool)
    return (
        not isinstance(source, FunctionToolsetTool) or getattr(source.call_func, "func", None) is _call_around
    )


def _source(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    return _source(tool.source_tool) if isinstance(tool, _CombinedToolsetTool) else tool


def _around_function(tool: Any, around: Around) -> Any:
    if isinstance(tool, _CombinedToolsetTool):
        return replace(tool, source_tool=_around_function(tool.source_tool, around))
    return replace(tool, call_func=partial(_call_around, around, tool.call_func))


async def _call_around(around: Around, function: Any, args: dict[str, Any], ctx: RunContext[Any]) -> Any:
    return await around(args, partial(function, args, ctx))


def _around_leaf(toolset: AbstractToolset[Any], around: Around) -> AbstractToolset[Any]:
    if isinstance(toolset, WrapperToolset):
        return _view(toolset, wrapped=_around_leaf(toolset.wrapped, around))
    if isinstance(toolset, DynamicToolset) and toolset._toolset:
        return _view(toolset, _toolset=_around_leaf(toolset._toolset, around))
    if process := getattr(toolset, "process_tool_call", None):  # an MCP toolset's own hook

        async def processed(ctx: RunContext[Any], send: Any, name: str, args: dict[str, Any]) -> Any:
            async def checked(to: str, args: dict[str, Any], **more: Any) -> Any:
                call = partial(send, to, args, **more)
                return await around(args, call) if to == name else await call()

            return await process(ctx, checked, name, args)

        return _view(toolset, process_tool_call=processed)

    async def call_tool(name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any) -> Any:
        if isinstance(toolset, CombinedToolset):
            tool = replace(tool, source_toolset=_around_leaf(tool.source_toolset, around))
            return await toolset.call_tool(name, args, ctx, tool)
        return await around(args, partial(toolset.call_tool, name, args, ctx, tool))

    return _view(toolset, call_tool=call_tool)


def _view(original: T, **replaced: Any) -> T:
    """The object with some attributes replaced. Unlike a copy, it shares the rest, such as a counter."""
    kind = type(original)
    fixed = {name: property(lambda _, value=value: value) for name, value in replaced.items()}  # type: ignore[misc]
    view: T = object.__new__(type(kind.__name__, (kind,), fixed))
    view.__dict__ = original.__dict__
    return view
