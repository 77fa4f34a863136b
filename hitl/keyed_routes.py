"""The routes that take a key: /v1, MCP and A2A. Both a server and its children serve them."""

from approvals.web import asgi, protocols
from approvals.web.api import asgi as api
from approvals.web.api import handler


def serves(path: str) -> bool:
    return handler.serves(path) or protocols.serves(path)


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    await (api if handler.serves(scope["path"]) else protocols).application(scope, receive, send)
