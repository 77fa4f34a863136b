"""Serves the API from Daphne: each attempt on a pool thread, each wait on the event loop."""

from a2wsgi.wsgi import build_environ
from django.db import close_old_connections
from django.http import HttpResponse

from approvals.realtime.long_poll import ClientDisconnected, LongPoll, Poll
from approvals.web import asgi
from approvals.web.api import handler


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    def respond(poll: Poll) -> HttpResponse:
        return handler.respond(build_environ(scope, None), scope["path"], body, poll)  # type: ignore[arg-type]

    def attempt(poll: Poll) -> HttpResponse:
        try:
            return respond(poll)
        finally:
            close_old_connections()

    try:
        body = await asgi.read_body(receive)
        if scope["path"].rstrip("/") == "/healthz":  # takes no thread, so it answers while the database hangs
            response = respond(Poll())
        else:
            response = await LongPoll().run(attempt, disconnected=receive)
    except ClientDisconnected:
        return
    await asgi.send_response(send, response)
