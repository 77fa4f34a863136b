"""The one model of a field, for edits and answers alike.

A control holds a value, or is blank, or holds something unreadable, which is an error at that control.
A blank one says what it stands for: left out (with the default that then applies), null, or empty.

Whatever was not touched is read as the very value that was shown, never as a copy parsed from its text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from django.http import QueryDict
from django.utils.text import Truncator

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.web.rendering.values import EMPTY_NAMES

REQUIRED = "This is required."
_LONGEST_DEFAULT = 200


def code_of(value: Json) -> str:
    """Names a key, item or choice in the form by what it is, so the name means the same in any revision."""
    return "absent" if value is MISSING else exact_json.fingerprint(value)[:12]


def same(one: Json, other: Json) -> bool:
    return one is other or (one is not MISSING and other is not MISSING and exact_json.same(one, other))


def blank_name(value: Json) -> str | None:
    """What a value that has nothing to show is called. None for any other."""
    if value is MISSING:
        return "left out"
    if value is None:
        return "null"
    return None if value else EMPTY_NAMES.get(exact_json.type_name(value))


class Option(NamedTuple):
    value: Json
    label: str


def blank_option(value: Json, default: Json) -> Option:
    label = str(blank_name(value))
    if value is MISSING and default is not MISSING:
        label += f" (default: {Truncator(exact_json.dumps(default)).chars(_LONGEST_DEFAULT)})"
    return Option(value, label)


class FieldChange(NamedTuple):
    name: str
    before: Json
    after: Json

    @property
    def blank_before(self) -> str | None:
        return blank_name(self.before)

    @property
    def blank_after(self) -> str | None:
        return blank_name(self.after)


@dataclass
class ParsedForm:
    """A submitted form, with the errors and changes found in it so far."""

    form: QueryDict
    errors: dict[str, str] = field(default_factory=dict)  # by control's name
    changes: list[FieldChange] = field(default_factory=list)
    names: dict[Path, str] = field(default_factory=dict)  # where an issue at each path should be shown


@dataclass(kw_only=True)
class Control:
    template: ClassVar[str]
    advice: ClassVar[str] = REQUIRED  # for one that is blank and may not be

    key: str
    value: Json  # what it shows at first; MISSING if that is nothing
    title: str | None = None
    description: str | None = None
    required: bool = False
    blanks: Sequence[Option] = ()  # what it may stand for when blank; the first, unless another is chosen

    @cached_property
    def slug(self) -> str:
        """A key may hold anything, and a field's name may not."""
        return f"k{code_of(self.key)[:10]}"

    @property
    def label(self) -> str:
        return self.title or (self.key if self.key.strip() else f'"{self.key}"')

    @property
    def shows_key(self) -> bool:
        """The agent writes the title too, so the key is hidden only if the title says the same."""
        return (self.title or "").casefold() != self.key.casefold().replace("_", " ")

    @property
    def is_absent(self) -> bool:
        return self.value is MISSING or self.value is None

    @property
    def starts_blank(self) -> bool:
        return blank_name(self.value) is not None

    @cached_property
    def blank_codes(self) -> dict[str, Option]:
        return {code_of(blank.value): blank for blank in self.blanks}

    def read(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        """What the form holds for this control: `value` itself if that is unchanged, or unreadable."""
        parsed.names[path] = name
        try:
            new = self._submitted(parsed, name, path)
        except ValueError as error:
            parsed.errors[name] = str(error)
            return self.value
        if same(new, self.value):
            return self.value
        if self._shows_change(parsed.form, name, new):
            parsed.changes.append(FieldChange(name, self.value, new))
        return new

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        """The narrowest edits that make `new` of the value."""
        if new is not self.value:
            yield path, new

    def _submitted(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        """Raises `ValueError` with a message fit to show."""
        raise NotImplementedError

    def _shows_change(self, form: QueryDict, name: str, new: Json) -> bool:
        """False where the controls inside this one show it."""
        return True

    def _blank(self, form: QueryDict, name: str) -> Json:
        code = form.get(f"{name}-blank") or next(iter(self.blank_codes), "")
        if code not in self.blank_codes:
            raise ValueError(REQUIRED if self.required else self.advice)
        return self.blank_codes[code].value
