"""Checks a value with jsonschema's validators, on a budget and with messages for people."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import jsonschema
from jsonschema import ValidationError
from jsonschema.exceptions import UnknownType
from referencing import Specification

from approvals.formats import paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.formats.schemas import budget, keywords, messages, patterns, private_api, references
from approvals.formats.schemas.keywords import Keyword, Schema
from approvals.formats.schemas.private_api import Validator

Fault = tuple[Path, str]

MOST_FAULTS = 50
_SIZE_KEYWORDS = {"maxItems", "minItems", "maxProperties", "minProperties"}

STOCK: dict[str, Validator] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "draft2019-09": jsonschema.Draft201909Validator,
    "draft2020-12": jsonschema.Draft202012Validator,
}


def faults(value: Json, schema: Json, draft: Specification[Any], before: Json) -> list[Fault]:
    return _faults_by_each(value, [schema], schema, draft, before)[0]


def branch_faults(
    value: Json, schema: Schema, draft: Specification[Any], indexes: Sequence[int]
) -> list[list[Fault]]:
    rest = {name: keyword for name, keyword in schema.items() if name != "oneOf"}
    branches = schema.get("oneOf")  # a lenient schema may have lost it
    variants = [
        rest | {"allOf": [*rest.get("allOf", ()), branches[index]]} if branches else rest for index in indexes
    ]
    return _faults_by_each(value, variants, schema, draft, MISSING)


def _faults_by_each(
    value: Json, variants: Sequence[Json], root: Json, draft: Specification[Any], before: Json
) -> list[list[Fault]]:
    """All on one budget. References lead into `root` as it stands."""
    try:
        with budget.limited():
            cls = _validator_class(draft, has_unicode_words(root))
            resolver = references.resolver_for(root, draft)
            return [check(private_api.create(cls, one, resolver), value, before) for one in variants]
    except (budget.Exhausted, RecursionError):
        message = "Too large or complex to check against the schema."
    except (patterns.MalformedPattern, UnknownType, ArithmeticError, *references.LEADS_NOWHERE):
        message = "Cannot be checked, because the schema is faulty."
    return [[((), message)] for _ in variants]


def validator_for(schema: Json, draft: Specification[Any]) -> Validator:
    cls = _validator_class(draft, has_unicode_words(schema))
    return private_api.create(cls, schema, references.resolver_for(schema, draft))


def has_unicode_words(root: Json) -> bool:
    r"""Whether `\w` takes é. By the standard it does not. For pydantic, which names no draft, it does."""
    return references.declared_draft(root) is None


def check(validator: Validator, value: Json, before: Json = MISSING) -> list[Fault]:
    """Faults that the value had `before` an edit are the agent's, so they do not count against the edit."""
    errors = list(messages.explain(private_api.errors(validator, value)))
    if errors and before is not MISSING:
        old = Counter(key for error in private_api.errors(validator, before) for key in _keys(error, before))
        errors = [(error, message) for error, message in errors if not _take(old, _keys(error, value))]
    found = ((tuple(map(str, error.absolute_path)), message) for error, message in errors[:MOST_FAULTS])
    return list(dict.fromkeys(found))


def _take(old: Counter[Hashable], keys: Iterator[Hashable]) -> bool:
    """Uses up `keys` if all are in `old`. An old fault excuses one error, so a bad value cannot be copied."""
    wanted = Counter(keys)
    is_old = all(old[key] >= count for key, count in wanted.items())
    if is_old:
        old.subtract(wanted)
    return is_old


def _keys(error: ValidationError, whole: Json) -> Iterator[Hashable]:
    """Identifies each cause by its field, keyword and value. Not by its index: an item may have moved."""
    if meant := messages.forms_meant(error):
        for cause in min(meant, key=len):
            yield from _keys(cause, whole)
        return
    field = tuple(None if isinstance(key, int) else key for key in error.absolute_path)
    value = paths.lookup(whole, tuple(map(str, error.absolute_path)))
    if error.validator in _SIZE_KEYWORDS:
        value = len(value)
    yield field, id(error.schema), error.message, None if value is MISSING else keywords.identity(value)


@cache
def _validator_class(draft: Specification[Any], unicode_words: bool) -> Validator:
    stock = STOCK[draft.name]
    names = [*stock.VALIDATORS, keywords.SKIPPED]
    cls: Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
        stock,
        {name: _guard(name, keywords.REPLACEMENTS.get(name) or stock.VALIDATORS[name]) for name in names},
        type_checker=stock.TYPE_CHECKER.redefine("integer", lambda _, value: keywords.is_whole(value)),
    )
    cls.UNICODE_WORDS = unicode_words
    private_api.guard_descent(cls, lambda declared: _validator_class(declared, unicode_words))
    return cls


def _guard(name: str, keyword: Keyword) -> Keyword:
    """Adds the budget, OpenAPI 3.0's `nullable` and our messages to a keyword."""

    def guarded(validator: Validator, expected: Json, value: Json, schema: Schema) -> list[ValidationError]:
        if value is None and schema.get("nullable") is True:
            return []
        errors = []
        with budget.deeper():
            for error in keyword(validator, expected, value, schema) or ():
                budget.spend()
                if not isinstance(error.validator, str):  # this keyword's own, which may quote the value
                    error = ValidationError(
                        messages.for_keyword(name, expected, schema), context=error.context
                    )
                errors.append(error)
        return errors

    return guarded
