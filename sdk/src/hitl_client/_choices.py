"""Drafts as the schema of a question in which a person picks one, and may edit it."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass

from hitl_client import _json
from hitl_client._errors import InvalidValue
from hitl_client._json import Json
from hitl_client._schemas import loosened

Choices = Mapping[str, object] | Sequence[object]

_MOST_CHOICES = 100  # with more, the server reads the schema as an ordinary `oneOf`
_TYPES = {str: "string", dict: "object", list: "array", bool: "boolean", type(None): "null"}


def choices_schema(choices: Choices) -> Json:
    titled = _titled(choices)
    shapes, shared = _shapes_of_models(titled)
    branches = []
    for title, choice in titled.items():
        value = _json.plain(choice)
        shape = shapes.get(title) or {"type": _type_of(value)}
        branches.append({**shape, "title": title, "default": value})
    # Lenient, so that long drafts do not count against the size of a schema that can be checked.
    return loosened({"oneOf": branches, **shared})


def _type_of(value: Json) -> str:
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "number")


def _titled(choices: Choices) -> Mapping[str, object]:
    if isinstance(choices, (str, bytes)) or not isinstance(choices, (Mapping, Sequence)):
        raise InvalidValue(f"The choices must be a list, or a dict by title, not {type(choices).__name__}.")
    if not 1 <= len(choices) <= _MOST_CHOICES:
        raise InvalidValue(f"There must be 1 to {_MOST_CHOICES} choices, not {len(choices)}.")
    if not isinstance(choices, Mapping):
        return {f"Choice {number}": choice for number, choice in enumerate(choices, 1)}
    for title in choices:
        if not (isinstance(title, str) and title.strip()):
            raise InvalidValue(f"A choice's title must be text that is not blank, not {title!r}.")
    return choices


def _shapes_of_models(titled: Mapping[str, object]) -> tuple[dict[str, Json], dict[str, Json]]:
    """The schema of each choice that is a Pydantic model or a dataclass, and the definitions they share."""
    models = {
        title: type(choice)
        for title, choice in titled.items()
        if is_dataclass(choice) or hasattr(choice, "__pydantic_core_schema__")
    }
    if not models:
        return {}, {}

    from pydantic import PydanticUserError, TypeAdapter  # slow to import, and plain data does without it

    from hitl_client._type_schemas import schemas_of

    try:  # as serialised, since that is the form which the reviewer edits
        return schemas_of({title: TypeAdapter(model) for title, model in models.items()}, "serialization")
    except PydanticUserError as error:
        raise InvalidValue(f"A choice has no JSON form: {error.message}") from error
