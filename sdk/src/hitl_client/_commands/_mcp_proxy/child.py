"""The MCP server behind the gate."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from hitl_client import _json
from hitl_client._commands import _stdio
from hitl_client._commands._mcp_proxy.notes import with_place_for_notes
from hitl_client._commands._stdio import Message
from hitl_client._errors import ConfigurationError, InvalidValue
from hitl_client._json import Json
from hitl_client._leases import random_id

_GRACE_S = 5


class Child:
    def __init__(self, process: asyncio.subprocess.Process, is_held: Callable[[str], object]) -> None:
        assert process.stdin
        assert process.stdout
        self.tools: dict[str, dict[str, Json]] = {}  # as it has listed them to the client
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._is_held = is_held
        self._listings: list[Json] = []
        self._calls: dict[str, asyncio.Future[Message]] = {}

    @classmethod
    async def start(cls, command: Sequence[str], is_held: Callable[[str], object]) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                shutil.which(command[0]) or command[0],  # on Windows, `npx` is `npx.cmd`
                *command[1:],
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={name: value for name, value in os.environ.items() if name != "HITL_API_KEY"},
                limit=sys.maxsize,
            )
        except OSError as error:
            raise ConfigurationError(f"Cannot run {command[0]}: {error.strerror}.") from None
        return cls(process, is_held)

    def forward(self, message: Message) -> None:
        if message.get("method") == "tools/list" and _stdio.is_request(message):
            self._listings.append(message["id"])
        self._stdin.write(_stdio.encode(message))

    async def call(self, params: dict[str, Json]) -> Message:
        """Calls a tool under an id of the gate's own, since the answer may go to a later request."""
        call_id = f"hitl-{random_id()}"
        answer = self._calls[call_id] = asyncio.Future[Message]()
        self.forward({"jsonrpc": "2.0", "id": call_id, "method": "tools/call", "params": params})
        try:
            return await answer
        finally:
            del self._calls[call_id]

    async def relay_output(self) -> None:
        """Copies its output unchanged, except for tool lists and answers to the gate's own calls."""
        while line := await self._stdout.readline():
            if not ((self._calls or self._listings) and self._intercepts(_read(line))):
                _stdio.write(line)

    async def close_input(self) -> None:
        self._stdin.close()
        await self._until_ended()

    async def stop(self) -> int:
        """Its exit status."""
        self._stdin.close()
        for end in (self._process.terminate, self._process.kill):
            if self._process.returncode is None:
                with suppress(ProcessLookupError):
                    end()
                await self._until_ended()
        status = self._process.returncode
        return 1 if status is None or status < 0 else status

    async def _until_ended(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_S)

    def _intercepts(self, message: Json) -> bool:
        match message:
            case {"method": _}:
                pass
            case {"id": str(call_id)} if call_id in self._calls:
                if not self._calls[call_id].done():
                    self._calls[call_id].set_result(message)
                return True
            case {"id": listing_id} if listing_id in self._listings:
                self._listings.remove(listing_id)
                with suppress(KeyError, TypeError, InvalidValue):
                    self._relay_listing(message)
                    return True
        return False

    def _relay_listing(self, message: Message) -> None:
        tools = message["result"]["tools"]
        self.tools |= {tool["name"]: tool for tool in tools}
        listed = [with_place_for_notes(tool) if self._is_held(tool["name"]) else tool for tool in tools]
        _stdio.send(message | {"result": message["result"] | {"tools": listed}})


def _read(line: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        # A bad byte or a NaN must not leave a finished call unanswered.
        return _json.loads(line.decode(errors="replace"), parse_constant=lambda _: None)
    return None
