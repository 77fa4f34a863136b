"""The field types that requests are built from: tolerant of ordinary forms, strict where ambiguous."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from approvals import limits
from approvals.errors import Invalid, Issue, Refusal, TooLarge
from approvals.formats import diff, exact_json, paths
from approvals.formats.exact_json import Json, Number, Verbatim

_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,18})(\.0*)?\s*")
_PLAIN_MESSAGES = {
    "missing": "is required",
    "list_type": "must be a list",
    "dict_type": "must be an object",
    "bool_type": "must be true or false",
}


def mistake(message: str, *, at: Iterable[str | int] = (), kind: str = "mistake") -> PydanticCustomError:
    """What a validator raises. `at` leads on from the field being validated."""
    context = {"message": exact_json.storable(message), "at": tuple(at)}
    return PydanticCustomError(kind, "{message}", context)


def refusal_for(errors: Iterable[Mapping[str, Any]]) -> Refusal:
    """One refusal from pydantic's account of what was wrong."""
    issues, too_large = [], False
    for error in errors:
        message = _PLAIN_MESSAGES.get(error["type"]) or error["msg"].replace("Input should be", "must be")
        issues.append(Issue(paths.join([*error["loc"], *error.get("ctx", {}).get("at", ())]), message))
        too_large = too_large or error["type"] == "too_large"
    return (TooLarge if too_large else Invalid).of(issues)


def unknown_name(name: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = diff.closest(name[:100].lower(), known, cutoff=0.5)
    hint = f"did you mean {nearest}?" if nearest else f"this takes {', '.join(known) or 'none'}"
    return f"unknown field; {hint}"


class Input(BaseModel):
    """A JSON object from outside. Null stands for a field left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True)

    @classmethod
    def read(cls, value: Json) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise refusal_for(error.errors(include_input=False, include_url=False)) from None

    @classmethod
    def from_stored(cls, fields: Mapping[str, Json]) -> Self:
        """What `given` once returned. It is not checked again, since it must load even if limits change."""
        known = cls.__pydantic_fields__
        return cls._blank().model_copy(update={name: fields[name] for name in fields if name in known})

    @classmethod
    @cache
    def _blank(cls) -> Self:
        """Copying this is several times quicker than `model_construct`, which looks up every default."""
        required = (name for name, field in cls.model_fields.items() if field.is_required())
        return cls.model_construct(**dict.fromkeys(required))

    @classmethod
    def _normalize(cls, value: Json) -> Json:
        """Where a subclass accepts another spelling of the whole object."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, value: Json) -> Json:
        value = cls._normalize(value)
        if not isinstance(value, dict):
            raise mistake("must be a JSON object")
        known = cls.__pydantic_fields__
        for name in value:
            if name not in known:
                raise mistake(unknown_name(name, known), at=[name[:100]])
        return {name: item for name, item in value.items() if item is not None}

    def given(self) -> dict[str, Json]:
        """The fields that have a value, with nested inputs as objects."""
        fields = ((name, value) for name, value in vars(self).items() if value is not None)
        return {name: value.given() if isinstance(value, Input) else value for name, value in fields}


def _string(value: Json, longest: int | None = None) -> str:
    if not isinstance(value, str):
        raise mistake(f"must be a string, not {exact_json.type_name(value)}")
    if longest and len(value) > longest:
        raise mistake(f"may be {longest:,} characters at most, not {len(value):,}")
    return value


def _filled(value: Json, longest: int) -> str:
    if not (text := _string(value, longest)).strip():
        raise mistake("must not be empty")
    return text


def _title(value: Json) -> str:
    return _filled(exact_json.storable(_LINE_BREAK.sub(" ", _string(value))), limits.TITLE_CHARACTERS)


def has_control_characters(text: str) -> bool:
    return bool(_CONTROL.search(text))


def name_mistake(name: str) -> str | None:
    """What is wrong with the name of a kind, workflow, agent, team or policy."""
    if not name.strip():
        return "must not be empty"
    if len(name) > limits.NAME_CHARACTERS:
        return f"may be {limits.NAME_CHARACTERS} characters at most, not {len(name):,}"
    return "must be one line, with no control characters" if _CONTROL.search(name) else None


def _name(value: Json) -> str:
    if message := name_mistake(name := _string(value)):
        raise mistake(message)
    return name


def _one_line(value: Json, longest: int) -> str:
    if has_control_characters(line := _filled(value, longest)):
        raise mistake("must be one line, with no control characters")
    return line


def _number(value: Json) -> int | Number:
    if type(value) is int:
        return value
    if not isinstance(value, (Number, float)) or not (number := Number(str(value))).is_finite():
        raise mistake("must be a number, with no quotes")
    return number


def _version(value: Json) -> str | int:
    if type(value) is int:
        return value
    return _name(str(value) if isinstance(value, Number) else value)


def _claim_id(value: Json) -> str:
    if len(claim_id := _string(value, limits.KEY_CHARACTERS)) < 16:
        raise mistake("must be a random string of 16 characters or more")
    return claim_id


def _url(value: Json) -> str:
    url = _string(value, limits.URL_CHARACTERS)
    try:
        parts = urlsplit(url)
        sound = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    # Browsers read a backslash in the host as a slash, and so would go somewhere else.
    if not sound or _CONTROL.search(url) or url != url.strip() or {" ", "\\"} & set(parts.netloc):
        raise mistake("must be an http or https URL")
    return url


def _flag(value: Json) -> bool:
    if not isinstance(value, bool):
        raise mistake("must be true or false")
    return value


def whole_number(least: int, most: int) -> PlainValidator:
    def validate(value: Json) -> int:
        if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value)):
            value = int(match[1])
        if type(value) not in {int, float, Number} or not least <= value <= most or value != int(value):
            raise mistake(f"must be a whole number from {least:,} to {most:,}")
        return int(value)

    return PlainValidator(validate)


