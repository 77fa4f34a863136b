"""Serves the API from Daphne: each attempt on a pool thread, each wait on the event loop."""

from functools import partial

from a2wsgi.wsgi import build_environ
from django.db import close_old_connections
from django.http import HttpResponse

from approvals.realtime.long_poll import ClientDisconnected, LongPoll, Poll
from approvals.realtime.shares import Threads
from approvals.web import asgi
from approvals.web.api import handler

_probing = Threads("readyz", count=1, each=1)


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    try:
        body = await asgi.read_body(receive)
        response = await LongPoll().run(partial(_attempt, scope, body), disconnected=receive)
    except ClientDisconnected:
        return
    await asgi.send_response(send, response)


async def probes(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    """Neither waits behind agents. `/healthz` takes no thread, so it answers while the database hangs."""
    if scope["path"].rstrip("/") == "/healthz":
        response = _respond(scope, b"", Poll())
    else:
        response = await _probing.run(partial(_attempt, scope, b"", Poll()))
    await asgi.send_response(send, response)


def _attempt(scope: asgi.Scope, body: bytes, poll: Poll) -> HttpResponse:
    try:
        return _respond(scope, body, poll)
    finally:
        close_old_connections()


def _respond(scope: asgi.Scope, body: bytes, poll: Poll) -> HttpResponse:
    return handler.respond(build_environ(scope, None), scope["path"], body, poll)  # type: ignore[arg-type]
