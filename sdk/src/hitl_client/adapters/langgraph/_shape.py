"""A graph's shape: what tells that it changed, and copies of it with some nodes replaced."""

import ast
import copy
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

Graph = Pregel[Any, Any, Any, Any]

_MAX_LISTED = 6


def place_of(path: str, node: str) -> str:
    """A node in a subgraph is `outer:inner`, as LangGraph draws it."""
    return f"{path}:{node}" if path else node


def graphs(graph: Graph, path: str = "") -> Iterator[tuple[str, Graph]]:
    yield path, graph
    for name, subgraph in graph.get_subgraphs():
        if isinstance(subgraph, Pregel):
            yield from graphs(subgraph, place_of(path, name))


def shape(graph: Graph) -> list[str]:
    parts = set()
    for path, one in graphs(graph):
        parts |= {f"node {place_of(path, name)}" for name in one.nodes}
        parts |= {f"channel {place_of(path, name)}" for name in one.channels if ":" not in name}
        parts |= {f"edge {place_of(path, edge.source)} -> {edge.target}" for edge in one.get_graph().edges}
    return sorted(parts)


def differences(then: list[str], now: list[str]) -> str:
    """Nodes first, since they explain the edges."""
    changes = [f"{part} is gone" for part in then if part not in now]
    changes += [f"{part} is new" for part in now if part not in then]
    changes.sort(key=lambda change: ("node", "channel", "edge").index(change.split()[0]))
    more = len(changes) - _MAX_LISTED
    return "; ".join(changes[:_MAX_LISTED]) + (f"; and {more} more" if more > 0 else "")


def _unwrapped(bound: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """Without `with_fallbacks`, `with_retry` and `with_config`."""
    if isinstance(bound, RunnableWithFallbacks):
        return _unwrapped(bound.runnable)
    return _unwrapped(bound.bound) if isinstance(bound, RunnableBindingBase) else bound


def tool_node_in(bound: Runnable[Any, Any]) -> ToolNode | None:
    return inner if isinstance(inner := _unwrapped(bound), ToolNode) else None


def code_digest(node: Runnable[Any, Any]) -> str | None:
    """Of a node's own function, without comments and layout. None where there is no source to read."""
    bound = _unwrapped(node)
    function = getattr(bound, "func", None) or getattr(bound, "afunc", None)
    if not inspect.isfunction(function) or function.__module__.startswith(("langgraph.", "langchain.")):
        return None
    try:
        code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        return None
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def rebuilt(graph: Graph, change: Callable[[str, Graph], dict[str, Any]], path: str = "") -> Graph:
    """A copy in which `change(path, graph)` has replaced attributes, here and in each subgraph node."""
    changed = change(path, graph)
    nodes = dict(changed.get("nodes", graph.nodes))
    for name, node in nodes.items():
        if isinstance(node.bound, Pregel):
            inner = rebuilt(node.bound, change, place_of(path, name))
            nodes[name] = node.copy({"bound": inner, "subgraphs": [inner] if node.subgraphs else []})
    return graph.copy({**changed, "nodes": nodes})


def names_now(renamed: Mapping[str, str]) -> dict[str, str]:
    """Each renamed node's current name, by its old names, the earliest first."""
    names: dict[str, str] = {}
    for place, new in renamed.items():
        old = place.rpartition(":")[2]
        names = {first: new if last == old else last for first, last in names.items()} | {old: new}
    return names


def with_old_names(graph: Graph, renamed: Mapping[str, str]) -> Graph:
    """Lets renamed nodes keep their old names as aliases, on which the ids of tasks and interrupts depend."""

    def add_aliases(path: str, one: Graph) -> dict[str, Any]:
        nodes, channels = dict(one.nodes), dict(one.channels)
        pauses = {name: getattr(one, name) for name in ("interrupt_before_nodes", "interrupt_after_nodes")}
        for place, new in reversed(list(renamed.items())):  # the latest first, for a node renamed twice
            parent, _, old = place.rpartition(":")
            if parent != path or old in nodes or new not in nodes:
                continue
            triggers = {f"{name.removesuffix(new)}{old}": name for name in nodes[new].triggers}
            channels |= {alias: copy.copy(channels[name]) for alias, name in triggers.items()}
            nodes[old] = nodes[new].copy({"triggers": list(triggers)})
            pauses = {key: [*at, old] if at != "*" and new in at else at for key, at in pauses.items()}
        return {"nodes": nodes, "channels": channels, **pauses}

    return rebuilt(graph, add_aliases) if renamed else graph
