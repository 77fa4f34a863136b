"""One agent keeps eight costly, legal requests in flight on one server."""

import json
import socket
import threading
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException

from tests.faults.deployment import SERVERS
from tests.faults.plans import aside
from tests.harness.waits import eventually

_IN_FLIGHT = 8


@cache
def _requests():
    """Each is always sent under one idempotency key, so it is parsed every time and stored once."""
    ask = aside("A flood", kind="flood", idempotency_key=None)
    run = {"workflow": "flood", "idempotency_key": "floats", "actions": [ask]}
    floats = run | {
        "checkpoint": [0.123456] * 1_500_000,
        "context": {"data": {"floats": [0.123456] * 390_000}},
    }
    fields = {f"field_{number}": {"type": "string", "maxLength": number} for number in range(4400)}
    schema = ask | {"idempotency_key": "schema", "answer_schema": {"type": "object", "properties": fields}}
    del schema["recommendation"]
    return [("/v1/runs", json.dumps(floats).encode()), ("/v1/actions", json.dumps(schema).encode())]


@contextmanager
def flood(scene):
    """The flooded server still counts as healthy: it owes other agents their share."""
    port = scene.deployment.servers[scene.pick(SERVERS)].port
    headers = {"Authorization": f"Bearer {scene.deployment.keys['flood']}"}
    connections = [HTTPConnection("127.0.0.1", port, timeout=60) for _ in range(_IN_FLIGHT)]
    stop, statuses = threading.Event(), []

    def keep_sending(connection, path, body):
        with closing(connection):
            while not stop.is_set():
                try:
                    connection.request("POST", path, body, headers)
                    response = connection.getresponse()
                    status, content = response.status, response.read()
                except (OSError, HTTPException):
                    connection.close()
                else:
                    statuses.append(status)
                    is_put_off = status in {429, 503} and response.getheader("Retry-After")
                    assert status in {200, 201} or is_put_off, f"the flood got {status}: {content[:200]}"
                stop.wait(0.1)

    for connection, request in zip(connections, _requests() * _IN_FLIGHT, strict=False):
        scene.crew.submit(keep_sending, connection, *request)
    scene.last(2, 4)
    try:
        yield lambda: eventually(lambda: statuses, within=60)
    finally:
        stop.set()
        for open_socket in filter(None, [one.sock for one in connections]):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
    scene.log.bites["costly requests answered in a flood"] += len(statuses)
