"""A function's arguments as a payload that a reviewer can edit, and back."""

import inspect
import sys
import typing
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from hitl_client import _errors, _json
from hitl_client._errors import ConfigurationError, InvalidValue
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client._type_schemas import schemas_of

# Python 3.14 evaluates annotations when they are asked for, and some names exist only for type checkers.
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature_of = inspect.signature


class NotRun(_errors.NotRun, InvalidValue, ConfigurationError):
    """The approved payload does not fit. Callers catch the last two, and the server matches this name."""


class _Unreadable(ConfigurationError):
    """An annotation names something that is not there at run time."""


class Signature:
    def __init__(self, function: Callable[..., Any], hidden: Collection[str]) -> None:
        self._function = function
        self._signature = _signature_of(function)
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.is_async = inspect.iscoroutinefunction(function)
        names = list(self._signature.parameters)
        self.receiver = names[0] if names[:1] in (["self"], ["cls"]) else None
        self.shown = [name for name in names if name not in hidden and name != self.receiver]
        if unknown := set(hidden) - set(names):
            raise ConfigurationError(f"{self.name} has no parameter {min(unknown)} to hide.")

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], *, later: bool) -> dict[str, Any]:
        """The arguments by name, checked against their annotations. Hidden ones may come `later`."""
        bound = (self._signature.bind_partial if later else self._signature.bind)(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        for name in self.shown:
            if name not in bound.arguments:
                raise TypeError(f"{self.name}() is missing the argument {name!r}")
            if name in given:
                bound.arguments[name] = self._validated(name, bound.arguments[name])
        return bound.arguments

    def payload(self, arguments: Mapping[str, Any]) -> dict[str, Json]:
        return {name: self._shown_as(name, arguments[name]) for name in self.shown}

    def survives_json(self, name: str, value: Any) -> bool:
        """Whether the value can be rebuilt from what the reviewer sees. A `SecretStr`, for one, cannot."""
        try:
            if name in self.untyped:  # nothing will convert it, so its types must come back too
                return repr(_json.loads(_json.dumps(self._shown_as(name, value)))) == repr(value)
            return bool(self._validated(name, self._shown_as(name, value)) == value)
        except InvalidValue:
            return False

    def schema(self, names: Collection[str]) -> dict[str, Json]:
        properties, shared = schemas_of({name: self._adapters[name] for name in names}, "validation")
        return {"type": "object", "properties": properties, "required": list(names), **shared}

    def require_fit(self, approved: Json, local_args: Collection[str]) -> None:
        """Every shown parameter was approved, and every hidden one is in `local_args` or has a default."""
        if not isinstance(approved, dict) or set(approved) != set(self.shown):
            raise ConfigurationError(
                f"The approved payload does not hold the arguments of {self.name}: {self.shown}."
            )
        parameters = set(self._signature.parameters)
        if unknown := set(local_args) - parameters:
            raise ConfigurationError(f"{self.name} has no parameter {min(unknown)}.")
        defaults = self._signature.bind_partial()
        defaults.apply_defaults()
        if missing := parameters - {*approved, *local_args, *defaults.arguments}:
            raise ConfigurationError(f"{self.name} was not given its hidden argument {min(missing)}.")

    def call(self, approved: Json, local_args: Mapping[str, Any]) -> Any:
        """Calls the function with the approved payload, after the last check."""
        bound = self.approved_arguments(approved, local_args)
        return self._function(*bound.args, **bound.kwargs)

    def approved_arguments(self, approved: Json, local_args: Mapping[str, Any]) -> inspect.BoundArguments:
        try:
            return self._checked(approved, local_args)
        except (InvalidValue, ConfigurationError) as error:
            raise NotRun(str(error)) from None

    def _checked(self, approved: Json, local_args: Mapping[str, Any]) -> inspect.BoundArguments:
        self.require_fit(approved, local_args)
        # The caller's own object is used if its JSON form is the approved one, since it may not survive JSON.
        shown = {name: self._shown_as(name, local_args[name]) for name in approved if name in local_args}
        kept = {
            name: form for name, form in shown.items() if _json.dumps(form) == _json.dumps(approved[name])
        }

        def revived(payload: Json) -> dict[str, Any]:
            return {name: self._validated(name, one) for name, one in payload.items() if name not in kept}

        bound = self._signature.bind_partial()
        bound.arguments.update({**local_args, **revived(approved)})
        bound.apply_defaults()
        arguments = {name: kept.get(name, bound.arguments[name]) for name in self.shown}
        if reason := Call(self.name, arguments, lambda payload: payload | revived(payload)).mismatch(
            approved
        ):
            raise InvalidValue(reason)
        return bound

    def revive(self, result: Json) -> Any:
        """A recorded result as the annotated return type, where it fits that."""
        try:
            return TypeAdapter(self._hint("return", self._signature.return_annotation)).validate_python(
                result
            )
        except (ValidationError, PydanticUserError, ConfigurationError):
            return result

    def _shown_as(self, name: str, value: Any) -> Json:
        try:
            return _json.plain(value)
        except InvalidValue as error:
            raise InvalidValue(f"{self.name}: {name} cannot be shown; name it in `hidden`. {error}") from None

    def _validated(self, name: str, value: Any) -> Any:
        try:
            valid = self._adapters[name].validate_python(value, strict=False)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, (name, *first["loc"])))
            raise InvalidValue(f"{self.name}: {place}: {first['msg']}.") from None
        whole_number = type(value) is int and type(valid) is float  # float() would round a large one
        return value if whole_number or (type(valid) is type(value) and valid == value) else valid

    @cached_property
    def untyped(self) -> dict[str, _Unreadable]:
        """The shown parameters whose annotations exist only for type checkers."""
        unreadable = {}
        for name in self.shown:
            try:
                self._hint(name, self._signature.parameters[name].annotation)
            except _Unreadable as error:
                unreadable[name] = error
        return unreadable

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        # Built on first use, when the names in the annotations exist.
        return {name: self._adapter(self._signature.parameters[name]) for name in self.shown}

    def _adapter(self, parameter: inspect.Parameter) -> TypeAdapter[Any]:
        hint = Any if parameter.name in self.untyped else self._hint(parameter.name, parameter.annotation)
        if parameter.kind is parameter.VAR_POSITIONAL:
            hint = tuple[hint, ...]  # type: ignore[valid-type]
        elif parameter.kind is parameter.VAR_KEYWORD:
            hint = dict[str, hint]  # type: ignore[valid-type]
        elif parameter.default is None and hint is not Any:
            hint = typing.Optional[hint]  # noqa: UP045 (not every annotation supports `|`)
        try:
            return TypeAdapter(hint)
        except PydanticUserError as error:
            raise ConfigurationError(
                f"{self.name}: the type of {parameter.name} has no JSON form; name it in `hidden`."
            ) from error

    def _hint(self, name: str, annotation: Any) -> Any:
        """One annotation at a time, since a hidden parameter's may exist only for type checkers."""
        if annotation is inspect.Parameter.empty:
            return Any
        module = sys.modules.get(self._function.__module__)
        names = getattr(inspect.unwrap(self._function), "__globals__", vars(module) if module else {})
        try:
            holder = SimpleNamespace(__annotations__={name: annotation})
            return typing.get_type_hints(holder, names, include_extras=True)[name]
        except NameError as error:
            raise _Unreadable(f"{self.name}: the annotation of {name} cannot be read: {error}") from None
