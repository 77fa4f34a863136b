"""MCP and A2A. Each needs an extra, whose SDK is imported when its route is first used."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from approvals.errors import Refusal
from approvals.realtime.long_poll import ClientDisconnected
from approvals.web import asgi, refusals
from approvals.web.protocols.exchange import Exchange

Endpoint = Callable[[Exchange], Awaitable[None]]

_AGENT_CARD = "/.well-known/agent-card.json"
ROUTES = {"/mcp": "mcp", "/a2a": "a2a", _AGENT_CARD: "a2a"}

# An SDK takes a second or so to import. One thread, because the two share modules.
_importer = ThreadPoolExecutor(max_workers=1, thread_name_prefix="protocols")
_endpoints: dict[str, Endpoint] = {}


class NotInstalled(Refusal):
    status = 501
    code = "extra_missing"


def serves(path: str) -> bool:
    return path.rstrip("/") in ROUTES


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    path = scope["path"].rstrip("/")
    protocol = ROUTES[path]
    exchange = Exchange(scope | {"path": path}, receive, send, protocol=protocol)
    try:
        if path != _AGENT_CARD:
            await exchange.read_request()
        if protocol not in _endpoints:
            _endpoints[protocol] = await asyncio.wrap_future(_importer.submit(_load, protocol))
        await _endpoints[protocol](exchange)
    except Refusal as refusal:
        await asgi.send_response(send, refusals.as_json(refusal))
    except ClientDisconnected:
        pass


def _load(protocol: str) -> Endpoint:
    try:
        endpoint: Endpoint = import_module(f"{__name__}.{protocol}.endpoint").serve
    except ImportError as error:  # also an SDK of another major version
        raise NotInstalled(
            f"This server was installed without {protocol.upper()} (importing from {error.name} failed). "
            f"In a clone of hitl, run `pip install '.[{protocol}]'`, then restart the server."
        ) from None
    return endpoint
