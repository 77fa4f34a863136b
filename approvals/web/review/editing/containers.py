"""Controls that contain others. They name their members, so one template serves for all new items."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from django.http import QueryDict
from django.utils.safestring import SafeString

from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.web import rendering
from approvals.web.review.editing.controls import Control, ParsedForm, code_of, same

_MOST_NEW_ITEMS = 100  # as in static/js/desk/fields.js
_FILLED_IN = "filled"


@dataclass(kw_only=True)
class ReadOnlyControl(Control):
    """Neighbours of an editable value, shown in their place. `value` holds them by key."""

    template = "review/controls/fixed.html"
    schema: Json
    root: Json

    @property
    def html(self) -> SafeString:
        return rendering.fields(self.value, self.schema, self.root)


@dataclass(kw_only=True)
class GroupControl(Control):
    """An object; or a list that is not itself editable, but holds something that is.

    It is blank by choice, and its members are then hidden, so none shows a value that is not sent.
    """

    template = "review/controls/group.html"
    members: list[Control]
    takes_new_keys: bool = False  # as edits of their own, which only the payload's own keys always can be

    @property
    def starts_blank(self) -> bool:
        return self.is_absent

    @property
    def initial(self) -> str:
        return code_of(self.value) if self.starts_blank else _FILLED_IN

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        if not self._is_filled_in_both(new) or (self._gains_keys(new) and not self.takes_new_keys):
            yield from super().edits(new, path)
            return
        for one in self._editable:
            item = new[int(one.key)] if isinstance(new, list) else new.get(one.key, MISSING)
            yield from one.edits(item, (*path, one.key))

    def _submitted(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        if (parsed.form.get(f"{name}-blank") or self.initial) != _FILLED_IN:
            return self._blank(parsed.form, name)
        found = {one.key: one.read(parsed, f"{name}-{one.slug}", (*path, one.key)) for one in self._editable}
        if isinstance(self.value, list):
            return [found.get(str(index), item) for index, item in enumerate(self.value)]
        merged = found if self.is_absent else self.value | found
        return {key: item for key, item in merged.items() if item is not MISSING}

    def _shows_change(self, form: QueryDict, name: str, new: Json) -> bool:
        return not self._is_filled_in_both(new)

    def _is_filled_in_both(self, new: Json) -> bool:
        return not self.is_absent and isinstance(new, (dict, list))

    def _gains_keys(self, new: Json) -> bool:
        return isinstance(new, dict) and not new.keys() <= self.value.keys()

    @property
    def _editable(self) -> list[Control]:
        return [one for one in self.members if not isinstance(one, ReadOnlyControl)]


@dataclass(kw_only=True)
class ListControl(Control):
    """A list whose items can be changed, removed and added."""

    template = "review/controls/items.html"
    members: list[Control]
    new_item: Control

    @cached_property
    def slots(self) -> dict[str, Control]:
        """Each item is named by its value, since a colleague's edit can move it. Equal ones are counted."""
        seen: Counter[str] = Counter()
        named = {}
        for one in self.members:
            seen[code := code_of(one.value)] += 1
            named[f"i{code}{seen[code]}"] = one
        return named

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        if self.is_absent or not isinstance(new, list) or len(new) != len(self.value):
            yield from super().edits(new, path)
        elif new is not self.value:
            # One item may have been removed and another added, so compare the items by position.
            for index, (before, after) in enumerate(zip(self.value, new, strict=True)):
                yield from _differences(before, after, (*path, str(index)))

    def _submitted(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        if not (kept := self._kept(parsed.form, name)):
            return self._blank(parsed.form, name)
        new = [one.read(parsed, slot, (*path, str(index))) for index, (one, slot) in enumerate(kept)]
        # A new item that is missing has its error. Null keeps its place, so that others' errors find theirs.
        return [None if item is MISSING else item for item in new]

    def _shows_change(self, form: QueryDict, name: str, new: Json) -> bool:
        return not new or [id(one) for one, _ in self._kept(form, name)] != list(map(id, self.members))

    def _kept(self, form: QueryDict, name: str) -> list[tuple[Control, str]]:
        added = form.get(f"{name}-added", "")
        count = min(int(added), _MOST_NEW_ITEMS) if re.fullmatch("[0-9]{1,6}", added) else 0
        slots = [(one, f"{name}-{slug}") for slug, one in self.slots.items()]
        slots += [(self.new_item, f"{name}-n{number}") for number in range(count)]
        return [(one, slot) for one, slot in slots if not form.get(f"{slot}-removed")]


def _differences(before: Json, after: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(before, dict) and isinstance(after, dict) and list(before) == list(after):
        for key in before:
            yield from _differences(before[key], after[key], (*path, key))
    elif not same(before, after):
        yield path, after
