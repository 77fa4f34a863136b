"""Real servers on loopback that keep what they are sent."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.waits import eventually, free_port


@dataclass
class Request:
    path: str
    headers: dict  # names in lower case
    body: bytes
    at: float  # time.monotonic()

    @property
    def json(self):
        return json.loads(self.body)


def hang(handler):
    """An answer that does not come until the receiver is released."""
    handler.server.released.wait()
    return 200


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Request(self.path, headers, body, time.monotonic())
        answer = self.server.keep(self.received)
        with suppress(OSError):
            if answer := answer(self) if callable(answer) else answer:
                status, reply = answer if isinstance(answer, tuple) else (answer, b"ok")
                self.send_response(status)
                self.send_header("content-length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """`with Receiver(500, 500, 200) as receiver:` gives those answers in turn, and the last from then on.

    An answer is a status, `(status, body)`, or a function of the handler (`handler.received` is the request)
    that returns one of those, or writes its own reply and returns None.
    """

    request_queue_size = 256

    def __init__(self, *answers, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers) or [200]
        self.requests = []
        self.released = threading.Event()
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self._turn = threading.Lock()

    def keep(self, request):
        with self._turn:
            self.requests.append(request)
            return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]

    def wait_for(self, count=1, **options):
        eventually(lambda: len(self.requests) >= count, **options)
        return list(self.requests)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class Mailbox:
    """An SMTP server. `url` is for HITL_EMAIL_URL; `refusals` are replies to give before accepting."""

    def __init__(self, *refusals, **options):
        from aiosmtpd.controller import Controller

        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages = []
        self.refusals = list(refusals)
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30, **options)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.refusals:
            return self.refusals.pop(0)
        message = message_from_bytes(envelope.content, policy=policy.default)
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"

    def wait_for(self, count=1, **options):
        eventually(lambda: len(self.messages) >= count, **options)
        return list(self.messages)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exception):
        self._controller.stop()
