"""Finds side effects between an approval and the next `interrupt()`, which LangGraph would repeat.

It is read from the source. A call acts if its value is thrown away, or, in a loop that asks each time round,
if it is to the application's own function. Graphs, tools and tasks are left out, since they are not repeated.
"""

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from types import FrameType
from typing import Any, NamedTuple

_FRAMEWORK = {"langgraph", "langchain", "langchain_core", "hitl_client"}
_LIBRARIES = {*_FRAMEWORK, *sys.stdlib_module_names, "pydantic"}
_HARMLESS = {"print", "pprint", "sleep", "warn", "log", "debug", "info", "warning", "error", "exception"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While, *_COMPREHENSIONS)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


class FrameCall(NamedTuple):
    """A call that a frame is making, known by the line and column at which it ends."""

    frame: FrameType
    end: tuple[int, int]


def calls_to(frame: FrameType | None) -> list[FrameCall]:
    """From `frame` outwards, as far as the library that called the application's code."""
    calls = []
    while frame and _package(frame.f_globals.get("__name__")) not in _LIBRARIES:
        at = inspect.getframeinfo(frame, context=0).positions
        calls.append(FrameCall(frame, (at.end_lineno or 0, at.end_col_offset or 0) if at else (0, 0)))
        frame = frame.f_back
    return calls


def effect_between(yes: Sequence[FrameCall], asking: Sequence[FrameCall]) -> str | None:
    """The name of the first thing that acts on the way from one `interrupt()` to the next."""
    now = {call.frame: call for call in asking}
    shared = next((place for place, call in enumerate(yes) if call.frame in now), None)
    if shared is None:
        return None
    then, again = yes[shared], now[yes[shared].frame]
    in_loop = again.end <= then.end
    askers = {call.frame.f_code for call in (*yes, *asking)}
    for call in yes[: shared + 1]:
        until = _path_to(again) if call is then else []
        for node in _after(call, until):
            for made, thrown_away in _calls_in(node):
                callee = _value_of(made.func, call.frame)
                if callee is None or _is_harmless(made.func, callee, call.frame, askers):
                    continue
                if thrown_away or (in_loop and _is_applications(callee)):
                    return ast.unparse(made.func)
    return None


@functools.lru_cache(maxsize=16)
def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.Pass()


def _path_to(call: FrameCall) -> list[ast.AST]:
    """The call's node and those around it, innermost first. Empty where there is no source."""
    source = "".join(linecache.getlines(call.frame.f_code.co_filename, call.frame.f_globals))
    paths = [[_parsed(source)]]
    while paths:
        node = (path := paths.pop())[0]
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == call.end:
            return path
        paths += [[child, *path] for child in ast.iter_child_nodes(node)]
    return []


def _after(call: FrameCall, until: list[ast.AST]) -> Iterator[ast.AST]:
    """What follows a call, up to the call `until`, or else to the end of its function."""
    path = _path_to(call)
    for child, parent in pairwise(path):
        for node in _following(child, parent):
            if node in until:
                yield from _before(until[: until.index(node) + 1])
                return
            if isinstance(node, (ast.Break, ast.Continue)):
                break
            if not (until and _leaves(node)):
                yield node
        own_frame = isinstance(parent, _COMPREHENSIONS) and call.frame.f_code.co_name.endswith(
            ("comp>", "expr>")
        )
        if own_frame or isinstance(parent, _FUNCTIONS) or (isinstance(parent, _LOOPS) and parent in until):
            return


def _following(child: ast.AST, parent: ast.AST) -> list[Any]:
    """The parts of `parent` that a yes in `child` leads to."""
    match parent:
        case ast.If() | ast.IfExp() | ast.While() if child is parent.test:
            negated = isinstance(child, ast.UnaryOp) and isinstance(child.op, ast.Not)
            branch = parent.orelse if negated else parent.body
            return branch if isinstance(branch, list) else [branch]
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() if child is not parent.elt:
            return [parent.elt]
        case ast.DictComp() if child in parent.generators:
            return [parent.value]
        case ast.BoolOp(op=ast.And(), values=values) if isinstance(child, ast.expr):
            return values[values.index(child) + 1 :]
    if isinstance(child, ast.stmt):
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and child in block:
                return block[block.index(child) + 1 :]
    return []


def _before(path: list[ast.AST]) -> Iterator[ast.AST]:
    """The statements that lead to a call, inside the last node of its path."""
    for child, parent in pairwise(path):
        for _, block in ast.iter_fields(parent):
            if isinstance(child, ast.stmt) and isinstance(block, list) and child in block:
                yield from (node for node in block[: block.index(child)] if not _leaves(node))


def _leaves(node: ast.AST) -> bool:
    return isinstance(node, (ast.Return, ast.Raise))


def _calls_in(node: ast.AST, *, thrown_away: bool = False) -> Iterator[tuple[ast.Call, bool]]:
    if isinstance(node, (*_FUNCTIONS, ast.Raise, ast.ExceptHandler)):
        return
    if isinstance(node, ast.Call):
        yield node, thrown_away
    thrown_away = isinstance(node, ast.Expr) or (thrown_away and isinstance(node, ast.Await))
    for _, part in ast.iter_fields(node):
        parts = [one for one in (part if isinstance(part, list) else [part]) if isinstance(one, ast.AST)]
        if not (isinstance(node, ast.If) and parts and _leaves(parts[-1])):  # such a branch asks no more
            for child in parts:
                yield from _calls_in(child, thrown_away=thrown_away)


def _value_of(node: ast.expr, frame: FrameType) -> Any:
    """What a dotted name stands for, found without running anything. None if that is not known."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value_of(node.value, frame), node.attr, None)
    if isinstance(node, ast.Name):
        scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
        return next((scope[node.id] for scope in scopes if node.id in scope), None)
    return None


def _is_harmless(name: ast.expr, callee: Any, frame: FrameType, askers: set[Any]) -> bool:
    code = getattr(callee, "__code__", None)
    if code and (code in askers or "interrupt" in code.co_names):
        return True
    if any(_package(getattr(one, "__module__", None)) in _FRAMEWORK for one in (callee, type(callee))):
        return True
    if ast.unparse(name).rpartition(".")[2] in _HARMLESS:
        return True
    if not isinstance(name, ast.Attribute):
        return False
    # A container of the function's own is made anew each time that it runs.
    own = ast.unparse(name).partition(".")[0] in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars)
    return own and isinstance(_value_of(name.value, frame), (list, dict, set))


def _is_applications(callee: Any) -> bool:
    return inspect.isfunction(callee) and _package(callee.__module__) not in _LIBRARIES


def _package(module: object) -> str:
    return str(module).partition(".")[0]
