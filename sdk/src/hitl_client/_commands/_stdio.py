"""MCP's stdio transport: one JSON-RPC message a line.

Both commands relay messages rather than re-model them. That keeps every digit, and works for methods and
revisions that an SDK does not know.
"""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

from hitl_client import _json
from hitl_client._json import Json

Message = dict[str, Json]

PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603

_MEMBERS = {"jsonrpc", "id", "method", "params", "result", "error"}
_REVISION = "io.modelcontextprotocol/protocolVersion"


class Unreadable(Exception):
    """A line that is not one unambiguous message. `answer` is the error response."""

    def __init__(self, request_id: Json, code: int, cause: str) -> None:
        super().__init__(cause)
        self.answer = error(request_id, code, cause)


async def lines() -> AsyncIterator[bytes]:
    """Standard input. A thread reads it, because an event loop cannot watch every kind of file."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        # Not `sys.stdin`: Python aborts at exit if a thread is still reading that.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            with suppress(OSError):
                for line in stream:
                    loop.call_soon_threadsafe(arrived.put_nowait, line)
            loop.call_soon_threadsafe(arrived.put_nowait, b"")

    threading.Thread(target=read, name="hitl-stdin", daemon=True).start()
    while line := await arrived.get():
        if line.strip():
            yield line


def write(line: bytes) -> None:
    with suppress(BrokenPipeError):  # the client has gone, and standard input will end
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def send(message: Message) -> None:
    write(encode(message))


def encode(message: Message) -> bytes:
    """ASCII with no white space, so that no reader can split it or see something else in it."""
    return f"{_json.dumps(message)}\n".encode()


def parse(line: bytes) -> Message:
    """A client's message. Whatever two parsers could read differently is refused."""
    has_duplicate_key = False

    def make_object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        nonlocal has_duplicate_key
        members = dict(pairs)
        has_duplicate_key |= len(members) < len(pairs)  # refused below, once the request's id is known
        return members

    try:
        message = _json.loads(line.decode("utf-8-sig"), object_pairs_hook=make_object)
        _json.dumps(message)  # refuses what is nested too deeply to be relayed
    except (ValueError, RecursionError) as cause:
        raise Unreadable(None, PARSE_ERROR, f"Not valid JSON: {cause}") from None
    if not isinstance(message, dict):
        raise Unreadable(None, INVALID_REQUEST, "Send one JSON-RPC message a line; batches are not taken.")
    request_id = message["id"] if is_request(message) else None
    if has_duplicate_key:
        raise Unreadable(request_id, INVALID_REQUEST, "A key appears twice in one object.")
    # Some parsers match keys in any letter case, and would take `Method` for `method`.
    if message.keys() - _MEMBERS or not isinstance(message.get("method", ""), str):
        raise Unreadable(request_id, INVALID_REQUEST, "This is not a JSON-RPC message.")
    return message


def is_request(message: Message) -> bool:
    return "method" in message and type(message.get("id")) in (str, int)


def revision_of(request: Message) -> str | None:
    """Since 2026-07-28 each request names its revision. Before, the handshake did."""
    match request:
        case {"params": {"_meta": dict(meta)}} if isinstance(meta.get(_REVISION), str):
            return str(meta[_REVISION])
    return None


def cancelled_by(message: Message) -> str | int | None:
    match message:
        case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as request_id}}:
            return request_id
    return None


def error(request_id: Json, code: int, cause: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": printable(cause)}}


def tool_error(request: Message, cause: str) -> Message:
    """A failure that the model gets to read."""
    result = {"content": [text_content(cause)], "isError": True}
    complete = {"resultType": "complete"} if revision_of(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | complete}


def text_content(text: str) -> dict[str, str]:
    return {"type": "text", "text": printable(text)}


def printable(text: str) -> str:
    """Clients refuse a whole message for half a surrogate pair."""
    return text.encode("utf-8", "backslashreplace").decode()
