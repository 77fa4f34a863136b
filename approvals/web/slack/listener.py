"""This process's connection to Slack. Whatever goes wrong with it, it says why and tries again.

It uses slack-sdk's client for aiohttp, because the one for threads spins on a socket that was dropped.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.conf import settings
from django.db import connection

from approvals.db.transactions import background_pass, unit_of_work
from approvals.delivery.thread_pool import DaemonExecutor
from approvals.delivery.transports.slack import api, status
from approvals.delivery.transports.slack.api import SlackError
from approvals.errors import Unavailable
from approvals.web.slack import interactions

if TYPE_CHECKING:
    from slack_sdk.socket_mode.request import SocketModeRequest

logger = logging.getLogger(__name__)

_POLL_S = 0.2
_CONNECTING_S = 15
_RETRY_AFTER_S = (0, 1, 2, 5, 10, 30)  # by how many connections in a row have failed or been brief
_STEADY_S = 30
_AT_ONCE = 2  # each holds a connection to the database
_LONGEST_WAIT_S = 30  # for a private reply that meets a rate limit


def run(stop: threading.Event) -> None:
    asyncio.run(_Listener().run(stop))


class _Listener:
    def __init__(self) -> None:
        self._id = uuid4()
        self._error = "It is still connecting"
        self._threads = DaemonExecutor("slack")
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def run(self, stop: threading.Event) -> None:
        connecting = asyncio.create_task(self._stay_connected())
        reported, report_at = None, 0.0
        while not stop.is_set():
            if self._error != reported or time.monotonic() >= report_at:
                reported, report_at = self._error, time.monotonic() + status.REPORT_S
                await self._in_thread(_report, status.report, self._id, reported)
            await asyncio.sleep(_POLL_S)
        connecting.cancel()
        await asyncio.wait([connecting], timeout=1)
        await self._in_thread(_report, status.forget, self._id)

    async def _stay_connected(self) -> None:
        failures = 0
        while True:
            began, before, asked_s = time.monotonic(), self._error, 0
            try:
                await self._listen(await self._in_thread(_new_address))
                self._error = "The connection was lost"
            except SlackError as error:
                self._error, asked_s = str(error), error.retry_after_s
                if self._error != before:
                    logger.warning("Slack is not connected. %s.", self._error)
            except Exception:
                self._error = "An error in hitl itself; its log has the cause"
                logger.exception("The connection to Slack failed")
            failures = 0 if time.monotonic() - began > _STEADY_S else failures + 1
            await asyncio.sleep(max(asked_s, _RETRY_AFTER_S[: failures + 1][-1]))

    async def _listen(self, address: str) -> None:
        from slack_sdk.socket_mode.aiohttp import SocketModeClient
        from slack_sdk.web.async_client import AsyncWebClient

        # With this the library moves to a new socket when Slack asks it to, as it does every few hours.
        web = AsyncWebClient(base_url=settings.HITL_SLACK_API_URL, logger=api.SILENT)
        client = SocketModeClient(
            settings.HITL_SLACK_APP_TOKEN, api.SILENT, web, auto_reconnect_enabled=False
        )
        client.wss_uri = address
        client.socket_mode_request_listeners.append(self._hear)
        try:
            await asyncio.wait_for(client.connect(), _CONNECTING_S)  # type: ignore[no-untyped-call]
            self._error = ""
            while await client.is_connected():
                await asyncio.sleep(_POLL_S)
                async with asyncio.timeout(_CONNECTING_S), client.connect_operation_lock:
                    pass  # it is held during such a move
        except TimeoutError:
            raise SlackError("Slack's WebSocket could not be opened") from None
        finally:
            await client.close()  # type: ignore[no-untyped-call]

    async def _hear(self, client: Any, request: "SocketModeRequest") -> None:
        """What could not be committed is not acknowledged, so Slack tells the person that it failed."""
        try:
            async with self._turns:
                answer = await self._in_thread(_answer, request.type, request.payload)
        except Unavailable:
            return
        except Exception:
            logger.exception("What came from Slack could not be handled")
            return
        response = {"payload": answer.acknowledgement} if answer.acknowledgement else {}
        with suppress(ConnectionError):
            await client.send_socket_mode_response({"envelope_id": request.envelope_id, **response})
        if answer.then:
            await self._follow_up(answer.then)

    async def _follow_up(self, call: Callable[[], object], *, may_wait: bool = True) -> None:
        try:
            await self._in_thread(call)
        except SlackError as error:
            if may_wait and 0 < error.retry_after_s <= _LONGEST_WAIT_S:
                await asyncio.sleep(error.retry_after_s)
                await self._follow_up(call, may_wait=False)
            else:
                logger.warning("A reply in Slack could not be sent. %s.", str(error))

    async def _in_thread(self, call: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._threads.submit(call, *arguments))


def _new_address() -> str:
    """The bot's token is tried too, since without it nothing could be posted or answered."""
    for name, method in [
        ("HITL_SLACK_BOT_TOKEN", "auth.test"),
        ("HITL_SLACK_APP_TOKEN", "apps.connections.open"),
    ]:
        try:
            reply = api.call(method, token=getattr(settings, name))
        except SlackError as error:
            raise (SlackError(f"{error} ({name})") if error.code else error) from None
    return str(reply["url"])


def _answer(kind: str, payload: interactions.Payload) -> interactions.Answer:
    try:
        with unit_of_work():
            return interactions.answer(kind, payload)
    finally:
        connection.close()  # its thread ends here


def _report(write: Callable[..., None], *arguments: Any) -> None:
    with background_pass("slack-status"):
        write(*arguments)
    connection.close()
