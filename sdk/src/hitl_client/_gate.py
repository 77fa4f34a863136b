"""`@gate`: a function that runs only once a person has approved its arguments."""

import functools
import inspect
import json
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, Protocol, Self, TypedDict, TypeVar, Unpack, cast, overload

from hitl_client import _attachments
from hitl_client._client import Client, api_of
from hitl_client._errors import ConfigurationError, InvalidValue
from hitl_client._execution import GATE_ATTRIBUTE, Step
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Ask, Decision, FileSource, Priority
from hitl_client._signature import Signature

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_TEMPLATES = ("title", "preview", "idempotency_key", "undo", "session", "requested_by")
_LONGEST_SHOWN = 200


class _Options(TypedDict, total=False):
    kind: str
    editable: Sequence[str]
    hidden: Sequence[str]
    timeout: float
    client: Client
    title: str | Callable[..., str]
    preview: str | Callable[..., str | Mapping[str, str]]
    idempotency_key: str | Callable[..., str]
    undo: str | Callable[..., str]
    session: str | Callable[..., str | None]
    requested_by: str | Callable[..., str | None]
    attachments: Sequence[FileSource] | Callable[..., Sequence[FileSource]]
    context: Mapping[str, Any] | Callable[..., Mapping[str, Any]]
    priority: Priority | Callable[..., Priority]
    expires_in: int
    idempotent: bool