def range_schema(least: int, most: int) -> WithJsonSchema:
    return WithJsonSchema({"type": "integer", "minimum": least, "maximum": most})


def size_in_bytes(value: Json) -> int:
    """Text is measured as UTF-8, anything else as compact JSON."""
    return len(value.encode("utf-8", "surrogatepass") if isinstance(value, str) else exact_json.encode(value))


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise mistake(f"may be {most // limits.MIB} MiB at most, not {size:,} bytes", kind="too_large")


def at_most(most: int) -> Callable[[Json], Json]:
    def validate(value: Json) -> Json:
        _check_size(size_in_bytes(value), most)
        return value

    return validate


def _encoded_checkpoint(value: Json) -> bytes:
    # Only the bytes are kept, since the parsed form is several times their size.
    encoded = value.encoded_json.encode() if isinstance(value, Verbatim) else exact_json.encode(value)
    if len(encoded) > limits.CHECKPOINT_BYTES:  # as sent, it may have had white space, escapes or quotes
        _check_size(size_in_bytes(exact_json.loads(encoded.decode())), limits.CHECKPOINT_BYTES)
    return encoded


def _text_schema(**constraints: Json) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", **constraints})


# pydantic's own `str` refuses half surrogate pairs, so text is validated here.
Text = Annotated[str, PlainValidator(_string), _text_schema()]
Comment = Annotated[
    str,
    PlainValidator(lambda value: _string(value, limits.COMMENT_CHARACTERS)),
    _text_schema(maxLength=limits.COMMENT_CHARACTERS),
]
FilledComment = Annotated[
    str,
    PlainValidator(lambda value: _filled(value, limits.COMMENT_CHARACTERS)),
    _text_schema(minLength=1, maxLength=limits.COMMENT_CHARACTERS),
]
Title = Annotated[str, PlainValidator(_title), _text_schema(minLength=1, maxLength=limits.TITLE_CHARACTERS)]
Name = Annotated[str, PlainValidator(_name), _text_schema(minLength=1, maxLength=limits.NAME_CHARACTERS)]
Token = Annotated[
    str,
    PlainValidator(lambda value: _filled(value, limits.KEY_CHARACTERS)),
    _text_schema(minLength=1, maxLength=limits.KEY_CHARACTERS),
]
Session = Annotated[
    str,
    PlainValidator(lambda value: _one_line(value, limits.SESSION_CHARACTERS)),
    _text_schema(minLength=1, maxLength=limits.SESSION_CHARACTERS),
]
PersonsName = Annotated[
    str,
    PlainValidator(lambda value: _one_line(_string(value).strip(), limits.REQUESTER_CHARACTERS)),
    _text_schema(minLength=1, maxLength=limits.REQUESTER_CHARACTERS),
]
FileName = Annotated[
    str,
    PlainValidator(lambda value: _one_line(value, limits.FILE_NAME_CHARACTERS)),
    _text_schema(minLength=1, maxLength=limits.FILE_NAME_CHARACTERS),
]
ExactNumber = Annotated[Json, PlainValidator(_number), WithJsonSchema({"type": "number"})]
ClaimId = Annotated[
    str, PlainValidator(_claim_id), _text_schema(minLength=16, maxLength=limits.KEY_CHARACTERS)
]
Url = Annotated[str, PlainValidator(_url), _text_schema(format="uri", maxLength=limits.URL_CHARACTERS)]
Version = Annotated[str | int, PlainValidator(_version), WithJsonSchema({"type": ["string", "integer"]})]
Flag = Annotated[bool, PlainValidator(_flag), WithJsonSchema({"type": "boolean"})]
Lease = Annotated[int, whole_number(1, limits.LONGEST_LEASE_S), range_schema(1, limits.LONGEST_LEASE_S)]
Duration = Annotated[
    int, whole_number(1, limits.LONGEST_DURATION_S), range_schema(1, limits.LONGEST_DURATION_S)
]
Revision = Annotated[int, whole_number(0, 2**31 - 1), range_schema(0, 2**31 - 1)]
Payload = Annotated[Json, PlainValidator(at_most(limits.PAYLOAD_BYTES)), WithJsonSchema({})]
EncodedCheckpoint = Annotated[bytes, PlainValidator(_encoded_checkpoint), WithJsonSchema({})]

AnyCase = BeforeValidator(
    lambda value: exact_json.storable(value.strip().lower()) if isinstance(value, str) else value
)
