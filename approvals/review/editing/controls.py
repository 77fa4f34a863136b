"""What every control has in common, and what reading a form gathers.

Whatever was not touched is read as the very value that was shown, never as a copy parsed from its text.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from django.http import QueryDict

from approvals.rules import exact_json
from approvals.rules.exact_json import Json
from approvals.rules.paths import MISSING, Path


class Change(NamedTuple):
    name: str
    before: Json
    after: Json


@dataclass
class Reading:
    """What a submitted form has been found to hold so far."""

    form: QueryDict
    errors: dict[str, str] = field(default_factory=dict)  # by control's name
    changes: list[Change] = field(default_factory=list)
    names: dict[Path, str] = field(default_factory=dict)  # where an issue at each path should be shown


@dataclass(kw_only=True)
class Control:
    template: ClassVar[str]

    key: str
    value: Json  # MISSING if there is none yet
    title: str | None = None
    description: str | None = None
    required: bool = False
    nullable: bool = False

    @cached_property
    def slug(self) -> str:
        """A key may hold anything, and a field's name may not."""
        return "k" + hashlib.sha256(exact_json.encode(self.key)).hexdigest()[:10]

    @property
    def label(self) -> str:
        return self.title or (self.key if self.key.strip() else f'"{self.key}"')

    @property
    def shows_key(self) -> bool:
        """The agent writes the title too, so it stands alone only if it says the same as the key."""
        return (self.title or "").casefold() != self.key.casefold().replace("_", " ")

    @property
    def is_absent(self) -> bool:
        return self.value is MISSING or self.value is None

    def is_touched(self, form: QueryDict, name: str) -> bool:
        raise NotImplementedError

    def read(self, reading: Reading, name: str, path: Path) -> Json:
        raise NotImplementedError

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        """The narrowest edits that make `new` of the value."""
        if new is not self.value:
            yield path, new
