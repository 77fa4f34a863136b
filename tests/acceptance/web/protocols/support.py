import json
import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import mcp
from a2a.client import ClientConfig, create_client
from mcp.client.streamable_http import streamable_http_client

from tests import ROOT
from tests.harness.waits import eventually

HERE = Path(__file__).parent
CLIENT = [sys.executable, "-m", "hitl_client"]
AWKWARD = (
    '{"z":40.10,"long":0.12345678901234567890123,"big":9007199254740993,"half":"\\ud83d","nul":"\\u0000"}'
)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def async_http(key):
    return httpx2.AsyncClient(headers=bearer(key), timeout=60, verify=False)


@asynccontextmanager
async def mcp_client(server, key, **options):
    async with (
        async_http(key) as http,
        mcp.Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@asynccontextmanager
async def a2a_client(server, key, **options):
    async with async_http(key) as http:
        yield await create_client(server.url, ClientConfig(httpx_client=http, **options))


def request(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def tool_call(name, request_id=1, /, **arguments):
    return request("tools/call", request_id, name=name, arguments=arguments)


def post(server, path, key, body, **headers):
    content = body if isinstance(body, (str, bytes)) else json.dumps(body)
    headers = {"Accept": "application/json", "A2A-Version": "1.0"} | (bearer(key) if key else {}) | headers
    return httpx2.post(server.url + path, content=content, headers=headers, timeout=60, verify=False)


@contextmanager
def streaming(server, path, key, body):
    """The lines of a slow answer, once it has begun."""
    headers = bearer(key) | {"Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}
    with httpx2.stream(
        "POST", server.url + path, json=body, headers=headers, timeout=60, verify=False
    ) as reply:
        assert reply.status_code == 200
        yield reply.iter_lines()


def events(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


def pending(api):
    """The one action that is waiting, once there is one."""
    [action] = eventually(lambda: api.read("/actions", status="pending")["items"])
    return api.action(action)


def examples(page, language="python"):
    text = (ROOT / "docs/how-to" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@contextmanager
def meanwhile(function, *arguments):
    """Runs it on a thread while the block plays the reviewer, and then waits for it."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    yield future
    future.exception(60)


class Stdio:
    """A `hitl-client` command, spoken to a line at a time."""

    def __init__(self, *words):
        self.process = subprocess.Popen(
            [*CLIENT, *map(str, words)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line.decode())

    def send(self, message):
        self.process.stdin.write(f"{message if isinstance(message, str) else json.dumps(message)}\n".encode())
        self.process.stdin.flush()

    def line(self):
        return self._lines.get(timeout=60)

    def receive(self):
        return json.loads(self.line())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def sync(self):
        """Returns once all that was sent has been taken in, and checks that none of it was answered."""
        assert self.ask(request("ping", "sync"))["id"] == "sync"

    def give_up(self, request_id):
        self.send(
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
        )
        self.sync()

    def close(self):
        self.process.stdin.close()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


def text_of(answer):
    return "\n".join(block["text"] for block in answer["result"]["content"])
