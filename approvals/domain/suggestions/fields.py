"""The conditions that hold one field to what people approved in it."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, Op
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json

MOST_VALUES = 10
LONGEST_VALUE = 200  # characters of JSON
_MOST_DIGITS = 30
_NEARLY_ALL = 0.9

# Only a field with one of these names may go unchecked. Any other could be a command or a destination.
_PROSE = re.compile(
    "body|comment|content|description|message|notes?|reason|subject|summary|text|title|(old|new) string"
)
_REFERENCE = re.compile("id|reference|(customer|invoice|issue|order|request|ticket)( id| number)?")
# Only a number with one of these names gets a range. Of an account's number or an age, less is no safer.
_AMOUNT = re.compile("(.* )?(amount|cost|price|total)( cents| in cents)?")
_QUANTITY = re.compile("(.* )?(count|quantity|qty)")
_CURRENCY = re.compile("(.* )?currency( code)?")
_FOLDER = re.compile("(.* )?(cwd|dir|directory|folder)")
_FILE = re.compile("(.* )?(file|filename|path)")

_SHELLS = {"bash", "sh"}
# Whatever their arguments, these write nothing, run nothing and show no file's content.
_HARMLESS = ("df", "echo", "id", "ls", "pwd", "stat", "uname", "whoami")

_SYSTEM_FOLDERS = {"bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys"}
_SHARED_FOLDERS = {"home", "media", "mnt", "private", "users", "usr", "var", "volumes"}


@dataclass(frozen=True)
class FieldBounds:
    path: str
    conditions: tuple[Condition, ...]  # with none, any value passes
    why: str


def bounds(path: paths.Path, asks: Sequence[Ask]) -> FieldBounds | None:
    """For a field that each ask has, with one type. None if it can be neither checked nor left unchecked."""
    where, name = paths.join(path), _words(path)
    values = [paths.lookup(ask.given(), path) for ask in asks]
    kind = exact_json.type_name(values[0])
    # An amount's bound would mean something else in a second currency.
    repeated, count = _repeated(values, most=1 if _CURRENCY.fullmatch(name) else MOST_VALUES)
    is_reference = bool(_REFERENCE.fullmatch(name)) and (kind == "string" or type(values[0]) is int)

    if kind == "number" and (is_amount(path) or _QUANTITY.fullmatch(name)):
        return _range(where, values)
    if kind == "string" and count < len(values) and (wider := _wider(where, name, values, asks)):
        return wider
    is_prose = path[0] == "payload" and _PROSE.fullmatch(name) and kind in {"string", "null"}
    if count < _NEARLY_ALL * len(values) and (is_prose or is_reference):
        return FieldBounds(where, (), "A reference that changes." if is_reference else "Free text.")
    if not repeated:
        return None
    why = "The values that people approved more than once."
    if name == "command":
        why += " The same command can run other code once its files change."
    return FieldBounds(where, (Condition(where, Op.IN, repeated),), why)


def is_amount(path: paths.Path) -> bool:
    return bool(_AMOUNT.fullmatch(_words(path)))


def _words(path: paths.Path) -> str:
    """`orderId` and `order_id` are both `order id`."""
    return re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", path[-1]).lower()


def _repeated(values: Sequence[Json], *, most: int) -> tuple[list[Json], int]:
    """The commonest values that were seen twice or more, and how many of `values` they account for."""
    counts = Counter(exact_json.dumps(value) for value in values if _is_plain(value))
    common = {text: count for text, count in counts.most_common(most) if count > 1}
    return list(map(exact_json.loads, sorted(common))), sum(common.values())


def _is_plain(value: Json) -> bool:
    """Whether an admin can read all of it, and a policy file can hold it."""
    if value is None or len(exact_json.dumps(value)) > LONGEST_VALUE:
        return False
    if isinstance(value, (list, dict)):
        return all(map(_is_plain, [*value, *value.values()] if isinstance(value, dict) else value))
    if isinstance(value, str):
        return value.isprintable()
    return len(str(value)) <= _MOST_DIGITS and abs(Decimal(value).adjusted()) < _MOST_DIGITS


def _range(where: str, values: Sequence[Json]) -> FieldBounds | None:
    if not (numbers := list(filter(_is_plain, values))):
        return None
    least, most = min(0, *numbers), max(numbers)
    why = "From the lowest to the highest" if least else "Not negative, and up to the highest"
    conditions = Condition(where, Op.GTE, least), Condition(where, Op.LTE, most)
    return FieldBounds(where, conditions, f"{why} that people approved.")


def _wider(where: str, name: str, values: Sequence[str], asks: Sequence[Ask]) -> FieldBounds | None:
    """More than the exact values, in the two cases where that is safe."""
    if name == "command":
        programs = _harmless_programs(where, asks)
        why = "The programs seen. None of them writes, runs another or shows a file's content."
        return FieldBounds(where, (Condition(where, Op.RUNS_ONLY, programs),), why) if programs else None
    # Only by its name, since a command line can begin with a path too.
    is_folder = bool(_FOLDER.fullmatch(name))
    if (is_folder or _FILE.fullmatch(name)) and (folder := _common_folder(values, are_folders=is_folder)):
        why = "The deepest folder that holds nine in ten of the paths. Its hidden files pass too."
        return FieldBounds(where, (Condition(where, Op.UNDER, folder),), why)
    return None


def _harmless_programs(where: str, asks: Sequence[Ask]) -> list[str]:
    """Those that the commands use. Empty unless all are bash, and use no other."""

    def suffice(programs: list[str]) -> bool:
        return bool(programs) and all(map(Condition(where, Op.RUNS_ONLY, programs).judge, asks))

    needed = list(_HARMLESS)
    if not (all(ask.preview.language in _SHELLS for ask in asks) and suffice(needed)):
        return []
    for program in _HARMLESS:
        if suffice(others := [one for one in needed if one != program]):
            needed = others
    return needed


def _common_folder(values: Sequence[str], *, are_folders: bool) -> str | None:
    holding: Counter[tuple[str, ...]] = Counter()
    for value in values:
        if value.startswith("/") and _is_plain(value):
            parts = posixpath.normpath(value).strip("/").split("/")
            holding.update(tuple(parts[:depth]) for depth in range(1, len(parts) + are_folders))
    common = [parts for parts, count in holding.items() if count >= _NEARLY_ALL * len(values)]
    deepest = max(common, key=len, default=())
    return None if _is_too_broad(deepest) else "/" + "/".join(deepest)


def _is_too_broad(folder: Sequence[str]) -> bool:
    parts = [part.lower() for part in folder]
    if len(parts) < 2 or (len(parts) < 3 and parts[0] in _SHARED_FOLDERS):
        return True
    is_system = not _SYSTEM_FOLDERS.isdisjoint(parts[:3] if parts[0] in _SHARED_FOLDERS else parts[:1])
    return is_system or any(part.startswith(".") for part in parts)
