"""Controls that hold others. They name their members, so one blank item stands for all new ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.http import QueryDict

from approvals.review.editing.controls import Change, Control, Reading
from approvals.rules import exact_json
from approvals.rules.exact_json import Json
from approvals.rules.paths import MISSING, Path

_MOST_NEW_ITEMS = 100


@dataclass(kw_only=True)
class Fixed(Control):
    """Neighbours of an editable value, shown in their place. `value` holds them by key."""

    template = "review/controls/fixed.html"
    schema: Json = None


@dataclass(kw_only=True)
class Group(Control):
    """An object; or a list that is not itself editable, but holds something that is."""

    template = "review/controls/group.html"
    members: list[Control]
    takes_new_keys: bool = False  # as edits of their own, which only the payload's own keys always can be

    def is_touched(self, form: QueryDict, name: str) -> bool:
        return any(one.is_touched(form, f"{name}-{one.slug}") for one in self._editable)

    def read(self, reading: Reading, name: str, path: Path) -> Json:
        reading.names[path] = name
        if self.is_absent and not (self.required or self.is_touched(reading.form, name)):
            return self.value
        found = [(one, one.read(reading, f"{name}-{one.slug}", (*path, one.key))) for one in self._editable]
        if self.is_absent:
            return {one.key: new for one, new in found if new is not MISSING}
        changed = {one.key: new for one, new in found if new is not one.value}
        if not changed:
            return self.value
        if isinstance(self.value, list):
            return [changed.get(str(index), item) for index, item in enumerate(self.value)]
        return self.value | changed

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        if self.is_absent or (len(new) > len(self.value) and not self.takes_new_keys):
            yield from super().edits(new, path)
            return
        for one in self._editable:
            item = new[int(one.key)] if isinstance(new, list) else new.get(one.key, MISSING)
            yield from one.edits(item, (*path, one.key))

    @property
    def _editable(self) -> list[Control]:
        return [one for one in self.members if not isinstance(one, Fixed)]


@dataclass(kw_only=True)
class Items(Control):
    """A list whose items can be changed, removed and added."""

    template = "review/controls/items.html"
    members: list[Control]
    blank: Control

    def is_touched(self, form: QueryDict, name: str) -> bool:
        return self._is_reshaped(form, name) or any(
            one.is_touched(form, slot) for one, slot in self._kept(form, name)
        )

    def read(self, reading: Reading, name: str, path: Path) -> Json:
        reading.names[path] = name
        if not self.is_touched(reading.form, name):
            return [] if self.value is MISSING and self.required else self.value
        kept = self._kept(reading.form, name)
        new = [one.read(reading, slot, (*path, str(index))) for index, (one, slot) in enumerate(kept)]
        new = [item for item in new if item is not MISSING]  # each has its error
        if self._is_reshaped(reading.form, name):
            reading.changes.append(Change(name, self.value, new))
        return new

    def edits(self, new: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        if self.is_absent or len(new) != len(self.value):
            yield from super().edits(new, path)
        elif new is not self.value:
            # One item may have been removed and another added, so compare what stands at each place.
            for index, (before, after) in enumerate(zip(self.value, new, strict=True)):
                yield from _differences(before, after, (*path, str(index)))

    def _kept(self, form: QueryDict, name: str) -> list[tuple[Control, str]]:
        added = form.get(f"{name}-added", "")
        count = min(int(added), _MOST_NEW_ITEMS) if re.fullmatch("[0-9]{1,6}", added) else 0
        slots = [(one, f"{name}-{one.slug}") for one in self.members]
        slots += [(self.blank, f"{name}-n{number}") for number in range(count)]
        return [(one, slot) for one, slot in slots if not form.get(f"{slot}-removed")]

    def _is_reshaped(self, form: QueryDict, name: str) -> bool:
        return [id(one) for one, _ in self._kept(form, name)] != list(map(id, self.members))


def _differences(before: Json, after: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(before, dict) and isinstance(after, dict) and list(before) == list(after):
        for key in before:
            yield from _differences(before[key], after[key], (*path, key))
    elif before is not after and not exact_json.same(before, after):
        yield path, after
