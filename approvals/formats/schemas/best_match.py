"""Where a value fits none of several forms, speaks of the form that was evidently meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from jsonschema import ValidationError

from approvals.formats.exact_json import Json
from approvals.formats.schemas import messages


def explain(errors: Iterable[ValidationError]) -> Iterator[tuple[ValidationError, str]]:
    for error in errors:
        meant = forms_meant(error)
        constants = [cause for form in meant for cause in _failures(form, "const")]
        demands: list[Json] = [cause.validator_value for cause in _failures(error.context, "type")]

        if len(meant) == 1:
            yield from explain(meant[0])
        elif meant and len(constants) == len(meant):
            yield error, messages.for_choices([cause.validator_value for cause in constants])
        elif demands and not meant:
            names = [name for one in demands for name in ([one] if isinstance(one, str) else one)]
            yield error, messages.for_types(names)
        else:
            yield error, error.message


def forms_meant(error: ValidationError) -> list[list[ValidationError]]:
    """The errors of each form of an `anyOf` or `oneOf` that has the value's type and, if any has, its tag."""
    forms: dict[str | int, list[ValidationError]] = defaultdict(list)
    for cause in error.context:
        # The error of a `false` form has no place in the schema.
        if cause.relative_schema_path:
            forms[cause.relative_schema_path[0]].append(cause)
    meant = [form for form in forms.values() if not _failures(form, "type")]
    return [form for form in meant if not _failures(form, "const", depth=1)] or meant


def _failures(errors: Iterable[ValidationError], keyword: str, depth: int = 0) -> list[ValidationError]:
    return [error for error in errors if error.validator == keyword and len(error.path) == depth]
