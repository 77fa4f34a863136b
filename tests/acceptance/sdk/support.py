"""Helpers for the tests that use a real server."""

import datetime
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from tests import ROOT
from tests.harness.waits import eventually

CLIENT = ("-m", "hitl_client")


def hitl_client(*words, stdin=""):
    command = [sys.executable, *CLIENT, *map(str, words)]
    return subprocess.run(command, cwd=ROOT, input=stdin, capture_output=True, text=True, timeout=120)


def pending(reviewer):
    """The one action in the queue, once there is one."""
    [action] = eventually(lambda: reviewer.read("/actions", status="pending")["items"], within=60)
    return action


def pause():
    return pauses.pause("billing-bot", actor=COMMAND_LINE)


def resume():
    return pauses.resume("billing-bot", actor=COMMAND_LINE)


def ref(record):
    """A client's record as the harness names one."""
    return {"id": record.id}


def reaches(read, record, status):
    return eventually(lambda: (now := read(record))["status"] == status and now, within=60)


def signed(secret, body, age=0):
    at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age)
    signature = Webhook(secret).sign("m1", at, body)
    return {"Webhook-Id": "m1", "Webhook-Timestamp": str(int(at.timestamp())), "Webhook-Signature": signature}


@contextmanager
def receiving(on_webhook):
    """A loopback URL that answers each POST with the status `on_webhook(body, headers)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(on_webhook(self.rfile.read(int(self.headers["Content-Length"])), self.headers))
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *args):
            pass

    class Receiver(ThreadingHTTPServer):
        request_queue_size = 128
        daemon_threads = False  # so that closing waits for the handlers

    with Receiver(("127.0.0.1", 0), Handler) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{receiver.server_port}/hook"
        finally:
            receiver.shutdown()
