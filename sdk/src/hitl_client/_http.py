"""Requests to `/v1`, repeated until they are answered. Each one that the client makes is safe to repeat."""

import functools
import os
import random
import ssl
import time
import weakref
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import httpx2

from hitl_client import _json, _pauses
from hitl_client._errors import (
    BadResponse,
    ConfigurationError,
    Conflict,
    NotFound,
    Refused,
    Unauthorized,
    Unavailable,
)
from hitl_client._io import BLOCKING, IO
from hitl_client._json import Json
from hitl_client._log import log
from hitl_client._records import without_nulls

_ANSWER_S = 30.0
_FIRST_PAUSE_S = 0.2
_LONGEST_PAUSE_S = 5.0
_REFUSALS = {401: Unauthorized, 403: Unauthorized, 404: NotFound, 409: Conflict}


def path_of(collection: str, record_id: str) -> str:
    return f"{collection}/{quote(record_id, safe='')}"


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class Connection:
    def __init__(self, url: str | None, api_key: str | None, retry_for: float) -> None:
        self._url = url
        self._api_key = api_key
        self.retry_for = retry_for
        self._pools: dict[int, httpx2.Client] = {}

    async def request(
        self,
        io: IO,
        method: str,
        path: str,
        body: Json = None,
        *,
        query: Mapping[str, Json] | None = None,
        wait: int = 0,
        retry_for: float | None = None,
        as_bytes: bool = False,
    ) -> Json:
        """The server's JSON answer, or None for 204. `path` follows `/v1/`. Bytes are sent as they are."""
        give_up_at = time.monotonic() + (self.retry_for if retry_for is None else retry_for)
        request = self._build(method, path, body, {**(query or {}), "wait": wait or None}, wait)
        backoff, logged = _FIRST_PAUSE_S, set[str | None]()
        while True:
            try:
                response = self.send(request) if io is BLOCKING else await self.asend(request)
            except httpx2.RequestError as error:
                problem, asked_pause = _outage(request, str(error) or type(error).__name__), 0.0
            else:
                if as_bytes and response.status_code == 200:
                    return response.content
                if response.status_code < 500 and response.status_code not in (408, 429):
                    return _read(response)
                problem = _held_back(response) or _outage(request, f"HTTP {response.status_code}")
                asked_pause = _retry_after(response)

            if problem.code and (deadline := _pauses.deadline.get()) is not None:
                give_up_at = deadline
            left = give_up_at - time.monotonic()
            if left <= asked_pause:
                raise problem
            if problem.code not in logged:
                logged.add(problem.code)
                log.warning("Waiting: %s" if problem.code else "%s Trying again.", problem)
            await io.sleep(min(left, asked_pause + backoff * random.uniform(0.5, 1)))
            backoff = min(backoff * 2, _LONGEST_PAUSE_S)

    def send(self, request: httpx2.Request) -> httpx2.Response:
        # A forked child must not share its parent's sockets.
        if (pool := self._pools.get(os.getpid())) is None:
            pool = httpx2.Client(verify=tls_context(), limits=httpx2.Limits(max_keepalive_connections=10))
            weakref.finalize(self, pool.close)
            self._pools[os.getpid()] = pool
        return pool.send(request)

    async def asend(self, request: httpx2.Request) -> httpx2.Response:
        # An async pool belongs to one event loop, and a client outlives many.
        async with httpx2.AsyncClient(verify=tls_context()) as once:
            return await once.send(request)

    def _build(
        self, method: str, path: str, body: Json, query: Mapping[str, Json], wait: int
    ) -> httpx2.Request:
        headers = self.headers()
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/octet-stream"
        return httpx2.Request(
            method,
            f"{self.base_url()}/v1/{path}",
            params=without_nulls(query),
            headers=headers,
            content=body if body is None or isinstance(body, bytes) else _json.dumps(body).encode(),
            extensions={"timeout": httpx2.Timeout(_ANSWER_S + wait, connect=10).as_dict()},
        )

    def headers(self) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self._key()}",
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "hitl-client",
        }

    def check_settings(self) -> None:
        """Raises `ConfigurationError` without waiting for the first request."""
        self.base_url()
        self._key()

    def base_url(self) -> str:
        url = (self._url or os.environ.get("HITL_URL", "")).strip().rstrip("/")
        try:
            parts = httpx2.URL(url)
            usable = parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 2**16
        except httpx2.InvalidURL:
            usable = False
        if not usable:
            raise ConfigurationError(
                "Set HITL_URL to the server's address, such as https://hitl.example.com."
            )
        return url

    def _key(self) -> str:
        key = (self._api_key or os.environ.get("HITL_API_KEY", "")).strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ConfigurationError("Set HITL_API_KEY to a key made by `hitl key add --agent NAME`.")
        return key


def _origin(request: httpx2.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"


def _outage(request: httpx2.Request, cause: str) -> Unavailable:
    return Unavailable(f"{_origin(request)} is not available ({cause}).")


def _held_back(response: httpx2.Response) -> Unavailable | None:
    match response.status_code, _document(response):
        case 429, {"error": str(code), "message": str(message)} if code in _pauses.CODES:
            error = Unavailable(message)
            error.code = code
            return error
    return None


def _document(response: httpx2.Response) -> Json:
    try:
        return _json.loads(response.content)
    except (ValueError, RecursionError):
        return None


def _read(response: httpx2.Response) -> Json:
    status = response.status_code
    if status == 204:
        return None
    if isinstance(document := _document(response), dict):
        if status in (200, 201):
            return document
        if status >= 400 and isinstance(document.get("error"), str):
            raise _REFUSALS.get(status, Refused)(status, document)
    content = response.headers.get("Content-Type", "no content type")
    raise BadResponse(
        f"{_origin(response.request)} answered HTTP {status} ({content}), which is not hitl's API. "
        "Check HITL_URL, and any proxy on the way."
    )


def _retry_after(response: httpx2.Response) -> float:
    text = response.headers.get("Retry-After", "").strip()
    try:
        return (
            float(text) if text.isdigit() else max(0, parsedate_to_datetime(text).timestamp() - time.time())
        )
    except (ValueError, OverflowError):
        return 0
