"""jsonschema's validators, on a budget and with messages for people."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import jsonschema
from jsonschema import ValidationError
from jsonschema.exceptions import UnknownType
from referencing import Specification

from approvals.rules.exact_json import Json
from approvals.rules.paths import Path
from approvals.rules.schemas import budget, keywords, messages, patterns, references
from approvals.rules.schemas.keywords import Errors, Keyword, Schema, Validator

Fault = tuple[Path, str]

MOST_FAULTS = 50

STOCK: dict[str, Validator] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "draft2019-09": jsonschema.Draft201909Validator,
    "draft2020-12": jsonschema.Draft202012Validator,
}


def faults(value: Json, schema: Json) -> list[Fault]:
    try:
        with budget.limited():
            return check(validator_for(schema), value)
    except (budget.Exhausted, RecursionError):
        return [((), "Too large or complex to check against the schema.")]
    except (patterns.Unsupported, UnknownType, ArithmeticError, *references.LEADS_NOWHERE):
        return [((), "Cannot be checked, because the schema is faulty.")]


def validator_for(schema: Json) -> Validator:
    return _validator_class(references.draft_of(schema))(schema, _resolver=references.resolver_for(schema))


def check(validator: Validator, value: Json) -> list[Fault]:
    errors = _explain(validator.descend(value, validator.schema, resolver=validator._resolver))
    found = ((tuple(map(str, error.absolute_path)), message) for error, message in errors)
    return list(dict.fromkeys(islice(found, MOST_FAULTS)))


@cache
def _validator_class(draft: Specification[Any]) -> Validator:
    stock = STOCK[draft.name]
    guarded: Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
        stock,
        {
            name: _guard(name, keywords.REPLACEMENTS.get(name, keyword))
            for name, keyword in stock.VALIDATORS.items()
        },
        type_checker=stock.TYPE_CHECKER.redefine("integer", lambda _, value: keywords.is_whole(value)),
    )
    stock_descend = guarded.descend

    def descend(self: Validator, instance: Json, schema: Json, path: Json = None, **rest: Any) -> Errors:
        budget.spend()
        if schema is False:  # the stock error quotes the value and loses the path
            place = [] if path is None else [path]
            return iter([ValidationError(messages.NOT_ALLOWED, validator="not", path=place)])
        errors: Errors = stock_descend(self, instance, schema, path, **rest)
        return errors

    guarded.descend = descend
    guarded.evolve = _evolve
    return guarded


def _evolve(self: Validator, *, schema: Json, _resolver: references.Resolver = None) -> Validator:
    """The stock method goes back to an unguarded class wherever it meets `$schema`."""
    budget.spend()
    draft = references.declared_draft(schema)
    guarded = _validator_class(draft) if draft else type(self)
    return guarded(schema, _resolver=_resolver or self._resolver)


def _guard(name: str, keyword: Keyword) -> Keyword:
    def guarded(validator: Validator, demand: Json, value: Json, schema: Schema) -> list[ValidationError]:
        with budget.deeper():
            errors = islice(keyword(validator, demand, value, schema) or (), MOST_FAULTS)
            return [
                error if isinstance(error.validator, str) else reword(error, demand, schema)
                for error in errors
            ]

    def reword(error: ValidationError, demand: Json, schema: Schema) -> ValidationError:
        # A new error, since the stock one holds a copy of the whole value in its message.
        return ValidationError(messages.for_keyword(name, demand, schema), context=error.context)

    return guarded


def _explain(errors: Iterable[ValidationError]) -> Iterator[tuple[ValidationError, str]]:
    """Where a value fits none of several forms, speaks of the form that was evidently meant."""
    for error in errors:
        forms: dict[str | int, list[ValidationError]] = defaultdict(list)
        for cause in error.context:
            # The error of a `false` form has no place in the schema.
            if cause.relative_schema_path:
                forms[cause.relative_schema_path[0]].append(cause)
        meant = [form for form in forms.values() if not _failures(form, "type")]
        if len(meant) > 1:
            meant = [form for form in meant if not _failures(form, "const", depth=1)] or meant
        constants = [cause for form in meant for cause in _failures(form, "const")]

        if len(meant) == 1:
            yield from _explain(meant[0])
        elif meant and len(constants) == len(meant):
            yield error, messages.for_choices([cause.validator_value for cause in constants])
        elif forms and not meant:
            demands: list[Json] = [cause.validator_value for cause in _failures(error.context, "type")]
            names = [name for one in demands for name in ([one] if isinstance(one, str) else one)]
            yield error, messages.for_types(names)
        else:
            yield error, error.message


def _failures(errors: Iterable[ValidationError], keyword: str, depth: int = 0) -> list[ValidationError]:
    return [error for error in errors if error.validator == keyword and len(error.path) == depth]
