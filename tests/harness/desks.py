"""A desk without a browser: it does what `static/js/desk/queue.js` and `socket.js` do."""

import asyncio
import json
import re
import time
from contextlib import closing

from websockets.asyncio.client import connect

_ROW = re.compile(r'<li [^>]*?data-key="(\w+)" data-version="(\w+)"[^>]*>(.*?)</li>', re.DOTALL)


class Desk:
    def __init__(self, port, cookie, selection=""):
        """`cookie` is the whole header."""
        self._port, self._cookie, self.selection = port, cookie, selection
        self._socket, self._rights, self._listed = None, "", selection
        self._stale, self._tasks = asyncio.Event(), []
        self.tabs = self.foot = ""
        self.rows = {}  # the version and the HTML, by key and in order
        self.fetches = self.pushes = 0
        self.heard = []  # (when, the HTML) for each update, whether fetched or pushed

    @property
    def screen(self):
        self._raise_any_failure()
        return _tidy([self.tabs, *(html for _, html in self.rows.values()), self.foot])

    def select(self, selection):
        self.selection = selection
        self._stale.set()

    def saw(self, words):
        self._raise_any_failure()
        return next((moment for moment, html in self.heard if words in html), None)

    async def connect(self):
        host, headers = f"127.0.0.1:{self._port}", [self._cookie.split(": ", 1)]
        options = {"origin": f"http://{host}", "additional_headers": headers, "proxy": None}
        self._socket = await connect(f"ws://{host}/live/", open_timeout=60, **options)
        self._stale.set()
        self._tasks = [asyncio.create_task(work) for work in (self._listen(), self._refresh())]

    async def disconnect(self):
        for task in self._tasks:
            task.cancel()
        await self._socket.close()

    def _raise_any_failure(self):
        for task in self._tasks:
            if task.done() and not task.cancelled():
                task.result()

    async def _fetch(self):
        self.fetches += 1
        wanted = self.selection
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        with closing(writer):
            head = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nHX-Request: true\r\n{self._cookie}\r\n\r\n"
            writer.write(f"GET /rows/?{self._query(wanted)} {head}".encode())
            length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            self._apply((await reader.readexactly(int(length[1]))).decode())
        self._listed = wanted

    async def _refresh(self):
        while await self._stale.wait():
            self._stale.clear()
            await self._fetch()
            await self._socket.send(json.dumps({"follow": self.fetches, "query": self._query(self._listed)}))

    async def _listen(self):
        while message := json.loads(await self._socket.recv()):
            if "receipt" in message:
                self.pushes += 1
                await self._socket.send(json.dumps({"receipt": message["receipt"]}))
            if message.get("follow") == self.fetches:
                self._apply(message["update"])
            if message.get("queue"):
                self._stale.set()

    def _query(self, wanted):
        known = self.rows if wanted == self._listed else {}
        shown = "_".join(f"{key}.{version}" for key, (version, _) in known.items())
        return f"{wanted}&rights={self._rights}&shown={shown}"

    def _apply(self, html):
        self.tabs, _, rest = html.partition('<ul id="rows"')
        listed, _, rest = rest.partition('<ul id="departed">')
        self.foot = rest.partition("</ul>")[2]
        self._rights = re.match(r' data-rights="(\w+)"', listed)[1]
        self.rows = {
            row[1]: (row[2], row[0]) if row[3] else self.rows[row[1]] for row in _ROW.finditer(listed)
        }
        self.heard.append((time.perf_counter(), html))


def screen_of(page):
    """The `screen` that a whole page shows when it is loaded."""
    tabs = re.search(r'<nav id="tabs".*?</nav>', page, re.DOTALL)[0]
    rows, foot = re.search(r'<ul id="rows"(.*?)</ul>(.*?</div>)', page, re.DOTALL).groups()
    return _tidy([tabs, *(row[0] for row in _ROW.finditer(rows)), foot])


def _tidy(parts):
    return [" ".join(part.split()) for part in parts]


async def until(is_so, seconds=30):
    async with asyncio.timeout(seconds):
        while not is_so():
            await asyncio.sleep(0.02)
