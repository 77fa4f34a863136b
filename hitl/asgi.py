"""Routes each connection to the API, MCP or A2A, the pages, or the WebSocket.

Django's ASGI handler spends a thread hop on each middleware and holds a thread for each wait, so HTTP
goes through its WSGI handler on fixed pools of threads instead.
"""

import asyncio
import logging
import os
import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl.settings")
_PAGE_THREADS = 4
_pages: Any = WSGIMiddleware(get_wsgi_application(), workers=_PAGE_THREADS)  # type: ignore[arg-type]
# A post may wait for a lock, and must leave a thread for reading.
_posting = asyncio.Semaphore(_PAGE_THREADS - 1)

from approvals.config.secret_key import fit  # noqa: E402
from approvals.errors import WrongKey  # noqa: E402
from approvals.operations import request_ids  # noqa: E402
from approvals.web import asgi  # noqa: E402 (models cannot be imported before Django is set up)
from approvals.web.admission import Admission  # noqa: E402
from approvals.web.api import asgi as api  # noqa: E402
from approvals.web.api import handler  # noqa: E402
from approvals.web.review import sockets  # noqa: E402
from hitl import keyed_routes, offload  # noqa: E402

_admission = Admission(keyed_routes.application, offload.application, offload.threads)
_scheme = urlsplit(settings.HITL_BASE_URL).scheme


@request_ids.middleware
async def router(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    path = asgi.without_sub_path(scope["path"])
    scope = scope | {"path": path, "root_path": ""}
    if scope["type"] == "websocket":
        await sockets.application(scope, receive, send)
        return
    scope["scheme"] = _scheme  # from the settings, so that no forwarded header needs trusting
    if handler.is_probe(path):
        await api.probes(scope, receive, send)
    elif keyed_routes.serves(path):
        await _admission(scope, receive, send)
    elif scope["method"] == "POST":
        async with _posting:
            await _pages(scope, receive, send)
    else:
        await _pages(scope, receive, send)


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    """For another ASGI server. `hitl serve` runs `router`, and watches the secret key itself."""
    if refusal := await asyncio.to_thread(_key_refusal, int(time.monotonic())):
        raise WrongKey(refusal.message)
    await router(scope, receive, send)


@lru_cache(maxsize=1)
def _key_refusal(second: int) -> WrongKey | None:
    if refusal := fit.refusal_while_running():
        logging.getLogger(__name__).error(refusal.message)  # the log leaves out an exception's message
    return refusal
