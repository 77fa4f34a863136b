"""Sends each connection to its door.

Django's ASGI handler spends a thread hop on each middleware and holds a thread for each wait, so HTTP
goes through its WSGI handler on fixed pools of threads instead. docs/architecture.md has the reasons.
"""

import os
from typing import Any
from urllib.parse import urlsplit

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl.settings")
_pages: Any = WSGIMiddleware(get_wsgi_application(), workers=4)  # type: ignore[arg-type]

from approvals.operations import request_ids  # noqa: E402
from approvals.web import protocols  # noqa: E402 (models cannot be imported before Django is set up)
from approvals.web.api import asgi as api  # noqa: E402
from approvals.web.review import sockets  # noqa: E402

_base = urlsplit(settings.HITL_BASE_URL)


@request_ids.tagged
async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    # A proxy may pass the sub-path on or strip it. From here on it is stripped.
    path = scope["path"]
    if f"{path}/".startswith(f"{_base.path}/"):
        path = path.removeprefix(_base.path) or "/"
    scope = scope | {"path": path, "root_path": ""}

    if scope["type"] == "websocket":
        await sockets.application(scope, receive, send)
        return
    # The operator's word on the scheme, so that no forwarded header needs trusting.
    scope["scheme"] = _base.scheme
    door = (
        api.application if api.serves(path) else protocols.application if protocols.serves(path) else _pages
    )
    await door(scope, receive, send)
