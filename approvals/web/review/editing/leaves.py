"""Controls that hold one value, and how each reads what was sent for it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from approvals.errors import Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.line_endings import as_shown, restore_line_endings
from approvals.formats.paths import Path
from approvals.web.rendering.safe_renderer import has_long_line
from approvals.web.review.editing.controls import Control, Option, ParsedForm, code_of

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_SHORT_TEXT = 60
_MOST_ROWS = 20
_FIRST_YEAR = 1000


class LeafControl(Control):
    def parse(self, sent: list[str]) -> Json:
        """The value of a control that is not blank. Raises `ValueError` with a message fit to show."""
        raise NotImplementedError

    @property
    def initial(self) -> list[str]:
        """What a browser sends if the control is left alone."""
        raise NotImplementedError

    def _submitted(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        # Boxes come with an empty hidden field, since a browser sends nothing for one that is not ticked.
        sent = [as_shown(text) for text in parsed.form.getlist(name) if text]
        if name not in parsed.form or sent == self.initial:
            return self._blank(parsed.form, name) if self.starts_blank else self.value
        try:
            return self.parse(sent) if sent else self._blank(parsed.form, name)
        except Invalid as error:
            raise ValueError(error) from None


class TypedControl(LeafControl):
    template = "review/controls/typed.html"
    input_type = "text"
    is_code = False

    @property
    def text(self) -> str:
        return "" if self.is_absent else as_shown(self.value)

    @property
    def rows(self) -> int:
        """For a browser that cannot size a field to its content."""
        return min(self.text.count("\n") + len(self.text) // _SHORT_TEXT + 2, _MOST_ROWS)

    @property
    def initial(self) -> list[str]:
        return [self.text] if self.text else []


@dataclass(kw_only=True)
class TextControl(TypedControl):
    multiline: bool = False

    @property
    def is_long(self) -> bool:
        return self.multiline or len(self.text) > _SHORT_TEXT or "\n" in self.text

    @property
    def has_long_line(self) -> bool:
        return has_long_line(self.text)

    def parse(self, sent: list[str]) -> Json:
        return restore_line_endings("" if self.is_absent else self.value, "".join(sent))


class NumberControl(TypedControl):
    """A text field, because a browser's number field rounds, and drops what it cannot read."""

    is_code = True
    advice = "Enter a number, such as 12 or 12.5."

    @property
    def text(self) -> str:
        return "" if self.is_absent else exact_json.dumps(self.value)

    def parse(self, sent: list[str]) -> Json:
        if not _NUMBER.fullmatch(typed := "".join(sent).strip()):
            raise ValueError(self.advice)
        return exact_json.parse(typed)


class DateControl(TypedControl):
    """A browser calls a date that it cannot read empty. The desk sends a word that is no date instead."""

    input_type = "date"
    advice = "Enter a date."

    @staticmethod
    def fits(text: str) -> bool:
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat() == text
        return False

    def parse(self, sent: list[str]) -> Json:
        if not self.fits(typed := "".join(sent)):
            raise ValueError("This date is not complete, or there is no such day.")
        if date.fromisoformat(typed).year < _FIRST_YEAR:
            raise ValueError("Enter all four digits of the year.")
        return typed


class JsonControl(TypedControl):
    """For whatever no other control can hold."""

    is_code = is_long = True
    hint = "JSON. Text goes in double quotes."
    advice = "Enter a JSON value."

    @property
    def starts_blank(self) -> bool:
        return self.is_absent

    @cached_property
    def text(self) -> str:
        return "" if self.is_absent else exact_json.pretty(self.value)

    def parse(self, sent: list[str]) -> Json:
        return exact_json.parse("".join(sent))


class CheckboxControl(LeafControl):
    """For what can only be true or false."""

    template = "review/controls/switch.html"

    @property
    def initial(self) -> list[str]:
        return ["true"] if self.value else []

    def _submitted(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        return any(parsed.form.getlist(name)) if name in parsed.form else self.value


@dataclass(kw_only=True)
class ChoiceControl(LeafControl):
    """Null and left out are among its options, where they are allowed."""

    template = "review/controls/choice.html"
    options: list[Option]
    as_buttons: bool = False

    @cached_property
    def codes(self) -> dict[str, Option]:
        return {code_of(option.value): option for option in self.options}

    @cached_property
    def initial(self) -> list[str]:
        chosen = set(map(code_of, self._chosen()))
        return [code for code in self.codes if code in chosen]

    @property
    def starts_blank(self) -> bool:
        return not self.initial

    def parse(self, sent: list[str]) -> Json:
        return self._values(sent)[0]

    def _chosen(self) -> list[Json]:
        return [self.value]

    def _values(self, sent: list[str]) -> list[Json]:
        if not self.codes.keys() >= set(sent):
            raise ValueError("That is not one of the choices.")
        return [self.codes[code].value for code in dict.fromkeys(sent)]


class MultipleChoiceControl(ChoiceControl):
    template = "review/controls/choices.html"

    def parse(self, sent: list[str]) -> Json:
        ticked = {code_of(one): one for one in self._values(sent)}
        kept = [ticked.pop(code) for code in map(code_of, self._chosen()) if code in ticked]
        return [*kept, *ticked.values()]

    def _chosen(self) -> list[Json]:
        return [] if self.is_absent else list(self.value)
