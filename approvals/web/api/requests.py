"""Reading a request: its key, its body and its query."""

import math
from collections.abc import Callable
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
from approvals.realtime.long_poll import Watch
from approvals.security import access

WATCH = "hitl.watch"
_LAST_SECOND = 253_402_300_799  # of the year 9999

Keyed = TypeVar("Keyed", Ask, FirstPark)


class Request(HttpRequest):
    """A request that has passed `BearerKey`."""

    auth: access.Caller
    actor: Actor
    watch: Watch


class BearerKey(HttpBearer):
    def __call__(self, request: Any) -> access.Caller:
        request.watch = request.META[WATCH]
        caller = self.authenticate(request, request.META.get("HTTP_AUTHORIZATION", ""))
        request.actor = caller.actor
        if request.watch.is_first_attempt:
            access.count_request(caller)
        return caller

    def authenticate(self, request: HttpRequest, token: str) -> access.Caller:
        return access.authenticate(token)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return request_body.read(request.body, request.META.get("HTTP_CONTENT_ENCODING", ""))

    def parse_querydict(self, data: Any, list_fields: list[str], request: HttpRequest) -> dict[str, Any]:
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


def with_header_key(request: HttpRequest, body: Keyed) -> Keyed:
    header = request.META.get("HTTP_IDEMPOTENCY_KEY", "").encode("latin-1").decode("utf-8", "surrogateescape")
    if not header:
        return body
    if body.idempotency_key not in {None, header}:
        raise Invalid.at("idempotency_key", "differs from the Idempotency-Key header")
    if len(header) > limits.KEY_CHARACTERS:
        raise Invalid.at("Idempotency-Key", f"may be {limits.KEY_CHARACTERS} characters at most")
    return body.model_copy(update={"idempotency_key": header})


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise mistake("must be a number of seconds, 0 or more")
    return seconds


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, _LAST_SECOND), UTC)


_Seconds = Annotated[float, PlainValidator(_seconds), WithJsonSchema({"type": "number", "minimum": 0})]
Wait = Annotated[_Seconds, AfterValidator(lambda seconds: min(seconds, limits.LONGEST_WAIT_S))]
Since = Annotated[
    datetime, PlainValidator(lambda value: _moment(_seconds(value))), range_schema(0, _LAST_SECOND)
]
Limit = Annotated[int, whole_number(1, limits.LARGEST_PAGE), range_schema(1, limits.LARGEST_PAGE)]
Filter = Annotated[str, AfterValidator(exact_json.storable)]
