"""200 reviewers, each doing what the desk's script does: on news from its socket, fetch the rows."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from statistics import median

from websockets.asyncio.client import connect

from tests.benchmarks.rig import Line, Row, park_many, percentile
from tests.harness.api import an_ask

_REVIEWERS = 200
_QUIET_S = 11  # long enough for every socket's pacing to have rested


class _Reviewer:
    def __init__(self, gate, port):
        self._gate, self._port = gate, port
        self.told_at = None
        self.fetches = []  # (when it arrived, the rows)

    async def watch(self, socket):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        head = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nHX-Request: true\r\n{self._gate.browser}\r\n\r\n"
        shown = ""
        try:
            async for message in socket:
                if json.loads(message).get("queue"):
                    self.told_at = time.perf_counter()
                    writer.write(f"GET /rows/?shown={shown} {head}".encode())
                    length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                    rows = await reader.readexactly(int(length[1]))
                    self.fetches.append((time.perf_counter(), rows))
                    listed = rows.decode().partition('id="departed"')[0]
                    shown = "_".join(
                        map(".".join, re.findall(r'data-key="(\w+)" data-version="(\w+)"', listed))
                    )
        finally:
            writer.close()

    def saw(self, title):
        return next((moment for moment, rows in self.fetches if title.encode() in rows), None)


@asynccontextmanager
async def _watching(gate, server):
    cookie = [gate.browser.split(": ", 1)]
    url = f"ws://127.0.0.1:{server.port}/live/"
    sockets = [
        await connect(url, origin=server.url, additional_headers=cookie, proxy=None)
        for _ in range(_REVIEWERS)
    ]
    reviewers = [_Reviewer(gate, server.port) for _ in sockets]
    tasks = [asyncio.create_task(one.watch(socket)) for one, socket in zip(reviewers, sockets, strict=True)]
    yield reviewers
    for task, socket in zip(tasks, sockets, strict=True):
        task.cancel()
        await socket.close()


async def _measure(gate, server, rounds):
    told, first, shown = [], [], []
    async with _watching(gate, server) as reviewers:
        for number in range(rounds):
            await asyncio.sleep(_QUIET_S)
            title = f"Arrival {number}."
            with Line(server.port) as line:
                began = time.perf_counter()
                await asyncio.to_thread(line.call, "/actions", gate.agent, an_ask(title=title))
            async with asyncio.timeout(60):
                while not all(one.saw(title) for one in reviewers):
                    await asyncio.sleep(0.1)
            told.append(percentile([one.told_at - began for one in reviewers], 0.95) * 1000)
            first.append(min(one.saw(title) - began for one in reviewers) * 1000)
            shown.append(percentile([one.saw(title) - began for one in reviewers], 0.95) * 1000)

        await asyncio.sleep(_QUIET_S)
        before = sum(len(one.fetches) for one in reviewers)
        await asyncio.to_thread(park_many, gate, server, 1000)
        await asyncio.sleep(_QUIET_S)
        return (
            median(told),
            median(first),
            median(shown),
            (sum(len(one.fetches) for one in reviewers) - before) / _REVIEWERS,
        )


def queue(rig):
    gate = rig.deployment()
    with gate.serving() as server:
        told, first, shown, refetches = asyncio.run(_measure(gate, server, rig.rounds))
    result = f"p95 {shown:.0f} ms; the first in {first:.0f} ms; p95 for the socket's news {told:.0f} ms"
    yield Row(
        "Park to visible in the queue, with 200 reviewers connected", "p95 under 250 ms", result, shown < 250
    )
    yield Row(
        "A burst of 1,000 parks",
        "no storm of refetches",
        f"{refetches:.1f} for each reviewer",
        refetches < 10,
    )
