"""Reading the parts of a message, as they were on the wire."""

import re

from approvals import limits
from approvals.domain.asks import Ask
from approvals.domain.fields import has_control_characters
from approvals.domain.inputs import NewComment
from approvals.errors import Invalid
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json, Number
from approvals.web.protocols.plain_values import LARGEST_SAFE_INTEGER

_LONGEST_TITLE = 200
_DIGESTED = "sha256:"
_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL | re.IGNORECASE)
_READABLE = re.compile(r"(text/[\w.+-]+|application/([\w.-]+\+)?json)\s*(;.*)?", re.IGNORECASE)


class UnreadablePart(Invalid):
    code = "unsupported_content"


def read_ask(parts: list[Json], context_id: str = "") -> Ask:
    """Its session is the caller's `context_id`, unless it names its own."""
    ask = _ask_in(parts)
    if ask.session or not context_id.strip():
        return ask
    return ask.model_copy(update={"session": _session_of(context_id)})


def _session_of(context_id: str) -> str:
    """A digest of an id that is not a valid session, or that could be another's digest."""
    fits = len(context_id) <= limits.SESSION_CHARACTERS and not has_control_characters(context_id)
    if fits and not context_id.startswith(_DIGESTED):
        return context_id
    return _DIGESTED + exact_json.fingerprint(context_id)


def _ask_in(parts: list[Json]) -> Ask:
    """An action as JSON, with any prose beside it as its summary; or else a question in plain text."""
    prose, objects = [], {}
    for content in map(_content, parts):
        fields = _parse_json(content) if isinstance(content, str) else _restore_integers(content)
        if fields is None:
            prose.append(str(content))
        else:
            objects[exact_json.fingerprint(fields)] = fields
    if len(objects) > 1:
        raise Invalid.at("message.parts", "hold several actions; send each in a message of its own")
    said = "\n\n".join(prose)
    if not objects:
        return Ask.read(_question(said))
    [fields] = objects.values()
    ask = Ask.read(fields)
    if not said.strip():
        return ask
    context = fields.get("context") or {}
    summary = "\n\n".join(filter(None, [context.get("summary"), said]))
    return Ask.read(fields | {"context": context | {"summary": summary}})


def read_comment(parts: list[Json]) -> NewComment:
    texts = (one if isinstance(one, str) else exact_json.dumps(one) for one in map(_content, parts))
    return NewComment.read({"body": "\n\n".join(texts)})


def _content(part: Json) -> str | dict[str, Json]:
    match part:
        case {"mediaType": str(kind)} | {"media_type": str(kind)} if kind and not _READABLE.fullmatch(kind):
            raise UnreadablePart.at("message.parts", f"each must be text or JSON, not {kind[:100]}")
        case {"text": str(), "data": dict()}:
            raise Invalid.at("message.parts", "a part holds text or data, not both")
        case {"text": str(text)}:
            return text
        case {"data": dict(data)}:
            return data
    raise UnreadablePart.at("message.parts", "each must be text, or data that is a JSON object")


def _parse_json(text: str) -> Json:
    """None for prose. Broken JSON is refused: as a question, any answer would complete the task."""
    text = text.lstrip("\ufeff").strip()
    if fenced := _FENCED.fullmatch(text):  # as models write it
        text = fenced[1].lstrip()
    return exact_json.parse(text) if text.startswith(("{", "[{")) else None


def _question(text: str) -> dict[str, Json]:
    if not text.strip():
        raise Invalid.at("message.parts", "must hold an action as JSON, or a question")
    line = text.strip().splitlines()[0]
    return {
        "kind": "question",
        "title": line if len(line) <= _LONGEST_TITLE else f"{line[: _LONGEST_TITLE - 1]}…",
        "preview": text,
        "answer_schema": {"type": "string", "minLength": 1},
    }


def _restore_integers(data: Json, path: tuple[str | int, ...] = ()) -> Json:
    """A data part's numbers are doubles, so its sender's SDK wrote 1 as 1.0, and rounded large integers."""
    match data:
        case dict():
            return {key: _restore_integers(item, (*path, key)) for key, item in data.items()}
        case list():
            return [_restore_integers(item, (*path, index)) for index, item in enumerate(data)]
        case Number() if data.copy_abs() > LARGEST_SAFE_INTEGER:
            message = "is too large for a data part, which may have rounded it; send the JSON in a text part"
            raise Invalid.at(paths.join(path), message)
        case Number() if str(data).endswith(".0"):
            return int(data)
    return data
