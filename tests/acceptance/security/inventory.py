"""Prints every route that a server with these settings has, as the table names them."""

import json
import re

import django


def paths(patterns, prefix="/"):
    for one in patterns:
        path = prefix + str(one.pattern).strip("^$")
        if hasattr(one, "url_patterns"):
            yield from paths(one.url_patterns, path)
        else:
            yield re.sub(r"\(\?P<.*?\)|<.*?>", "*", path)


def routes():
    from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher

    from approvals.web import protocols
    from approvals.web.api import handler
    from approvals.web.api.urls import api
    from approvals.web.protocols.mcp.tools import TOOLS
    from approvals.web.review import sockets
    from hitl.urls import urlpatterns

    api_paths = set(filter(handler.serves, paths(urlpatterns)))
    for path in set(paths(urlpatterns)) - api_paths:
        yield from [("GET", path), ("POST", path)]
    yield from (("SOCKET", path) for path in paths(sockets.application.routes))

    operations = {
        (method, re.sub(r"{.*?}", "*", f"/v1{path}"))
        for _, router in api._routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
    }
    plain = api_paths - {path for _, path in operations}
    yield from operations | {("GET", path) for path in plain}

    calls = {"/mcp": [("MCP", tool) for tool in TOOLS]}
    calls["/a2a"] = [("A2A", method) for method in JsonRpcDispatcher.METHOD_TO_MODEL]
    for path in protocols.ROUTES:
        yield from calls.get(path, [("GET", path)])


if __name__ == "__main__":
    django.setup()
    print(json.dumps(sorted(set(routes()))))
