"""A loopback stand-in for the server, for the answers that a real one will not give."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from hitl_client import _json

DROP = object()  # close the connection without an answer
HANG = object()  # never answer


@dataclass
class Reply:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    route: str
    body: dict
    at: float


def html(status=200):
    return Reply(status, b'<html>{"status": "approved"}</html>', {"Content-Type": "text/html"})


def refusal(status, code, **more):
    return Reply(status, {"error": code, "message": code, **more})


def decision(verdict="approve", **changes):
    return {
        "verdict": verdict,
        "decided_by": {"type": "reviewer", "name": "dana"},
        "edited": [],
        "final_preview": {"format": "plain", "body": "text"},
        "final_payload": {},
        **changes,
    }


def action(status="approved", **changes):
    decided = None if status in ("pending", "expired") else decision()
    return {"id": "a1", "kind": "k", "title": "t", "status": status, "decision": decided, **changes}


def grant(body, **changes):
    return {**action("executing"), "claim": {"id": body["claim_id"], "expires_at": 0}, **changes}


class Stub:
    """Answers each route with its replies in turn, repeating the last. A function is given the body."""

    def __init__(self):
        self.requests = []
        self._replies = {}
        self._closed = threading.Event()
        stub = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                stub._answer(self)

            do_GET = do_POST = answer  # noqa: N815

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def on(self, route, *replies):
        self._replies[route] = list(replies)

    def approves(self):
        self.on("POST actions", action("pending"))
        self.on("GET actions/a1", action())
        self.on("POST actions/a1/claim", grant)
        self.on("POST actions/a1/renew", {})
        self.on("POST actions/a1/result", action("executed"))

    def sent(self, route):
        return [request.body for request in self.requests if request.route == route]

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, http):
        route = f"{http.command} {urlsplit(http.path).path.removeprefix('/v1/')}"
        body = _json.loads(http.rfile.read(int(http.headers.get("Content-Length", 0))) or "{}")
        self.requests.append(Request(route, body, time.monotonic()))
        replies = self._replies.get(route, [refusal(404, "not_found")])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(body) if callable(reply) else reply
        if reply is HANG:
            self._closed.wait()
        if reply in (HANG, DROP):
            return
        reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        http.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            http.send_header(name, value)
        http.end_headers()
        http.wfile.write(content)
