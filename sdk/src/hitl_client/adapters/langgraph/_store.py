"""A thread of an in-memory checkpointer as JSON, and back without importing whatever it names.

A graph with a `DeltaChannel` keeps every checkpoint, since the channel is rebuilt from their writes.
"""

import base64
import threading
from collections.abc import Collection, Iterable
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.event_hooks import SerdeEvent, register_serde_event_listener
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from hitl_client._errors import ConfigurationError
from hitl_client._json import Json
from hitl_client.adapters._tools import Misfit
from hitl_client.adapters.langgraph._internals import build_serde_allowlist
from hitl_client.adapters.langgraph._shape import Graph, graphs

_TABLES = ("storage", "writes", "blobs", "transcripts", "transcript_entries")
_INERT = ("empty", "null", "bytes", "bytearray")

Blob = tuple[str, bytes]


class Store:
    """Reads only LangGraph's own safe types, those in the graph's state schemas, and `types`."""

    def __init__(self, graph: Graph, types: Iterable[type]) -> None:
        if unknown := vars(InMemorySaver()).keys() - {*_TABLES, "serde", "stack"}:
            raise ConfigurationError(
                f"This LangGraph keeps state in {', '.join(sorted(unknown))}, which hitl_client cannot park. "
                "Upgrade hitl_client, or give the graph a durable checkpointer."
            )
        allowed = build_serde_allowlist(schemas=list(types))
        for _, one in graphs(graph):
            builder = getattr(one, "builder", None)
            schemas = list(getattr(builder, "schemas", ()))
            allowed |= build_serde_allowlist(schemas=schemas, channels=one.channels)
        self._strict = JsonPlusSerializer(allowed_msgpack_modules=allowed)
        self._serde = JsonPlusSerializer().with_msgpack_allowlist(allowed)

    def new_saver(self) -> InMemorySaver:
        return InMemorySaver(serde=self._serde)

    def dump(self, saver: InMemorySaver, thread: str) -> Json:
        """Raises `Misfit` for what could not be loaded again, before anyone is asked."""
        return {name: self._encode(rows) for name, rows in _rows(saver, thread).items()}

    def load(self, dumped: Json, thread: str) -> InMemorySaver:
        if unknown := dumped.keys() - set(_TABLES):
            raise Misfit(f"its state has {', '.join(sorted(unknown))}, which needs a newer hitl_client")
        saver = self.new_saver()
        _put(saver, thread, {name: self._decode(rows) for name, rows in dumped.items()})
        return saver

    def compact(
        self, saver: InMemorySaver, thread: str, earlier: Collection[str], waiting: Collection[str]
    ) -> None:
        """Drops an invocation's checkpoints but the last, and its finished subgraphs, to save space."""
        rows = _rows(saver, thread)
        needed: set[tuple[Any, ...]] = set()
        for space, kept in list(rows["storage"].items()):
            task = space.partition("|")[0].partition(":")[2]
            if not kept or (task and task not in waiting):
                del rows["storage"][space]
                continue
            if "counters_since_delta_snapshot" not in self._serde.loads_typed(kept[last := max(kept)][1]):
                kept = rows["storage"][space] = {
                    key: kept[key] for key in kept if key == last or key in earlier
                }
            for key, (checkpoint, *_) in kept.items():
                versions = self._serde.loads_typed(checkpoint)["channel_versions"]
                needed |= {(space, key), *((space, *version) for version in versions.items())}
        for name in _TABLES[1:]:
            rows[name] = {
                key: row
                for key, row in rows[name].items()
                if key in needed or (name.startswith("transcript") and key[0] in rows["storage"])
            }
        saver.delete_thread(thread)
        _put(saver, thread, rows)

    def freeze(self, value: Any) -> Json:
        """Any value of the graph's as JSON, or None if it has no such form."""
        try:
            return self._encode(self._serde.dumps_typed(value))
        except (TypeError, Misfit):
            return None

    def thaw(self, frozen: Json) -> Any:
        return self._strict.loads_typed(self._decode(frozen))

    def _encode(self, value: Any) -> Json:
        match value:
            case (str() as form, bytes() | bytearray() as content):
                self._check_loadable((form, bytes(content)))
                return {"form": form, "base64": base64.b64encode(content).decode()}
            case dict():
                return {"pairs": [self._encode(pair) for pair in value.items()]}
            case tuple():
                return [self._encode(item) for item in value]
        return value

    def _decode(self, value: Json) -> Any:
        match value:
            case {"form": form, "base64": content}:
                return self._check_loadable((form, base64.b64decode(content, validate=True)))
            case {"pairs": pairs}:
                return dict(map(self._decode, pairs))
            case list():
                return tuple(map(self._decode, value))
        return value

    def _check_loadable(self, blob: Blob) -> Blob:
        """LangGraph turns a blocked object into a plain dict, and goes on. Here it is an error."""
        if blob[0] in _INERT:
            return blob
        if blob[0] != "msgpack":
            raise Misfit(f"its state holds a value stored as {blob[0]}, which is not safe to load")
        here, blocked = threading.get_ident(), []

        def note(event: SerdeEvent) -> None:
            if threading.get_ident() == here and event["kind"].endswith("blocked"):
                blocked.append(f"{event['module']}.{event['name']}")

        stop_listening = register_serde_event_listener(note)
        try:
            self._strict.loads_typed(blob)
        finally:
            stop_listening()
        if blocked:
            raise Misfit(
                f"its state holds a {blocked[0]}, which is in neither the state's schema nor `types`"
            )
        return blob


def checkpoints_of(saver: InMemorySaver, thread: str) -> set[str]:
    return {key for kept in saver.storage.get(thread, {}).values() for key in kept}


def copy_thread(source: InMemorySaver, target: InMemorySaver, thread: str) -> None:
    rows = _rows(source, thread)
    target.delete_thread(thread)
    _put(target, thread, rows)


def _rows(saver: InMemorySaver, thread: str) -> dict[str, dict[Any, Any]]:
    rows = {"storage": {space: dict(kept) for space, kept in saver.storage.get(thread, {}).items()}}
    for name in _TABLES[1:]:
        rows[name] = {
            key[1:]: value for key, value in getattr(saver, name).copy().items() if key[0] == thread
        }
    return rows


def _put(saver: InMemorySaver, thread: str, rows: dict[str, dict[Any, Any]]) -> None:
    saver.storage[thread].update(rows["storage"])
    for name in _TABLES[1:]:
        getattr(saver, name).update(
            {(thread, *key): dict(row) if isinstance(row, dict) else row for key, row in rows[name].items()}
        )
