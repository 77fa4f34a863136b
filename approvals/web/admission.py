"""Admits a request to /v1, /mcp or /a2a by its sender and its size, before any of it is parsed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from approvals import limits
from approvals.db import transactions
from approvals.domain.actors import Actor
from approvals.errors import Refusal, TooMany, Unauthenticated
from approvals.formats import request_body
from approvals.realtime import long_poll, shares
from approvals.realtime.long_poll import ClientDisconnected, LongPoll, Poll
from approvals.realtime.shares import Sender, Threads, Ticket, Urgency
from approvals.security import access
from approvals.web import asgi, refusals

_OVERHEAD_BYTES = 8 * 1024  # about what an open request takes, apart from its body
_PART_BYTES = 256 * 1024

_strangers = Sender()
_senders: dict[tuple[str, str], Sender] = {}
# Whose turn a request takes. It proves nothing: each attempt checks its key against the database.
_by_digest: dict[bytes, Sender] = {}


class _Weighed(NamedTuple):
    receive: asgi.Receive
    body: bytes  # empty if it is large, and so still unread
    size: int
    is_costly: bool


class Admission:
    """Gives cheap requests to `application`, and costly ones to `elsewhere`, which runs on `threads`."""

    def __init__(self, application: asgi.Application, elsewhere: asgi.Application, threads: Threads) -> None:
        self._application = application
        self._elsewhere = elsewhere
        self._threads = threads

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        headers = dict(scope["headers"])
        authorization = headers.get(b"authorization", b"").decode("latin-1")
        digest = hashlib.sha256(access.bearer_token(authorization).encode()).digest()

        async def reply(message: asgi.Message) -> None:
            if (
                message.get("status") == Unauthenticated.status
            ):  # or a revoked key could use its owner's share
                _by_digest.pop(digest, None)
            if len(message.get("body", b"")) > _PART_BYTES:
                await self._send_in_parts(message, send)
            else:
                await send(message)

        try:
            receive, body, size, is_costly = await _weigh(headers, receive)
            ticket = _ticket(_by_digest.get(digest, _strangers), scope["path"], body)
            if is_costly or (authorization and ticket.sender is _strangers):
                with _admitted(ticket, len(body)):
                    if sender := await _identify(scope, authorization, is_costly=is_costly):
                        _by_digest[digest] = sender
                        ticket = _ticket(sender, scope["path"], body)
            with _admitted(ticket, size):
                try:
                    await (self._elsewhere if is_costly else self._application)(scope, receive, reply)
                except asgi.Costly:
                    await self._elsewhere(scope, asgi.replaying(body, then=receive), reply)
        except Refusal as refusal:
            await asgi.send_response(reply, refusals.as_json(refusal))
        except ClientDisconnected:
            pass

    async def _send_in_parts(self, message: asgi.Message, send: asgi.Send) -> None:
        """A large answer goes at its reader's pace, and counts against the reader until it has gone."""
        sender, body = shares.ticket.get().sender, message["body"]
        size = len(body)
        sender.unread_bytes += size
        try:
            for start in range(0, size, _PART_BYTES):
                is_more = start + _PART_BYTES < size or message.get("more_body", False)
                await send({**message, "body": body[start : start + _PART_BYTES], "more_body": is_more})
        finally:
            sender.unread_bytes -= size
            long_poll.threads.start_what_can()
            self._threads.start_what_can()


@contextmanager
def _admitted(ticket: Ticket, size: int) -> Iterator[None]:
    sender, urgency = ticket
    size += _OVERHEAD_BYTES
    if sender.open_bytes[urgency] + size > limits.OPEN_BYTES:
        message = f"Your unanswered requests may come to {limits.OPEN_BYTES // limits.MIB} MiB at most."
        raise TooMany(message, retry_after=5)
    shares.ticket.set(ticket)  # each request is a task, with a context of its own
    sender.open_bytes[urgency] += size
    try:
        yield
    finally:
        sender.open_bytes[urgency] -= size


async def _weigh(headers: dict[bytes, bytes], receive: asgi.Receive) -> _Weighed:
    if (size := int(headers.get(b"content-length", 0))) > request_body.CHEAP_BYTES:
        return _Weighed(receive, b"", limits.BODY_BYTES if b"content-encoding" in headers else size, True)
    body = await asgi.read_body(receive)
    size, is_costly = request_body.weigh(body, headers.get(b"content-encoding", b"").decode("latin-1"))
    return _Weighed(asgi.replaying(body, then=receive), body, size, is_costly)


async def _identify(scope: asgi.Scope, authorization: str, *, is_costly: bool) -> Sender | None:
    """Checks the key. A cheap request without a good one goes on as a stranger's: some routes need none."""

    def attempt(poll: Poll) -> Actor:
        with transactions.unit_of_work():
            caller = access.authenticate(authorization, method=scope["method"])
        if is_costly:  # the process that answers it keeps no count
            access.count_request(caller)
        return caller.actor

    try:
        actor = await LongPoll().run(attempt)
    except Exception as error:
        if isinstance(error, Unauthenticated) and not is_costly:
            return None
        raise refusals.for_error(error, scope["method"], scope["path"]) from None
    return _senders.setdefault((actor.type, actor.name), Sender(is_person=actor.is_person))


def _ticket(sender: Sender, path: str, body: bytes) -> Ticket:
    return Ticket(sender, _urgency(sender, path, body))


def _urgency(sender: Sender, path: str, body: bytes) -> Urgency:
    """A guess is enough, since it only orders the sender's own work and gives it a bounded head start."""
    if sender is _strangers:
        return Urgency.ORDINARY
    verb = path.rstrip("/").rpartition("/")[2]
    if verb == "renew":
        return Urgency.RENEWAL
    is_result = verb == "result" or (verb == "mcp" and b'"report_result"' in body)
    return Urgency.URGENT if is_result or sender.is_person else Urgency.ORDINARY
