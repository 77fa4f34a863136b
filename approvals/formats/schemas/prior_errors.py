"""The faults that a value had before it was edited. They are the agent's, so they do not refuse the edit."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from jsonschema import ValidationError

from approvals.formats import paths
from approvals.formats.exact_json import Json
from approvals.formats.schemas import best_match, keywords

_ABOUT_SIZE = {"maxItems", "minItems", "maxProperties", "minProperties"}


class Leftovers:
    def __init__(self, errors: Iterable[ValidationError], before: Json) -> None:
        self._unmatched = Counter(_key(cause, before) for error in errors for cause in _causes(error))

    def take(self, error: ValidationError, after: Json) -> bool:
        """Whether the error is an old one. Each old fault excuses one, so a bad value cannot be copied."""
        keys = Counter(_key(cause, after) for cause in _causes(error))
        is_old = all(self._unmatched[key] >= count for key, count in keys.items())
        if is_old:
            self._unmatched.subtract(keys)
        return is_old


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    """Of several forms that a value does not fit, the faults in the nearest."""
    if meant := best_match.forms_meant(error):
        for cause in min(meant, key=len):
            yield from _causes(cause)
    else:
        yield error


def _key(error: ValidationError, whole: Json) -> Hashable:
    """The same rule, broken by the same value in the same field. An item may have moved within its list."""
    field = tuple(None if isinstance(key, int) else key for key in error.absolute_path)
    value = paths.lookup(whole, tuple(map(str, error.absolute_path)))
    if error.validator in _ABOUT_SIZE:
        value = len(value)
    return (
        field,
        id(error.schema),
        error.message,
        None if value is paths.MISSING else keywords.identity(value),
    )
