"""Any JSON as labelled fields, with nothing folded away and no type mistaken for another."""

import re

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.schemas import outline
from approvals.web.rendering.safe_renderer import SafeRenderer, TooComplex, note, tag

_DEEPEST = 8  # below this, indentation leaves a phone no room for the value
_LONGEST_TITLE = 200
_SHORT_TEXT = 60
_READS_AS_ANOTHER_TYPE = re.compile(r"[-+]?[\d.]++(?:e[-+]?\d++)?|true|false|null|\".*\"", re.I | re.S)
EMPTY_NAMES = {"string": "empty text", "array": "empty list", "object": "empty object"}


def render(renderer: SafeRenderer, value: Json, schema: Json = None, root: Json = None) -> str:
    """`root` is the whole schema, where `schema` is a part of one."""
    parts = _count(value, renderer.parts_left)
    if parts > renderer.parts_left:
        return as_json(renderer, value)
    renderer.parts_left -= parts
    try:
        return f'<div class="r-value">{_FieldWriter(renderer, root or schema).value(value, schema, 0)}</div>'
    except TooComplex:
        return as_json(renderer, value)


def as_json(renderer: SafeRenderer, value: Json) -> str:
    remark = note("Shown as JSON, because there is too much to lay out.")
    return remark + renderer.block(exact_json.dumps(value), "r-code")


def needs_quotes(text: str) -> bool:
    return text != text.strip() or bool(_READS_AS_ANOTHER_TYPE.fullmatch(text))


class _FieldWriter:
    def __init__(self, renderer: SafeRenderer, root: Json) -> None:
        self.renderer = renderer
        self.root = root

    def value(self, value: Json, schema: Json, depth: int) -> str:
        kind = exact_json.type_name(value)
        if kind not in EMPTY_NAMES:
            return f'<span class="r-literal">{exact_json.dumps(value)}</span>'
        schema = {} if kind == "string" else self._resolve(schema)
        defaults = outline.defaults(schema, self.root, value) if kind == "object" and depth < _DEEPEST else {}
        if not (value or defaults):
            return tag(EMPTY_NAMES[kind])
        if kind == "string":
            return self._string(value)
        if depth == _DEEPEST:
            return self.renderer.block(exact_json.dumps(value), "r-code")
        members = value.items() if kind == "object" else enumerate(value)
        rows = "".join(self._field(key, item, outline.member(schema, key), depth) for key, item in members)
        rows += "".join(
            self._default(key, item, outline.member(schema, key)) for key, item in defaults.items()
        )
        return f'<dl class="r-fields r-{kind}">{rows}</dl>'

    def _string(self, text: str) -> str:
        html = self.renderer.inline(text)
        if needs_quotes(text):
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

    def _default(self, key: str, value: Json, schema: Json) -> str:
        """One schema may serve many objects, so its defaults count against what may be laid out."""
        self.renderer.parts_left -= 1 + len(encoded := exact_json.dumps(value)) // _SHORT_TEXT
        if self.renderer.parts_left < 0 or self.renderer.is_out_of_time():
            raise TooComplex
        shown = f"{self.renderer.line(encoded, 'r-text r-literal')} {tag('by default')}"
        return f'<div class="r-field"><dt>{self._label(key, schema)}</dt><dd>{shown}</dd></div>'

    def _label(self, key: str, schema: Json) -> str:
        html = self.renderer.line(key, "r-text r-key")
        if not key or key != key.strip():
            html = _quoted(html)
        title = self._resolve(schema).get("title")
        if not isinstance(title, str) or len(title) > _LONGEST_TITLE:
            return html
        if title.lower() == key.lower().replace("_", " "):  # generated from the key, and says no more
            return html
        return f"{self.renderer.line(title, 'r-text r-title')} {html}"

    def _resolve(self, schema: Json) -> dict[str, Json]:
        return {} if self.renderer.is_out_of_time() else outline.resolve(schema, self.root)


def _quoted(html: str) -> str:
    return f'<span class="r-quiet">"</span>{html}<span class="r-quiet">"</span>'


def _count(value: Json, enough: int) -> int:
    """How many values lie inside `value`, counting no further than needed to pass `enough`."""
    count, waiting = 0, [value]
    while waiting and count <= enough:
        item = waiting.pop()
        if isinstance(item, (dict, list)):
            count += len(item)
            waiting += item.values() if isinstance(item, dict) else item
    return count
