"""The modals for a comment, an edit or an answer, and the decision that a submitted one stands for.

Whatever was not touched is the very value that was shown, never a copy parsed from its text.
"""

from collections.abc import Mapping
from contextlib import suppress

from django.utils.text import Truncator, capfirst

from approvals.delivery.transports.slack import blocks, content, fields, message
from approvals.delivery.transports.slack.blocks import Block
from approvals.delivery.transports.slack.fields import ANSWER, Field
from approvals.delivery.transports.slack.message import Button
from approvals.errors import Invalid, Issue, Refusal, Unacceptable
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json
from approvals.formats.line_endings import as_shown, restore_line_endings
from approvals.formats.paths import MISSING
from approvals.models import Action

Values = Mapping[str, Json]  # a view's `state.values`

_COMMENT = "comment"
_INPUT = "input"  # the one element of each block
_SHORT_TEXT = 60
_LONGEST_ERROR = 300


def build(button: Button, action: Action, metadata: str) -> Block:
    shown, inputs = message.heading(action), []
    if button == Button.EDIT:
        shown += content.of(action).blocks
        inputs = [block for field in fields.of(action) for block in _blocks_of(field)]
    is_required = button == Button.CHANGES
    comment = _input(
        _COMMENT, "What should change" if is_required else "Comment", _box("", True), is_required
    )
    submit = "Approve" if button == Button.EDIT and not action.is_question else message.label(button, action)
    return {
        "type": "modal",
        "callback_id": button,
        "private_metadata": metadata,
        "title": blocks.plain(message.label(button, action)),
        "submit": blocks.plain(submit),
        "close": blocks.plain("Cancel"),
        "blocks": [*shown, *inputs, comment],
    }


def read(button: Button, action: Action, values: Values) -> dict[str, Json]:
    """The fields of a decision. Raises `Unacceptable`."""
    comment = as_shown(_sent(values, _COMMENT) or "")
    decision: dict[str, Json] = {"comment": comment if comment.strip() else None}
    if button != Button.EDIT:
        return decision | {"verdict": "reject", "changes_requested": button == Button.CHANGES}
    entered, issues = {}, []
    for field in fields.of(action):
        try:
            entered[field.path] = field, _value(field, _sent(values, field.name))
        except ValueError as error:
            issues.append(Issue(field.name, str(error)))
    if issues:
        raise Unacceptable.of(issues)
    answered = {path: value for path, (_, value) in entered.items() if paths.covers(ANSWER, path)}
    edited = {
        field.name: value
        for path, (field, value) in entered.items()
        if path not in answered and value is not field.value
    }
    return decision | {"verdict": "approve", "edited": edited or None, "answer": _answer(action, answered)}


def errors(refusal: Refusal, values: Values) -> Block:
    """Keeps a modal open as it was typed, with each cause at its field or else at the comment."""
    placed = {one.path: capfirst(one.message) for one in refusal.issues if one.path in values}
    if len(placed) < len(refusal.issues) or not placed:
        placed.setdefault(_COMMENT, refusal.message)
    cut = {name: Truncator(exact_json.storable(text)).chars(_LONGEST_ERROR) for name, text in placed.items()}
    return {"response_action": "errors", "errors": cut}


def _blocks_of(field: Field) -> list[Block]:
    if field.choices:
        options = [
            {"text": blocks.plain(label), "value": str(index)}
            for index, (label, _) in enumerate(field.choices)
        ]
        element: Block = {"type": "static_select", "action_id": _INPUT, "options": options}
        if (chosen := _initial(field)) != "":
            element["initial_option"] = options[int(chosen)]
    else:
        text = _initial(field)
        is_long = len(text) > _SHORT_TEXT or "\n" in text or field.path in {ANSWER, ("preview", "body")}
        element = _box(text, is_long and not field.is_number)
    may_be_empty = field.is_optional or (isinstance(field.value, str) and not field.choices)
    about = [blocks.verbatim(f"About {field.name}", field.description)] if field.description else []
    block = _input(field.name, field.name, element, not may_be_empty)
    if isinstance(field.value, str) and not field.choices and field.value != field.value.strip():
        block["hint"] = blocks.plain("The white space before and after this text is kept.")
    return [*about, block]


def _box(text: str, is_multiline: bool) -> Block:
    """For numbers too, since Slack's own field for them could round."""
    element = {"type": "plain_text_input", "action_id": _INPUT, "multiline": is_multiline}
    return element | {"max_length": blocks.LONGEST_TEXT} | ({"initial_value": text} if text else {})


def _input(name: str, label: str, element: Block, is_required: bool) -> Block:
    block = {"type": "input", "block_id": name, "label": blocks.plain(label), "element": element}
    return block | {"optional": not is_required}


def _initial(field: Field) -> str:
    """What Slack sends back for a field that is left alone. It may trim text, so none is given it to trim."""
    if field.value is MISSING:
        return ""
    if field.choices:
        return str(next(at for at, (_, one) in enumerate(field.choices) if exact_json.same(one, field.value)))
    return exact_json.dumps(field.value) if field.is_number else as_shown(field.value.strip())


def _sent(values: Values, name: str) -> str | None:
    """None if the modal had no such field."""
    if not (state := values.get(name, {}).get(_INPUT)):
        return None
    return str((state.get("selected_option") or state).get("value") or "")


def _value(field: Field, sent: str | None) -> Json:
    """Raises `ValueError` with a message fit to show."""
    if sent is None or as_shown(sent) == _initial(field):
        return field.value
    if not sent and field.is_optional:
        return MISSING
    if field.choices:
        if not (sent.isdecimal() and int(sent) < len(field.choices)):
            raise ValueError("Choose one.")
        return field.choices[int(sent)][1]
    if field.is_number:
        with suppress(Invalid):
            if exact_json.type_name(number := exact_json.parse(sent)) == "number":
                return number
        raise ValueError("Enter a number, such as 12 or 12.5.")
    original = "" if field.value is MISSING or not sent else field.value
    before, core, after = original.partition(original.strip()) if original.strip() else ("", "", "")
    return before + restore_line_endings(core, sent) + after


def _answer(action: Action, answered: Mapping[paths.Path, Json]) -> Json:
    if not answered or ANSWER in answered:
        whole = answered.get(ANSWER)
        return None if whole is MISSING else whole
    proposed = action.current.answer
    merged = (proposed if isinstance(proposed, dict) else {}).copy()
    for (_, key), value in answered.items():
        if value is not MISSING:
            merged[key] = value
        elif merged.get(key) is not None:  # a null is shown as an empty field, so that leaves it alone
            del merged[key]
    return merged
