"""The desk's WebSocket. It carries the queue's rows, and says when to fetch anything else again.

    browser:  {"noun": "action", "id": "…"}    what is open, or {}; repeated as a heartbeat
              {"follow": 7, "query": "…"}      the list that it has just fetched, as the query of `/rows/`
              {"receipt": "…"}                 it has read that update, and can take another
    server:   {"update": "HTML", "follow": 7, "receipt": "…"}    what `/rows/` would now answer
              {"queue": true}                  fetch the list: a search has changed, or an update is too large
              {"changed": "ID"}                the open action or run has changed
              {"id": "ID", "others": [names]}  who else has it open; also the answer to a heartbeat

A socket holds no thread and no database connection while it is idle.
"""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, ClassVar, TypeVar

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.core.exceptions import TooManyFieldsSent
from django.http import QueryDict
from django.http.cookie import parse_cookie
from django.urls import path, re_path

from approvals import limits
from approvals.config import pauses, policy_states
from approvals.db import transactions
from approvals.domain.actors import Actor
from approvals.errors import NotFound, Unavailable
from approvals.models import Action, Run, Subject
from approvals.reads import queries
from approvals.realtime import long_poll, revocations
from approvals.realtime.wakeups import EVERYTHING, Hint, Subscription
from approvals.security import access, sessions
from approvals.web import asgi
from approvals.web.review.feed import Follower
from approvals.web.review.presence import Presence
from approvals.web.review.refresh_throttle import RefreshThrottle
from approvals.web.review.stops_watch import StopsWatch

T = TypeVar("T")

SIGNED_OUT, TRY_AGAIN = 4401, 4503
_MODELS: dict[str, type[Subject]] = {"action": Action, "run": Run}
_RECHECK_S = 60  # a sign-in that merely expires sends no hint
_COALESCE_S = 0.02  # hints that come within this time cost one pass


class DeskConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Hints and messages only set flags. One task acts on them, and the feed sends the rows."""

    _open: ClassVar[set["DeskConsumer"]] = set()
    _fetching: ClassVar[set["DeskConsumer"]] = set()  # those that the feed does not keep wholly up to date
    _stops_watch = StopsWatch(_open)

    async def connect(self) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in self.scope["headers"]}
        self._session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")
        sign_in = None
        if self._session_key.isalnum() and _is_allowed_origin(headers):
            with suppress(Unavailable):
                sign_in = await _in_pool(partial(sessions.signed_in, self._session_key))
        if not sign_in:
            await self.close()
            return

        self._loop, self._woken = asyncio.get_running_loop(), asyncio.Event()
        self._follower = Follower(sign_in, send=self._push, recheck=partial(self._on_hint, EVERYTHING))
        self._queue_changed = self._subject_changed = False
        self._recheck_at = 0.0  # at once, in case rights changed just before the subscription began
        self._throttle = RefreshThrottle()
        self._opened: dict[str, Any] | None = None
        self._presence: Presence | None = None
        self._agent_topic: str | None = None  # of the open subject's agent
        self._presence_hints: deque[Hint] = deque()
        self._presence_subscription = Subscription(self._on_hint)
        self._subscription = Subscription(
            self._on_hint, *_MODELS, "access", pauses.TOPIC, policy_states.TOPIC
        )
        self._open.add(self)
        self._stops_watch.start()
        await self.accept()
        self._task = asyncio.create_task(self._serve())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, RecursionError, TooManyFieldsSent):
            match json.loads(text_data or "") if self in self._open else None:
                case {"follow": int(number), "query": str(query)}:
                    self._follow(number, QueryDict(query))
                case {"receipt": str(receipt)}:
                    self._follower.acknowledge(receipt)
                case dict(opened):
                    self._opened = opened
                    self._woken.set()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self in self._open:
                self._open.discard(self)
                self._fetching.discard(self)
                self._subscription.close()
                self._follower.stop()
                self._presence_subscription.close()
                if task := getattr(self, "_task", None):
                    task.cancel()
                with suppress(Unavailable):
                    await self._announce("left")

    @property
    def _actor(self) -> Actor:
        return self._follower.sign_in.actor

    def _follow(self, fetch_number: int, query: QueryDict) -> None:
        was_fed = self._follower.is_fed
        self._follower.follow(fetch_number, query)
        if was_fed != self._follower.is_fed:
            self._queue_changed = True  # if it was fed, only the feed heard of a change during its fetch
            self._woken.set()

    def _on_hint(self, hint: Hint) -> None:
        """Runs on the publisher's thread."""
        if hint == EVERYTHING or hint.topic == revocations.rights_topic(self._actor):
            self._recheck_at = 0.0
            self._queue_changed = self._subject_changed = True
            self._follower.note_change()
        elif hint.topic.startswith("presence-"):
            self._presence_hints.append(hint)
        elif hint.topic == self._agent_topic:  # it may have been made inactive
            self._subject_changed = True
        elif not _concerns(self._actor, hint):
            return
        else:
            self._throttle.note_change()
            self._follower.note_change()
            if (presence := self._presence) and hint.topic in (presence.subject_topic, pauses.TOPIC):
                self._subject_changed = True
            elif self._queue_changed or not self._must_fetch:
                return  # a burst must not wake the loop for each change
            self._queue_changed = True
        self._loop.call_soon_threadsafe(self._woken.set)

    @property
    def _must_fetch(self) -> bool:
        return not self._follower.is_fed or bool(self._open_run)

    @property
    def _open_run(self) -> str | None:
        """A run's page shows its actions, whose hints do not name it."""
        presence = self._presence
        return presence.subject_id if presence and presence.subject_topic.startswith("run:") else None

    async def _serve(self) -> None:
        throttle = self._throttle
        try:
            while await self._is_still_signed_in():
                await self._update_presence()
                if self._must_fetch:
                    self._fetching.add(self)
                else:
                    self._fetching.discard(self)
                    self._queue_changed = False
                if self._subject_changed:
                    self._subject_changed = False
                    if self._presence:
                        await self._send_json(changed=self._presence.subject_id)
                if self._queue_changed and not throttle.delay(len(self._fetching)):
                    self._queue_changed = False
                    throttle.note_sent(len(self._fetching))
                    if self._follower.is_fed:
                        await self._send_json(changed=self._open_run)
                    else:
                        await self._send_json(queue=True)
                await asyncio.sleep(_COALESCE_S)
                delay = throttle.delay(len(self._fetching)) if self._queue_changed else None
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._woken.wait()
                self._woken.clear()
        except Unavailable:
            await self.close(TRY_AGAIN)
        else:
            await self.close(SIGNED_OUT)

    async def _is_still_signed_in(self) -> bool:
        if time.monotonic() < self._recheck_at:
            return True
        self._recheck_at = time.monotonic() + _RECHECK_S
        if not (sign_in := await _in_pool(partial(sessions.signed_in, self._session_key))):
            self._follower.stop()
            return False
        before = self._actor
        self._follower.resume_as(sign_in)
        if sign_in.actor != before:
            self._queue_changed = True
            if presence := self._presence:
                await self._send_json(changed=presence.subject_id)
                self._opened = {"noun": presence.subject_topic.partition(":")[0], "id": presence.subject_id}
        return True

    async def _update_presence(self) -> None:
        opened, self._opened = self._opened, None
        if opened is None and not self._presence_hints:
            return
        if opened is not None:
            subject = await _in_pool(partial(_find_subject, self._actor, opened)) if opened else None
            await self._switch_to(subject)
        hints = [self._presence_hints.popleft() for _ in range(len(self._presence_hints))]
        presence = self._presence
        if presence and [hint for hint in hints if presence.receive(hint)]:  # not any(): each is recorded
            await self._announce("stays")
        await self._send_json(id=presence and presence.subject_id, others=presence.others if presence else [])

    async def _switch_to(self, subject: Subject | None) -> None:
        if subject and self._presence and self._presence.subject_topic == subject.topic:
            await self._announce("stays")
            return
        self._presence_subscription.close()
        await self._announce("left")
        self._presence = Presence(subject, self._actor.name) if subject else None
        self._agent_topic = revocations.agent_topic(subject.agent_id) if subject else None
        if self._presence:
            self._presence_subscription = Subscription(self._on_hint, self._presence.topic)
            self._subject_changed = True  # it may have changed between the page's fetch and now
            await self._announce("came")

    async def _announce(self, state: str) -> None:
        if self._presence:
            await _in_pool(partial(self._presence.announce, state))

    async def _push(self, update: str, fetch_number: int, receipt: str) -> None:
        text = json.dumps({"update": update, "follow": fetch_number, "receipt": receipt})
        if len(text) > limits.SOCKET_MESSAGE_BYTES:
            text = json.dumps({"queue": True, "receipt": receipt})
        try:
            await self.send(text)
        except Exception:  # as when it is already closing; the rest of the batch must still be sent
            await self.close(TRY_AGAIN)

    async def _send_json(self, **message: object) -> None:
        await self.send(json.dumps(message))


def _concerns(actor: Actor, hint: Hint) -> bool:
    """Anyone's rights concern an admin, whose queue shows the actions that too few people can decide.

    So does a suspension. A pause concerns everyone.
    """
    if hint.audience:
        return _may_see_some_of(actor, hint.audience)
    return actor.is_admin or hint.topic == pauses.TOPIC


_may_see_some_of = lru_cache(maxsize=10_000)(access.may_see_some_of)


def _find_subject(actor: Actor, opened: dict[str, Any]) -> Subject | None:
    with suppress(KeyError, NotFound):
        return queries.get(_MODELS[str(opened["noun"])], actor, str(opened["id"]))
    return None


def _is_allowed_origin(headers: dict[str, str]) -> bool:
    """As strict as the CSRF check. Channels' own validator would let in any port of an allowed host."""
    origin, host = headers.get("origin"), headers.get("host", "")
    scheme = settings.HITL_BASE_URL.partition(":")[0]
    is_same = origin == f"{scheme}://{host}" and asgi.is_allowed_host(host)
    return is_same or origin in settings.CSRF_TRUSTED_ORIGINS


async def _in_pool(work: Callable[[], T]) -> T:
    return await long_poll.in_pool(transactions.unit_of_work()(work))


application = URLRouter([path("live/", DeskConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())])
