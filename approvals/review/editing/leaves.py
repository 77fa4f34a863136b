"""Controls that hold one value, and how each reads what was sent for it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from django.http import QueryDict

from approvals.review.editing.controls import Change, Control, Reading
from approvals.review.editing.retyping import as_shown, retype
from approvals.rules import exact_json
from approvals.rules.errors import Invalid
from approvals.rules.exact_json import Json
from approvals.rules.paths import MISSING, Path

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_SHORT_TEXT = 60
_MOST_ROWS = 20


class Leaf(Control):
    def parse(self, sent: list[str]) -> Json:
        """Raises `ValueError` with a message fit to show."""
        raise NotImplementedError

    @property
    def initial(self) -> list[str]:
        """What a browser sends if the control is left alone."""
        raise NotImplementedError

    def is_touched(self, form: QueryDict, name: str) -> bool:
        return name in form and self._sent(form, name) != self.initial

    def read(self, reading: Reading, name: str, path: Path) -> Json:
        reading.names[path] = name
        new = self.value
        try:
            if self.is_touched(reading.form, name):
                new = self.parse(self._sent(reading.form, name))
        except (ValueError, Invalid) as error:
            reading.errors[name] = str(error)
            return self.value
        if new is MISSING and self.required:
            reading.errors[name] = "This is required."
        if new is self.value or (MISSING not in (new, self.value) and exact_json.same(new, self.value)):
            return self.value
        reading.changes.append(Change(name, self.value, new))
        return new

    def emptied(self, otherwise: str) -> Json:
        if self.is_absent:
            return self.value
        if self.nullable:
            return None
        raise ValueError(otherwise)

    @staticmethod
    def _sent(form: QueryDict, name: str) -> list[str]:
        # Boxes come with an empty hidden field, since a browser sends nothing for one that is not ticked.
        return [as_shown(text) for text in form.getlist(name) if text]


class Typed(Leaf):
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
class Text(Typed):
    roomy: bool = False

    @property
    def is_long(self) -> bool:
        return self.roomy or len(self.text) > _SHORT_TEXT or "\n" in self.text

    def parse(self, sent: list[str]) -> Json:
        return retype("" if self.is_absent else self.value, "".join(sent))


class Number(Typed):
    """A text field, because a browser's number field rounds, and drops what it cannot read."""

    is_code = True

    @property
    def text(self) -> str:
        return "" if self.is_absent else exact_json.dumps(self.value)

    def parse(self, sent: list[str]) -> Json:
        typed, advice = "".join(sent).strip(), "Enter a number, such as 12 or 12.5."
        if typed and not _NUMBER.fullmatch(typed):
            raise ValueError(advice)
        return exact_json.parse(typed) if typed else self.emptied(advice)


class Date(Typed):
    input_type = "date"

    @staticmethod
    def fits(text: str) -> bool:
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat() == text
        return False

    def parse(self, sent: list[str]) -> Json:
        typed, advice = "".join(sent), "Enter a whole date."
        if typed and not self.fits(typed):
            raise ValueError(advice)
        return typed or self.emptied(advice)


class Source(Typed):
    """For whatever no other control can hold."""

    is_code = is_long = True
    hint = "JSON. Text goes in double quotes."

    @cached_property
    def text(self) -> str:
        return "" if self.value is MISSING else exact_json.pretty(self.value)

    def parse(self, sent: list[str]) -> Json:
        typed = "".join(sent)
        return exact_json.parse(typed) if typed.strip() else self.emptied("Enter a JSON value.")


class Switch(Leaf):
    template = "review/controls/switch.html"

    @property
    def initial(self) -> list[str]:
        return ["true"] if self.value is True else []

    def parse(self, sent: list[str]) -> Json:
        return bool(sent)


class Option(NamedTuple):
    value: Json
    label: str


@dataclass(kw_only=True)
class Choice(Leaf):
    template = "review/controls/choice.html"
    options: list[Option]
    as_buttons: bool = False

    @cached_property
    def codes(self) -> dict[str, Option]:
        return {exact_json.fingerprint(option.value)[:12]: option for option in self.options}

    @cached_property
    def initial(self) -> list[str]:
        chosen = {exact_json.fingerprint(one)[:12] for one in self._chosen()}
        return [code for code in self.codes if code in chosen]

    def parse(self, sent: list[str]) -> Json:
        return self._values(sent)[0] if sent else self.emptied("Choose one.")

    def _chosen(self) -> list[Json]:
        return [] if self.value is MISSING else [self.value]

    def _values(self, sent: list[str]) -> list[Json]:
        if not self.codes.keys() >= set(sent):
            raise ValueError("That is not one of the choices.")
        return [self.codes[code].value for code in dict.fromkeys(sent)]


class Choices(Choice):
    template = "review/controls/choices.html"

    def parse(self, sent: list[str]) -> Json:
        ticked = {exact_json.fingerprint(one): one for one in self._values(sent)}
        kept = [ticked.pop(key) for key in map(exact_json.fingerprint, self._chosen()) if key in ticked]
        return [*kept, *ticked.values()]

    def _chosen(self) -> list[Json]:
        return [] if self.is_absent else list(self.value)
