"""A transcript as a conversation. Each shape takes the keys it knows, and the rest are shown as fields."""

from collections.abc import Callable

from approvals.errors import Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.web.rendering import values
from approvals.web.rendering.safe_renderer import SafeRenderer, tag

Members = dict[str, Json]

_DEEPEST = 4
_ROLES = {
    "ai": "assistant",
    "assistant": "assistant",
    "developer": "system",
    "function": "tool",
    "human": "user",
    "model": "assistant",
    "system": "system",
    "tool": "tool",
    "user": "user",
}
_TEXTS = ("text", "input_text", "output_text")
_CALLS = ("function", "function_call", "server_tool_use", "tool_call", "tool_use")
_RESULTS = ("function_call_output", "tool_result")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id")
# Frameworks write these on every message, mostly with nothing in them.
_OFTEN_EMPTY = {
    *("additional_kwargs", "annotations", "artifact", "audio", "citations", "content", "function_call", "id"),
    *("invalid_tool_calls", "name", "refusal", "response_metadata", "tool_calls", "usage_metadata"),
}


def render(renderer: SafeRenderer, messages: Json) -> str:
    if not isinstance(messages, list):
        return values.render(renderer, messages)
    return f'<div class="r-transcript">{_each(renderer, messages, lambda one: _message(renderer, one))}</div>'


def _each(renderer: SafeRenderer, items: list[Json], show: Callable[[Json], str]) -> str:
    html = []
    for index, item in enumerate(items):
        if renderer.parts_left <= 0:
            html.append(values.as_json(renderer, items[index:]))
            break
        renderer.parts_left -= 1
        html.append(show(item))
    return "".join(html)


def _message(renderer: SafeRenderer, message: Json) -> str:
    if not isinstance(message, dict) or message.get("type") in ("function_call", "function_call_output"):
        return f'<div class="r-message">{_part(renderer, message, 0)}</div>'
    rest = _unwrapped(message)
    role = _take_text(rest, "role", "type") or "message"
    if rest.get("type") in ("message", role):
        del rest["type"]
    heading = _heading(renderer, renderer.line(role, "r-text r-role"), rest, *_CALL_IDS)
    body = _content(renderer, _take(rest, "content"), 0)
    if calls := rest.get("tool_calls"):
        del rest["tool_calls"]
        listed = calls if isinstance(calls, list) else [calls]
        body += _each(renderer, listed, lambda call: _call(renderer, call))
    if call := _take(rest, "function_call"):
        body += _call(renderer, call)
    css = f"r-message r-from-{_ROLES.get(role.lower(), 'other')}"
    return f'<div class="{css}">{heading}{body}{_rest(renderer, rest)}</div>'


def _unwrapped(message: Members) -> Members:
    """LangChain keeps a stored message under `data`, and a serialised one under `kwargs`."""
    if message.keys() == {"type", "data"} and isinstance(data := message["data"], dict):
        if data.get("type", message["type"]) == message["type"]:
            return {"type": message["type"], **data}
    elif message.keys() == {"lc", "type", "id", "kwargs"} and isinstance(message["kwargs"], dict):
        outer = {"serialised as": exact_json.dumps([message["lc"], message["type"], message["id"]])}
        if outer.keys().isdisjoint(message["kwargs"]):
            return {**message["kwargs"], **outer}
    return dict(message)


def _content(renderer: SafeRenderer, content: Json, depth: int) -> str:
    if content is None or content == "":
        return ""
    if isinstance(content, list) and depth < _DEEPEST:
        return _each(renderer, content, lambda part: _part(renderer, part, depth + 1))
    return renderer.block(content) if isinstance(content, str) else values.render(renderer, content)


def _part(renderer: SafeRenderer, part: Json, depth: int) -> str:
    if not isinstance(part, dict):
        return renderer.block(part) if isinstance(part, str) else values.render(renderer, part)
    rest = dict(part)
    kind = rest.pop("type", None)
    if kind in _CALLS:
        return _call(renderer, part)
    if kind in _RESULTS:
        failed = rest.get("is_error") is True
        if isinstance(rest.get("is_error"), bool):
            del rest["is_error"]
        heading = _heading(renderer, tag("tool error" if failed else "tool result"), rest, *_CALL_IDS)
        body = _content(renderer, _take(rest, "content", "output"), depth)
        return f'<div class="r-tool">{heading}{body}{_rest(renderer, rest)}</div>'
    if kind in _TEXTS and isinstance(rest.get("text"), str):
        return renderer.block(rest.pop("text")) + _rest(renderer, rest)
    if kind == "thinking" and isinstance(rest.get("thinking"), str):
        return (
            tag("thinking") + renderer.block(rest.pop("thinking"), "r-block r-quiet") + _rest(renderer, rest)
        )
    return values.render(renderer, part)


def _call(renderer: SafeRenderer, call: Json) -> str:
    if not isinstance(call, dict):
        return values.render(renderer, call)
    rest = dict(call)
    if rest.get("type") in _CALLS:
        del rest["type"]
    if isinstance(function := rest.get("function"), dict) and rest.keys().isdisjoint(function):
        rest |= rest.pop("function")
    heading = _heading(renderer, tag("tool call"), rest, "call_id", "id")
    arguments = _take(rest, "arguments", "args", "input")
    body = "" if arguments is None else values.render(renderer, _parsed(arguments))
    return f'<div class="r-tool">{heading}{body}{_rest(renderer, rest)}</div>'


def _parsed(arguments: Json) -> Json:
    """OpenAI sends arguments as JSON text. Text that is broken or ambiguous stays text."""
    try:
        return exact_json.parse(arguments) if isinstance(arguments, str) else arguments
    except Invalid:
        return arguments


def _heading(renderer: SafeRenderer, lead: str, rest: Members, *id_keys: str) -> str:
    html = [lead]
    if name := _take_text(rest, "name"):
        html.append(renderer.line(name, "r-text r-tool-name"))
    if call_id := _take_text(rest, *id_keys):
        html.append(renderer.line(call_id, "r-text r-quiet"))
    return f'<p class="r-speaker">{" ".join(html)}</p>'


def _take(members: Members, *keys: str) -> Json:
    return next((members.pop(key) for key in keys if members.get(key) not in (None, {}, [])), None)


def _take_text(members: Members, *keys: str) -> str:
    return next((members.pop(key) for key in keys if isinstance(members.get(key), str)), "")


def _rest(renderer: SafeRenderer, rest: Members) -> str:
    shown = {
        key: value for key, value in rest.items() if key not in _OFTEN_EMPTY or value not in (None, {}, [])
    }
    return values.render(renderer, shown) if shown else ""
