"""Reading a request: its key, its body and its query."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from typing import Annotated, Any, TypeVar

from django.http import HttpRequest, HttpResponse
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import AfterValidator, PlainValidator, WithJsonSchema

from approvals import limits
from approvals.domain.actors import Actor
from approvals.domain.asks import Ask, FirstPark
from approvals.domain.fields import Input, mistake, range_schema, unknown_name, whole_number
from approvals.errors import Invalid
from approvals.formats import exact_json, request_body
from approvals.realtime.long_poll import Poll
from approvals.security import access

POLL = "hitl.poll"  # its name in `request.META`
BODY_AS_SENT = "hitl.body"  # likewise; `request.body` is never empty
_KEY_SCHEMA = {"type": "string", "maxLength": limits.KEY_CHARACTERS}
IDEMPOTENCY_KEY_HEADER = {"parameters": [{"name": "Idempotency-Key", "in": "header", "schema": _KEY_SCHEMA}]}
_LAST_SECOND = 253_402_300_799  # of the year 9999

Keyed = TypeVar("Keyed", Ask, FirstPark)


class ApiRequest(HttpRequest):
    """A request that has passed `BearerKey`."""

    auth: access.Caller
    actor: Actor
    poll: Poll


class BearerKey(HttpBearer):
    """Passes the whole header to `access`, which MCP and A2A use too."""

    def __call__(self, request: Any) -> access.Caller:
        request.poll = request.META[POLL]
        caller = self.authenticate(request, request.META.get("HTTP_AUTHORIZATION", ""))
        request.actor = caller.actor
        if request.poll.is_first_attempt:
            access.count_request(caller)
        return caller

    def authenticate(self, request: HttpRequest, token: str) -> access.Caller:
        return access.authenticate(token, method=request.method)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return request_body.read(request.body, request.META.get("HTTP_CONTENT_ENCODING", ""))

    def parse_querydict(self, data: Any, list_fields: list[str], request: HttpRequest) -> dict[str, Any]:
        """An empty parameter counts as absent."""
        return {name: value for name, value in data.items() if value}


def known_parameters_only(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A misspelt filter would otherwise list everything, to a caller that takes it all for approved."""

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
        for name in request.GET:
            if name not in arguments:
                known = [
                    one for one, value in arguments.items() if one != "id" and not isinstance(value, Input)
                ]
                raise Invalid.at(name[:100], unknown_name(name, known))
        return view(request, **arguments)

    return checked


def with_idempotency_key(request: HttpRequest, body: Keyed) -> Keyed:
    # WSGI gives a header as Latin-1. Django's own decoding is lossy, and would make two keys equal.
    header = request.META.get("HTTP_IDEMPOTENCY_KEY", "").encode("latin-1").decode("utf-8", "surrogateescape")
    if not header:
        return body
    if body.idempotency_key not in {None, header}:
        raise Invalid.at("idempotency_key", "differs from the Idempotency-Key header")
    if len(header) > limits.KEY_CHARACTERS:
        raise Invalid.at("Idempotency-Key", f"may be {limits.KEY_CHARACTERS} characters at most")
    return body.model_copy(update={"idempotency_key": header})


def _seconds(value: str) -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(value)) < math.inf:
            return seconds
    raise mistake("must be a number of seconds, 0 or more")


def _moment(value: str) -> datetime:
    return datetime.fromtimestamp(min(_seconds(value), _LAST_SECOND), UTC)


_Seconds = Annotated[float, PlainValidator(_seconds), WithJsonSchema({"type": "number", "minimum": 0})]
Wait = Annotated[_Seconds, AfterValidator(lambda seconds: min(seconds, limits.LONGEST_WAIT_S))]
Since = Annotated[datetime, PlainValidator(_moment), range_schema(0, _LAST_SECOND)]
Limit = Annotated[int, whole_number(1, limits.LARGEST_PAGE), range_schema(1, limits.LARGEST_PAGE)]
Filter = Annotated[str, AfterValidator(exact_json.storable)]
