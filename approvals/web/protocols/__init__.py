"""MCP and A2A. Each needs an extra, whose SDK is imported when its route is first used."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from approvals.errors import Refusal
from approvals.realtime import long_poll
from approvals.web.protocols.exchange import Exchange

Door = Callable[[Exchange], Awaitable[None]]

_AGENT_CARD = "/.well-known/agent-card.json"
_PROTOCOLS = {"/mcp": "mcp", "/a2a": "a2a", _AGENT_CARD: "a2a"}

# An SDK takes a second or so to import. One thread, because the two share modules.
_importer = ThreadPoolExecutor(max_workers=1, thread_name_prefix="protocols")
_doors: dict[str, Door] = {}


class NotInstalled(Refusal):
    status = 501
    code = "extra_missing"


def serves(path: str) -> bool:
    return path.rstrip("/") in _PROTOCOLS


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    path = scope["path"].rstrip("/")
    protocol = _PROTOCOLS[path]
    exchange = Exchange(scope | {"path": path}, receive, send, channel=protocol)
    try:
        if path != _AGENT_CARD:
            await exchange.admit()
        if protocol not in _doors:
            _doors[protocol] = await asyncio.wrap_future(_importer.submit(_load, protocol))
        await _doors[protocol](exchange)
    except Refusal as refusal:
        await exchange.refuse(refusal)
    except long_poll.CallerLeft:
        pass


def _load(protocol: str) -> Door:
    try:
        door: Door = import_module(f"{__name__}.{protocol}.endpoint").serve
    except ImportError as error:  # also an SDK of another major version
        raise NotInstalled(
            f"This server was installed without {protocol.upper()} (importing from {error.name} failed). "
            f"In a clone of hitl, run `pip install '.[{protocol}]'`, then restart the server."
        ) from None
    return door
