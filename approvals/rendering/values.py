"""Any JSON as labelled fields, with nothing folded away and no type mistaken for another."""

import re

from approvals.rendering.painter import Painter, note, tag
from approvals.rules import exact_json, schemas
from approvals.rules.exact_json import Json

_DEEPEST = 8  # below this, indentation leaves a phone no room for the value
_LONGEST_TITLE = 200
_SHORT_TEXT = 60
_READS_AS_ANOTHER_TYPE = re.compile(r"[-+]?[\d.]++(?:e[-+]?\d++)?|true|false|null|\".*\"", re.I | re.S)
_EMPTY = {"string": "empty text", "array": "empty list", "object": "empty object"}


def render(painter: Painter, value: Json, schema: Json = None) -> str:
    parts = _count(value, painter.parts_left)
    if parts > painter.parts_left:
        return as_json(painter, value)
    painter.parts_left -= parts
    return f'<div class="r-value">{_Fields(painter, schema).value(value, schema, 0)}</div>'


def as_json(painter: Painter, value: Json) -> str:
    remark = note("Shown as JSON, because there is too much to lay out.")
    return remark + painter.block(exact_json.dumps(value), "r-code")


class _Fields:
    def __init__(self, painter: Painter, root: Json) -> None:
        self.painter = painter
        self.root = root

    def value(self, value: Json, schema: Json, depth: int) -> str:
        kind = exact_json.type_name(value)
        if kind not in _EMPTY:
            return f'<span class="r-literal">{exact_json.dumps(value)}</span>'
        if not value:
            return tag(_EMPTY[kind])
        if kind == "string":
            return self._string(value)
        if depth == _DEEPEST:
            return self.painter.block(exact_json.dumps(value), "r-code")
        schema = self._resolve(schema)
        members = value.items() if kind == "object" else enumerate(value)
        rows = "".join(self._field(key, item, _child(schema, key), depth) for key, item in members)
        return f'<dl class="r-fields r-{kind}">{rows}</dl>'

    def _string(self, text: str) -> str:
        html = self.painter.paint(text)
        if text != text.strip() or _READS_AS_ANOTHER_TYPE.fullmatch(text):
            html = f"{_quoted(html)} {tag('text')}"
        return f'<div class="r-block">{html}</div>'

    def _field(self, key: str | int, value: Json, schema: Json, depth: int) -> str:
        label = self._label(key, schema) if isinstance(key, str) else f'<span class="r-key">{key}</span>'
        css = "r-field"
        if value and isinstance(value, (dict, list)):
            css += " r-nested"
        elif isinstance(value, str) and len(value) > _SHORT_TEXT:
            css += " r-long"
        return f'<div class="{css}"><dt>{label}</dt><dd>{self.value(value, schema, depth + 1)}</dd></div>'

    def _label(self, key: str, schema: Json) -> str:
        html = self.painter.line(key, "r-text r-key")
        if not key or key != key.strip():
            html = _quoted(html)
        title = self._resolve(schema).get("title")
        if not isinstance(title, str) or len(title) > _LONGEST_TITLE:
            return html
        if title.lower() == key.lower().replace("_", " "):  # generated from the key, and says no more
            return html
        return f"{self.painter.line(title, 'r-text r-title')} {html}"

    def _resolve(self, schema: Json) -> dict[str, Json]:
        if self.painter.is_late():
            return {}
        resolved = schemas.resolve(schema, self.root)
        match resolved.get("anyOf"):
            case [form, {"type": "null"}] | [{"type": "null"}, form]:  # an optional value
                return schemas.resolve(form, self.root) | resolved
        return resolved


def _quoted(html: str) -> str:
    return f'<span class="r-quiet">"</span>{html}<span class="r-quiet">"</span>'


def _child(schema: dict[str, Json], key: str | int) -> Json:
    if isinstance(key, str):
        properties = schema.get("properties")
        return properties.get(key) if isinstance(properties, dict) else None
    prefix = schema.get("prefixItems")
    return prefix[key] if isinstance(prefix, list) and key < len(prefix) else schema.get("items")


def _count(value: Json, enough: int) -> int:
    """How many values lie inside `value`, counting no further than needed to pass `enough`."""
    count, waiting = 0, [value]
    while waiting and count <= enough:
        item = waiting.pop()
        if isinstance(item, (dict, list)):
            count += len(item)
            waiting += item.values() if isinstance(item, dict) else item
    return count
