"""A light HTTP client that retries as a careful agent would, and a proxy that loses answers."""

import asyncio
import json
import random
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

_RETRY_S = 0.2


class Stopped(Exception):
    pass


class Answer(NamedTuple):
    status: int
    body: dict | None
    began: float  # of the attempt that got through
    server: int


class Wire:
    """Sends each request to a server chosen at random, and again until one answers."""

    def __init__(self, ports, keys, log, *, timeout):
        self.stop = threading.Event()
        self.shunned = set()  # the servers that a load balancer would have taken out
        self._ports, self._keys, self._log, self._timeout = ports, keys, log, timeout
        self._connections = {}

    def get(self, who, path, **options):
        return self._call(who, "GET", path, None, **options)

    def post(self, who, path, body, **options):
        return self._call(who, "POST", path, json.dumps(body).encode(), **options)

    def pause(self, seconds):
        if self.stop.wait(max(seconds, 0)):
            raise Stopped

    def close(self):
        for connection in list(self._connections.values()):
            connection.close()

    def _call(self, who, method, path, body, expect=(200,), server=None):
        """A 503 is an answer only if it is expected. `server` picks one, by its place among the ports."""
        while not self.stop.is_set():
            chosen = self._any_server() if server is None else server
            connection, began = self._connection(chosen), time.time()
            try:
                connection.request(method, f"/v1{path}", body, {"Authorization": f"Bearer {self._keys[who]}"})
                response = connection.getresponse()
                status, content = response.status, response.read()
                answer = Answer(status, None if status == 204 else json.loads(content), began, chosen)
            except (OSError, HTTPException, ValueError):
                connection.close()
                self._log.attempts.append("lost")
            else:
                is_refusal = status == 503 and response.getheader("Retry-After")
                self._log.attempts.append("503" if is_refusal else "answered")
                if not is_refusal or status in expect:
                    is_allowed = status in expect and (is_refusal or status != 503)
                    assert is_allowed, f"{method} {path} got {status}: {content[:200]}"
                    return answer
            self.pause(random.uniform(0, 2 * _RETRY_S))
        raise Stopped

    def _any_server(self):
        servers = range(len(self._ports))
        return random.choice([one for one in servers if one not in self.shunned] or servers)

    def _connection(self, server):
        place = threading.get_ident(), server
        if place not in self._connections:
            self._connections[place] = HTTPConnection("127.0.0.1", self._ports[server], timeout=self._timeout)
        return self._connections[place]


class Proxy:
    """Stands before servers on loopback. It swallows the next `to_drop` answers, and hangs up."""

    def __init__(self, targets):
        self.ports = []
        self.to_drop = self.dropped = 0
        self._targets = targets
        self._is_listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._is_listening.wait(30)
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(30)

    async def _serve(self):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        self._relays = set()
        listeners = [
            await asyncio.start_server(self._acceptor(target), "127.0.0.1", 0) for target in self._targets
        ]
        self.ports = [listener.sockets[0].getsockname()[1] for listener in listeners]
        self._is_listening.set()
        await self._closing.wait()
        for listener in listeners:
            listener.close()

    def _acceptor(self, target):
        def accept(reader, writer):
            relay = asyncio.create_task(self._relay(target, reader, writer))
            self._relays.add(relay)
            relay.add_done_callback(self._relays.discard)

        return accept

    async def _relay(self, target, from_client, to_client):
        try:
            with suppress(OSError):
                from_server, to_server = await asyncio.open_connection("127.0.0.1", target)
                await asyncio.gather(
                    self._pass(from_client, to_server, may_drop=False),
                    self._pass(from_server, to_client, may_drop=True),
                )
        finally:
            to_client.close()

    async def _pass(self, source, destination, *, may_drop):
        try:
            with suppress(OSError):
                while data := await source.read(65_536):
                    if may_drop and self.to_drop > 0:
                        self.to_drop -= 1
                        self.dropped += 1
                        return
                    destination.write(data)
        finally:
            destination.close()
