"""Reads what a paused graph waits for, whatever the shape of its interrupts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from hitl_client._json import Json
from hitl_client._records import Ask
from hitl_client.adapters._asks import kind_of, tool_ask
from hitl_client.adapters._values import displayable, with_plain_floats
from hitl_client.adapters.langgraph._internals import calls_for
from hitl_client.adapters.langgraph._messages import (
    call_digest,
    digest,
    open_calls,
    transcript_of,
    turn_of,
    without_messages,
)
from hitl_client.adapters.langgraph._shape import code_digest, tool_node_in
from hitl_client.adapters.langgraph._snapshots import Level, unfinished
from hitl_client.adapters.langgraph._waits import Wait

_LONGEST_ARGUMENTS = 2000
_STOCK_DESCRIPTION = "Tool execution requires approval"
_INBOX_NAMES = {"accept": "approve", "edit": "edit", "respond": "respond", "ignore": "reject"}


@dataclass(frozen=True, kw_only=True)
class Site:
    """What was seen of an `interrupt()` as it paused. A checkpoint keeps only its id and value."""

    interrupt: str
    value: str
    shows: str
    ns: str
    graph: str
    slot: str | None
    call: ToolCall | None  # the one whose hook or body asked
    shows_call: bool
    calls: list[ToolCall] | None  # those that a ToolNode is certain to run next
    messages: list[BaseMessage]


def digest_of_shown(value: Any, call: ToolCall | None = None) -> str:
    """A request about calls is bound by the calls, whatever its description says."""
    match value:
        case {"action_requests": [_, *_] as requests, "review_configs": [*_]}:
            return digest([call_digest(one) for one in requests])
        case {"type": "tool_approval", "name": str(), "args": dict()}:
            return call_digest(value)
    return digest([value, call and call_digest(call)])


def waits_of(level: Level, sites: Sequence[Site] = (), outer: Sequence[Json] = ()) -> list[tuple[Wait, Ask]]:
    transcript = transcript_of(level.snapshot.values) or list(outer)
    tasks = unfinished(level.snapshot)
    named = level.graph.interrupt_before_nodes
    only_named = named != "*" and any(task.name in named for task in tasks)
    found: list[tuple[Wait, Ask]] = []
    unread = list(sites)
    for task in tasks:
        inner = level.inner.get(task.id)
        if inner and (below := waits_of(inner, sites, transcript)):
            found += below
            continue
        for interrupt in task.interrupts:
            found += _TaskReader(level, task, transcript, _take_site(unread, interrupt)).interrupted(
                interrupt
            )
        if not task.interrupts and (task.name in named or not only_named):
            found += _TaskReader(level, task, transcript).paused()
    return found


def _take_site(sites: list[Site], interrupt: Interrupt[Any]) -> Site | None:
    own = [site for site in reversed(sites) if site.interrupt == interrupt.id]
    if len(own) > 1:
        own.sort(key=lambda site: site.value != digest_of_shown(interrupt.value))
    if own:
        sites.remove(own[0])
    return own[0] if own else None


class _TaskReader:
    """Turns one unfinished task, or one of its interrupts, into waits and asks."""

    def __init__(
        self, level: Level, task: PregelTask, transcript: list[Json], site: Site | None = None
    ) -> None:
        self._level, self._task, self._site = level, task, site
        self._node = level.graph.nodes[task.name]
        self._in_sub_agent = site is not None and site.graph != level.ns
        values = site.messages if site and self._in_sub_agent else level.snapshot.values
        own = transcript_of(task.state.values) if isinstance(task.state, StateSnapshot) else None
        self._transcript = (self._in_sub_agent and transcript_of(values)) or own or transcript
        self._calls = open_calls(values) if level.tool_nodes and not self._in_sub_agent else []
        self._wait = Wait(
            form="pause",
            path=level.path,
            scope=level.scope,
            node=task.name,
            task=task.id,
            turn=turn_of(values),
            code=code_digest(self._node.bound),
            graph=level.ns,
        )
        if site:
            self._wait = replace(self._wait, graph=site.graph, ns=site.ns, slot=site.slot)
            self._calls = list(self._calls if site.calls is None else site.calls)

    def interrupted(self, interrupt: Interrupt[Any]) -> list[tuple[Wait, Ask]]:
        site, value = self._site, interrupt.value
        wait = replace(
            self._wait, interrupt=interrupt.id, shows=site.shows if site else digest_of_shown(value)
        )
        schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else None
        match value:
            case {"action_requests": [_, *_] as requests, "review_configs": [*configs]}:
                allowed = {config["action_name"]: config["allowed_decisions"] for config in configs}
                wait = replace(wait, form="batched")
                pairs = [self._tool(replace(wait, allowed=allowed[one["name"]]), one) for one in requests]
                return [(replace(wait, unasked=self._left(wait.name)), ask) for wait, ask in pairs]
            case {"type": "tool_approval", "name": str(), "args": dict()} if schema:
                wait = replace(wait, form="per_call", allowed=_decisions_in(schema))
                return [self._tool(wait, value, site.call if site and site.calls else None)]
        requests = value if isinstance(value, list) else [value]
        if requests and all(
            isinstance(one, dict) and {"action_request", "config"} <= one.keys() for one in requests
        ):
            return [self._inbox(wait, one) for one in requests]
        verb = "asks" if schema is not None else "asks to go on"
        ask = self._node_ask(f"{self._task.name} {verb}", value if isinstance(value, str) else None, value)
        wait = replace(wait, form="bare" if schema is None else "question")
        if site and site.call and site.shows_call:
            call = {"name": site.call["name"], "args": displayable(site.call["args"])}
            arguments = _text_of(call["args"])
            ask = replace(ask, preview=f"{ask.preview}\n\nAsked by {call['name']}, called with {arguments}")
            wait = replace(wait, inside=call)
        return [(wait, replace(ask, answer_schema=schema))]

    def paused(self) -> list[tuple[Wait, Ask]]:
        values = self._level.input_of(self._task)
        if (node := tool_node_in(self._node.bound)) and (calls := calls_for(node, values)):
            wait = replace(self._wait, allowed=["approve", "edit", "reject"])
            return [self._tool(wait, call, call) for call in calls]
        preview = f"The graph is paused, and will go on with {self._wait.place}."
        for call in open_calls(values):
            preview += f"\n\nThe model wants to call {call['name']} with {_text_of(call['args'])}"
        return [
            (self._wait, self._node_ask(f"Go on with {self._task.name}", preview, without_messages(values)))
        ]

    def _left(self, tool: str | None) -> list[str]:
        return [call_digest(call) for call in self._calls if call["name"] == tool]

    def _node_ask(self, title: str, preview: str | None, value: Any) -> Ask:
        payload = None if value is preview else displayable(value)
        context = {"transcript": self._transcript}
        return Ask(kind_of(self._task.name), title, preview or title, payload=payload, context=context)

    def _tool(self, wait: Wait, request: Mapping[str, Any], call: ToolCall | None = None) -> tuple[Wait, Ask]:
        name, arguments, named_id = request["name"], request["args"], request.get("tool_call_id")
        alike = (one for one in self._calls if call_digest(one) == call_digest(request))
        if not call and (call := next((one for one in alike if named_id in (None, one["id"])), None)):
            self._calls.remove(call)
        if call:
            wait = replace(wait, call=call["id"] or "", asked=call_digest(call))
        tool = self._level.tool(name) if call and not self._in_sub_agent else None
        # The middleware's stock description repeats the arguments, and would contradict an edit.
        description = (request.get("description") or "").removesuffix(f"\n\nTool: {name}\nArgs: {arguments}")
        description = "" if description == _STOCK_DESCRIPTION else description
        wait = replace(wait, name=name, had_tool=tool is not None)
        return wait, self._call_ask(wait, arguments, description or (tool.description if tool else ""), tool)

    def _inbox(self, wait: Wait, request: Mapping[str, Any]) -> tuple[Wait, Ask]:
        allowed = [ours for theirs, ours in _INBOX_NAMES.items() if request["config"].get(f"allow_{theirs}")]
        call = request["action_request"]
        wait = replace(wait, form="inbox", allowed=allowed, name=call["action"])
        return wait, self._call_ask(wait, call["args"], request.get("description"), None)

    def _call_ask(self, wait: Wait, arguments: Any, description: str | None, tool: BaseTool | None) -> Ask:
        return tool_ask(
            wait.name or "",
            displayable(arguments),
            self._transcript,
            description=description,
            schema=schema_of(tool) if tool else None,
            editable="edit" in wait.allowed,
            question="respond" in wait.allowed and {"approve", "edit"}.isdisjoint(wait.allowed),
        )


def _text_of(arguments: Any) -> str:
    text = json.dumps(with_plain_floats(displayable(arguments)), ensure_ascii=False)
    return text if len(text) <= _LONGEST_ARGUMENTS else f"{text[:_LONGEST_ARGUMENTS]}… [cut short]"


def schema_of(tool: BaseTool) -> Json:
    """Without injected arguments, as the model sees it."""
    schema: Any = tool.tool_call_schema
    return schema if isinstance(schema, dict) else getattr(schema, "model_json_schema", schema.schema)()


def _decisions_in(schema: Mapping[str, Json]) -> list[str]:
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]]
