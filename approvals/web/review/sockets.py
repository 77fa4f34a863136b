"""The review page's WebSocket. It says only that something changed; the browser fetches it over HTTP.

    browser:  {"noun": "action", "id": "…"}    what is open, or {}; repeated as a heartbeat
    server:   {"queue": true}                  something that this person may see has changed
              {"changed": "ID"}                the open action or run has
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
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from django.urls import path, re_path

from approvals.db import transactions
from approvals.domain.actors import Actor
from approvals.errors import NotFound, Unavailable
from approvals.models import Action, Run, Subject
from approvals.reads import queries
from approvals.realtime import long_poll, revocations
from approvals.realtime.wakeups import EVERYTHING, Hint, Subscription
from approvals.security import access
from approvals.web import asgi
from approvals.web.review.presence import Presence
from approvals.web.review.refresh_throttle import RefreshThrottle

T = TypeVar("T")

SIGNED_OUT, TRY_AGAIN = 4401, 4503
_MODELS: dict[str, type[Subject]] = {"action": Action, "run": Run}
_RECHECK_S = 60  # a sign-in that merely expires sends no hint
_COALESCE_S = 0.02  # hints that come within this time cost one pass


class DeskConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Hints and messages only set flags. One task acts on them, so nothing here races."""

    _open: ClassVar[set["DeskConsumer"]] = set()
    _actor: Actor

    async def connect(self) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in self.scope["headers"]}
        self._session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")
        actor = None
        if self._session_key.isalnum() and _is_allowed_origin(headers):
            with suppress(Unavailable):
                actor = await _in_pool(partial(_signed_in_person, self._session_key))
        if not actor:
            await self.close()
            return

        self._actor, self._loop, self._woken = actor, asyncio.get_running_loop(), asyncio.Event()
        self._queue_changed = self._subject_changed = False
        self._recheck_at = 0.0  # at once, in case rights changed just before the subscription began
        self._throttle = RefreshThrottle()
        self._opened: dict[str, Any] | None = None
        self._presence: Presence | None = None
        self._presence_hints: deque[Hint] = deque()
        self._presence_subscription = Subscription(self._on_hint)
        self._subscription = Subscription(self._on_hint, *_MODELS, revocations.rights_topic(actor))
        self._open.add(self)
        await self.accept()
        self._task = asyncio.create_task(self._serve())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, RecursionError):
            if self in self._open and isinstance(message := json.loads(text_data or ""), dict):
                self._opened = message
                self._woken.set()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self in self._open:
                self._open.discard(self)
                self._subscription.close()
                self._presence_subscription.close()
                if task := getattr(self, "_task", None):
                    task.cancel()
                with suppress(Unavailable):
                    await self._announce("left")

    def _on_hint(self, hint: Hint) -> None:
        """Runs on the publisher's thread."""
        if hint == EVERYTHING or hint.topic.startswith("access:"):
            self._recheck_at = 0.0
            self._queue_changed = self._subject_changed = True
        elif hint.topic.startswith("presence-"):
            self._presence_hints.append(hint)
        elif not _may_see(self._actor, hint.audience):
            return
        else:
            self._throttle.note_change()
            if (presence := self._presence) and hint.topic == presence.subject_topic:
                self._subject_changed = True
            elif self._queue_changed:
                return  # a burst must not wake the loop for each change
            self._queue_changed = True
        self._loop.call_soon_threadsafe(self._woken.set)

    async def _serve(self) -> None:
        throttle = self._throttle
        try:
            while await self._is_still_signed_in():
                await self._update_presence()
                if self._subject_changed:
                    self._subject_changed = False
                    if self._presence:
                        await self._send_json(changed=self._presence.subject_id)
                if self._queue_changed and not throttle.delay(len(self._open)):
                    self._queue_changed = False
                    throttle.note_sent(len(self._open))
                    await self._send_json(queue=True)
                await asyncio.sleep(_COALESCE_S)
                delay = throttle.delay(len(self._open)) if self._queue_changed else None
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
        actor = await _in_pool(partial(_signed_in_person, self._session_key))
        if actor and actor != self._actor:
            self._actor, self._queue_changed = actor, True
            if presence := self._presence:
                await self._send_json(changed=presence.subject_id)
                self._opened = {"noun": presence.subject_topic.partition(":")[0], "id": presence.subject_id}
        return actor is not None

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
        if self._presence:
            self._presence_subscription = Subscription(self._on_hint, self._presence.topic)
            self._subject_changed = True  # it may have changed between the page's fetch and now
            await self._announce("came")

    async def _announce(self, state: str) -> None:
        if self._presence:
            await _in_pool(partial(self._presence.announce, state))

    async def _send_json(self, **message: object) -> None:
        await self.send(json.dumps(message))


def _signed_in_person(session_key: str) -> Actor | None:
    """Who is signed in under this key at this moment."""
    request = HttpRequest()
    request.session = SessionStore(session_key)
    user = auth.get_user(request)
    return access.person(user) if isinstance(user, User) and user.is_active else None


@lru_cache(maxsize=10_000)
def _may_see(actor: Actor, audience: str | None) -> bool:
    return access.may_see(actor, Action(audience_id=audience or "[]"))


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
