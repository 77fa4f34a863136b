"""200 people in one team, each doing what the desk's script does: on news from its socket, fetch the rows."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager, closing
from statistics import median

from websockets.asyncio.client import connect

from tests.benchmarks.rig import Line, Row, park_many, percentile
from tests.harness.api import an_ask

_REVIEWERS = 200
_WAITING = 40
_QUIET_S = 11  # long enough for every socket's pacing to have rested


class _Reviewer:
    def __init__(self, cookie, port):
        self._cookie, self._port = cookie, port
        self._shown = ""
        self.told_at = None
        self.fetches = []  # (when it arrived, the rows)

    async def watch(self):
        origin, cookie = f"http://127.0.0.1:{self._port}", [self._cookie.split(": ", 1)]
        url = f"ws://127.0.0.1:{self._port}/live/"
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        with closing(writer):
            async with connect(url, origin=origin, additional_headers=cookie, proxy=None) as socket:
                await self._fetch(reader, writer)
                async for message in socket:
                    if json.loads(message).get("queue"):
                        self.told_at = time.perf_counter()
                        await self._fetch(reader, writer)

    async def _fetch(self, reader, writer):
        head = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nHX-Request: true\r\n{self._cookie}\r\n\r\n"
        writer.write(f"GET /rows/?shown={self._shown} {head}".encode())
        length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        rows = await reader.readexactly(int(length[1]))
        self.fetches.append((time.perf_counter(), rows))
        listed = rows.decode().partition('id="departed"')[0]
        self._shown = "_".join(map(".".join, re.findall(r'data-key="(\w+)" data-version="(\w+)"', listed)))

    def saw(self, title):
        return next((moment for moment, rows in self.fetches if title.encode() in rows), None)


@asynccontextmanager
async def _watching(gate, server):
    reviewers = [_Reviewer(cookie, server.port) for cookie in gate.team]
    tasks = [asyncio.create_task(one.watch()) for one in reviewers]
    await _until(lambda: all(one.fetches for one in reviewers))
    yield reviewers
    for task in tasks:
        task.cancel()


async def _until(is_so):
    async with asyncio.timeout(60):
        while not is_so():
            await asyncio.sleep(0.1)


async def _measure(gate, server, rounds):
    told, first, shown = [], [], []
    async with _watching(gate, server) as reviewers:
        for number in range(rounds):
            await asyncio.sleep(_QUIET_S)
            title = f"Arrival {number}."
            with Line(server.port) as line:
                began = time.perf_counter()
                await asyncio.to_thread(
                    line.call, "/actions", gate.agent, an_ask(title=title, priority="high")
                )
            await _until(lambda title=title: all(one.saw(title) for one in reviewers))
            told.append(percentile([one.told_at - began for one in reviewers], 0.95) * 1000)
            first.append(min(one.saw(title) - began for one in reviewers) * 1000)
            shown.append(percentile([one.saw(title) - began for one in reviewers], 0.95) * 1000)

        await asyncio.sleep(_QUIET_S)
        before = sum(len(one.fetches) for one in reviewers)
        await asyncio.to_thread(park_many, gate, server, 1000)
        await asyncio.sleep(_QUIET_S)
        final = b'data-waiting="%d"' % (_WAITING + rounds + 1000)
        assert all(final in one.fetches[-1][1] for one in reviewers), "some were left with a stale count"
        return (
            median(told),
            median(first),
            median(shown),
            (sum(len(one.fetches) for one in reviewers) - before) / _REVIEWERS,
        )


def queue(rig):
    gate = rig.deployment(teammates=_REVIEWERS)
    with gate.serving("--processes", 2) as server:
        park_many(gate, server, _WAITING)
        told, first, shown, refetches = asyncio.run(_measure(gate, server, rig.rounds))
    result = f"p95 {shown:.0f} ms; the first in {first:.0f} ms; p95 for the socket's news {told:.0f} ms"
    yield Row(
        "Park to visible in the queue, with 200 reviewers of one team connected",
        "p95 under 250 ms",
        result,
        shown < 250,
    )
    yield Row(
        "A burst of 1,000 parks",
        "no storm of refetches",
        f"{refetches:.1f} for each reviewer",
        refetches < 10,
    )
