"""Checks that a parked thread still fits the graph, and finds the calls that must be asked about again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool

from hitl_client._json import Json
from hitl_client._records import Action, Ask
from hitl_client.adapters._asks import tool_ask
from hitl_client.adapters._tools import Misfit, may_yet_run, require_arguments_fit, require_fit
from hitl_client.adapters._values import with_plain_floats
from hitl_client.adapters.langgraph._interrupts import schema_of, waits_of
from hitl_client.adapters.langgraph._messages import transcript_of
from hitl_client.adapters.langgraph._snapshots import Level
from hitl_client.adapters.langgraph._waits import Settled, Wait

RESUMED_FOR = "hitl_resumed_for"


def changed(what: str) -> Misfit:
    return Misfit(f"the graph has changed ({what}). Raise its version, and declare that with `migrate`")


def checked(root: Level, parked: Json, actions: Sequence[Action]) -> Settled:
    """Each wait with its action. Raises `Misfit`."""
    if lost := [node for level in root.walk() for node in level.lost_nodes()]:
        raise Misfit(f"it waits at the node {lost[0]}, which is gone. Name its successor in `renamed`")
    now = [wait for wait, _ in waits_of(root)]
    levels = {level.scope: level for level in root.walk()}
    waits = [_completed(Wait(**fields), now, levels) for fields in parked["waits"]]
    settled = list(zip(waits, actions, strict=True))
    for wait, action in settled:
        if wait.scope in levels and may_yet_run(action):
            _check_tool(levels[wait.scope], wait, action)
    if parked["store"] is None and _was_begun(root, settled):
        return settled

    if root.saved.checkpoint["id"] != parked["checkpoint"]:
        raise Misfit(f"the thread {parked['thread']} has moved on since it was parked")
    by_subject = {wait.subject: wait for wait in now}
    for wait in waits:
        if wait.scope not in levels or (wait.task and wait.subject not in by_subject):
            raise Misfit(f"the graph no longer waits at the node {wait.place}")
        code = by_subject[wait.subject].code if wait.task and parked["shape"] else None
        if wait.code and code and wait.code != code:
            raise changed(f"the code of node {wait.place} is different")
    if added := _new_waits(root, waits):
        raise Misfit(f"the graph now also waits at the node {added[0].place}")
    return settled


def _completed(wait: Wait, now: Sequence[Wait], levels: dict[str, Level]) -> Wait:
    """What 0.1.0 did not store is read from the checkpoint."""
    if wait.graph is not None or wait.scope not in levels:
        return wait
    wait = replace(wait, graph=levels[wait.scope].ns)
    if twin := next((one for one in now if one.subject == wait.subject), None):
        unasked = {digest for one in now if one.subject == wait.subject for digest in one.unasked}
        wait = replace(wait, shows=twin.shows, unasked=sorted(unasked))
    return wait


def _check_tool(level: Level, wait: Wait, action: Action) -> None:
    if wait.inside and wait.graph == level.ns and (tool := level.tool(wait.inside["name"])):
        require_arguments_fit(tool.name, wait.inside["args"], {}, schema_of(tool), _validator(tool))
    elif wait.had_tool and (tool := level.tool(wait.name)):
        require_fit(tool.name, action, then=None, now=schema_of(tool), convert=_validator(tool))
    elif wait.had_tool:
        raise Misfit(f"the graph no longer has the tool {wait.name}")


def _validator(tool: BaseTool) -> Any:
    schema: Any = tool.tool_call_schema
    return lambda payload: payload if isinstance(schema, dict) else schema(**with_plain_floats(payload))


def _was_begun(root: Level, settled: Settled) -> bool:
    """Whether a stalled attempt at this very park has already written to the graph's own checkpointer."""
    tried = any(action.approved and action.status != "approved" for _, action in settled)
    return tried or root.saved.metadata.get(RESUMED_FOR) == settled[0][1].id


def _new_waits(root: Level, parked: Sequence[Wait]) -> list[Wait]:
    """A ToolNode that is about to run the calls that were decided is not one, unless it is set to pause."""
    subjects = {wait.subject for wait in parked}
    turns = {(wait.graph, wait.turn) for wait in parked if wait.call is not None}
    places = {wait.place for wait in parked}
    pauses = {level.scope: level.graph.interrupt_before_nodes for level in root.walk()}

    def is_decided(wait: Wait) -> bool:
        held = pauses[wait.scope] == "*" or wait.node in pauses[wait.scope]
        decided = wait.form == "pause" and wait.call is not None and (wait.graph, wait.turn) in turns
        return decided and (wait.place in places or not held)

    return [wait for wait, _ in waits_of(root) if wait.subject not in subjects and not is_decided(wait)]


def got_further(root: Level, settled: Settled) -> bool:
    """Whether a stalled attempt got to a pause that running again would pass, or could not reach."""
    new = _new_waits(root, [wait for wait, _ in settled])
    nodes = any(wait.call is None and not wait.slot and action.approved for wait, action in settled)
    return any(wait.form == "pause" or nodes for wait in new)


def with_unreached(pairs: list[tuple[Wait, Ask]], root: Level, unreached: Settled) -> list[tuple[Wait, Ask]]:
    """Asks again about calls that the graph paused short of, edits kept: an approval ends with its park."""
    levels = {level.scope: level for level in root.walk()}
    pairs, unmatched = list(pairs), list(range(len(pairs)))
    for wait, action in unreached:
        if not any((one.graph, one.turn) == (wait.graph, wait.turn) for one, _ in pairs):
            continue
        ask = tool_ask(
            wait.name or "",
            action.document["payload"],
            transcript_of(levels.get(wait.scope, root).snapshot.values),
            description="The graph paused again before this call, so it needs a new decision.",
            schema=action.document.get("payload_schema"),
            editable="edit" in wait.allowed,
        )
        index = next((index for index in unmatched if _is_same_call(wait, pairs[index][0])), None)
        if index is None:
            pairs.append((replace(wait, form="pause", task="", interrupt=None), ask))
            continue
        unmatched.remove(index)
        if pairs[index][0].form == "pause":
            pairs[index] = (pairs[index][0], ask)
    return pairs


def _is_same_call(old: Wait, new: Wait) -> bool:
    alike = old.asked == new.asked if old.asked else old.call == new.call
    return new.call is not None and (old.graph, old.name) == (new.graph, new.name) and alike
