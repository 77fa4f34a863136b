"""What each action of a parked graph stands for, and the tool call that its decision is routed to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from langchain_core.messages import ToolCall

from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters.langgraph._shape import place_of

Form = Literal["batched", "per_call", "inbox", "bare", "question", "pause"]


@dataclass(frozen=True, kw_only=True)
class Wait:
    """What one action stands for. Its fields are stored with the run."""

    form: Form
    path: str  # of the subgraph
    scope: str  # the id of the task that runs that subgraph
    node: str
    task: str
    interrupt: str | None = None
    allowed: Sequence[str] = ()
    name: str | None = None  # of the tool
    call: str | None = None  # its id, if a ToolNode runs the call, and so holds the claim
    turn: str | None = None
    had_tool: bool = False
    code: str | None = None
    # Version 0.1.0 stored none of the rest.
    graph: str | None = None  # the namespace of the graph that waits, which may be a sub-agent's
    ns: str | None = None  # of the task or call that asked
    slot: str | None = None  # the innermost tool call around it
    shows: str | None = None  # the digest of what `interrupt()` showed
    asked: str | None = None  # the digest of the model's call
    unasked: Sequence[str] = ()  # those of its other calls to this tool, which need no approval
    inside: Json = None  # the call whose body asked

    @property
    def place(self) -> str:
        return place_of(self.path, self.node)

    @property
    def unit(self) -> str:
        """What runs again to take the answer."""
        return self.slot or self.task

    @property
    def subject(self) -> tuple[str, str | None]:
        return (self.task, self.interrupt)

    def reaches(self, graph: str, node: str) -> bool:
        """Whether it is about the calls of that ToolNode. A pause before one says nothing of the others."""
        return self.graph == graph and (self.node == node or not self._is_static)

    @property
    def _is_static(self) -> bool:
        return self.form == "pause" and bool(self.task)

    def holds(self, tool: str) -> bool:
        """Whether, in this turn, a call to `tool` that nobody was asked about must not run."""
        return self._is_static or (self.form != "per_call" and self.name == tool)


Settled = Sequence[tuple[Wait, Action]]


@dataclass
class Slot:
    """One call of a ToolNode, as the model made it."""

    key: str
    ns: str
    graph: str
    node: str
    call: ToolCall
    started: bool = False
    nested: bool = False  # whether it has run a graph
    running: ToolCall | None = None  # as the hooks have left it, once it is past them
    decided: tuple[Wait, Action] | None = None
    gated: bool = False
    taken: Action | None = None
    approved_args: Json = None  # the arguments that a hook showed, in an `interrupt()` that was approved
    refused: str | None = None