class Gated(Protocol[P, R_co]):
    """What `gate` returns: the function, which now waits for approval, with an `ask` of its own."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def ask(self, *args: P.args, **kwargs: P.kwargs) -> Ask:
        """The request for this call, to park with a run. Nothing is sent or run."""

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type, /) -> "Gated[..., R_co]": ...


@overload
def gate(function: Callable[P, R], /, **options: Unpack[_Options]) -> Gated[P, R]: ...
@overload
def gate(**options: Unpack[_Options]) -> Callable[[Callable[P, R]], Gated[P, R]]: ...
def gate(function: Callable[..., Any] | None = None, /, **options: Unpack[_Options]) -> Any:
    """Makes each call ask, wait, claim, run with the reviewer's edits, and report.

    The arguments are the payload, and their annotations its schema. All are `editable` unless that lists
    some; `hidden` ones are neither shown nor sent. `title`, `preview`, `idempotency_key`, `undo` and
    `session` are format strings over the arguments; they, `context` and `priority` can also be functions of
    them, by name. `requested_by` can be either, and gets the hidden arguments too. So does
    `attachments`, whose paths are format strings. It is evaluated again with the approved arguments, and the
    function runs only if the files are then the same.
    """
    if function is None:
        return functools.partial(gate, **options)
    state = _Gate(function, options)

    def blocking_call(*args: Any, **kwargs: Any) -> Any:
        return block(state.call(BLOCKING, args, kwargs))

    async def async_call(*args: Any, **kwargs: Any) -> Any:
        return await state.call(ASYNC, args, kwargs)

    # A real function, so that frameworks which inspect their tools see what they expect.
    gated: Any = functools.wraps(function)(
        async_call if inspect.iscoroutinefunction(function) else blocking_call
    )
    gated.ask = state.ask
    setattr(gated, GATE_ATTRIBUTE, state)
    return gated


class _Gate:
    def __init__(self, function: Callable[..., Any], options: _Options) -> None:
        if not callable(function):
            raise ConfigurationError(f"gate takes a function, and options by name: gate(kind={function!r}).")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigurationError("A generator cannot be gated: its body would run after the report.")
        if unknown := set(options) - set(_Options.__annotations__):
            raise ConfigurationError(f"gate has no option {min(unknown)}.")

        fields = cast(dict[str, Any], dict(options))
        self._signature = signature = Signature(function, fields.pop("hidden", ()))
        self._names_editable = "editable" in fields
        self._editable: Sequence[str] = fields.pop("editable", signature.shown)
        self._kind: str = fields.pop("kind", signature.name)
        self._timeout: float | None = fields.pop("timeout", None)
        self._client: Client = fields.pop("client", None) or Client()
        self._requested_by: str | Callable[..., str | None] | None = fields.pop("requested_by", None)
        self._attachments = fields.pop("attachments", None)
        self._fields = fields
        # Titles go out in notifications, so by default they hold no arguments.
        self._title = (inspect.getdoc(function) or signature.name).splitlines()[0][:_LONGEST_SHOWN]
        if isinstance(self._editable, str) or set(self._editable) - set(signature.shown):
            raise ConfigurationError(
                f"`editable` of {signature.name} must be a list out of {signature.shown}."
            )

    async def call(self, io: IO, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        arguments = self._signature.bind(args, kwargs, later=False)
        return await api_of(self._client).call(io, self._ask(arguments), self.step(arguments), self._timeout)

    def ask(self, /, *args: Any, **kwargs: Any) -> Ask:
        args = (None, *args) if self._signature.receiver else args
        arguments = self._signature.bind(args, kwargs, later=True)
        for name in self._signature.shown:
            if not self._signature.survives_json(name, arguments[name]):
                raise InvalidValue(
                    f"{self._signature.name}: {name} would not come back from JSON as it is. "
                    "Annotate it with a type that is imported at run time, or name it in `hidden`."
                )
        return self._ask(arguments)

    def step(self, local_args: Mapping[str, Any], bound_to: object = None) -> Step:
        signature = self._signature
        if signature.receiver and bound_to is not None:
            local_args = {signature.receiver: bound_to, **local_args}

        def files(decision: Decision) -> Sequence[FileSource]:
            return self._files(signature.approved_arguments(decision.payload, local_args).arguments)

        return Step(
            lambda decision: signature.call(decision.payload, local_args),
            kind=self._kind,
            revive=signature.revive,
            require_fit=lambda payload: signature.require_fit(payload, local_args),
            is_async=signature.is_async,
            files=files if self._attachments else None,
        )

    def _ask(self, arguments: Mapping[str, Any]) -> Ask:
        signature = self._signature
        payload = signature.payload(arguments)
        editable = [name for name in self._editable if self._can_edit(name, arguments[name])]
        shown = {name: arguments[name] for name in signature.shown}
        fields = {
            "title": self._title,
            "preview": {"format": "code", "language": "python", "body": _as_call(signature.name, payload)},
            **{name: _filled(name, value, shown) for name, value in self._fields.items()},
        }
        return Ask(
            kind=self._kind,
            payload=payload,
            editable=[f"payload.{name}" for name in editable],
            payload_schema=signature.schema(editable) if editable else None,
            # From the hidden arguments too, since a model writes the shown ones.
            requested_by=_filled("requested_by", self._requested_by, arguments),
            attachments=self._files(arguments) if self._attachments else None,
            **fields,
        )

    def _files(self, arguments: Mapping[str, Any]) -> Sequence[FileSource]:
        return _attachments.for_call(self._attachments, arguments)

    def _can_edit(self, name: str, value: Any) -> bool:
        unreadable = self._signature.untyped.get(name)
        if unreadable and self._names_editable:
            raise ConfigurationError(f"{unreadable}. An edit to it could not be checked.")
        return not unreadable and self._signature.survives_json(name, value)


class _NameFormatter(string.Formatter):
    """The name "None" would fit nobody, so a policy would exclude nobody."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if value is None:
            raise ValueError("a value in it is None")
        return super().convert_field(value, conversion)


def _filled(name: str, option: Any, arguments: Mapping[str, Any]) -> Any:
    if callable(option):
        return option(**arguments)
    if name not in _TEMPLATES or not isinstance(option, str):
        return option
    try:
        if name == "requested_by":
            return _NameFormatter().vformat(option, (), arguments)
        return option.format(**arguments)
    except (LookupError, AttributeError, ValueError) as error:
        raise ConfigurationError(f"The {name} {option!r} does not fit the arguments: {error!r}") from None


def _as_call(name: str, payload: Mapping[str, Json]) -> str:
    """The call in short. The page shows the payload whole."""

    def brief(value: Json) -> str:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}… (whole in the payload)"

    lines = "".join(f"\n    {key}={brief(value)}," for key, value in payload.items())
    return f"{name}({lines}\n)" if lines else f"{name}()"
