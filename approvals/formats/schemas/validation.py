"""jsonschema's validators, on a budget and with messages for people."""

from functools import cache
from typing import Any

import jsonschema
from jsonschema import ValidationError
from jsonschema.exceptions import UnknownType
from referencing import Specification

from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.formats.schemas import best_match, budget, keywords, messages, patterns, references
from approvals.formats.schemas.keywords import Errors, Keyword, Schema, Validator
from approvals.formats.schemas.prior_errors import Leftovers

Fault = tuple[Path, str]

MOST_FAULTS = 50

STOCK: dict[str, Validator] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "draft2019-09": jsonschema.Draft201909Validator,
    "draft2020-12": jsonschema.Draft202012Validator,
}


def faults(value: Json, schema: Json, draft: Specification[Any], before: Json) -> list[Fault]:
    try:
        with budget.limited():
            return check(validator_for(schema, draft), value, before)
    except (budget.Exhausted, RecursionError):
        return [((), "Too large or complex to check against the schema.")]
    except (patterns.Malformed, UnknownType, ArithmeticError, *references.LEADS_NOWHERE):
        return [((), "Cannot be checked, because the schema is faulty.")]


def validator_for(schema: Json, draft: Specification[Any]) -> Validator:
    guarded = _validator_class(draft, has_unicode_words(schema))
    return guarded(schema, _resolver=references.resolver_for(schema, draft))


def has_unicode_words(root: Json) -> bool:
    r"""Whether `\w` takes é. By the standard it does not. For pydantic, which names no draft, it does."""
    return references.declared_draft(root) is None


def check(validator: Validator, value: Json, before: Json = MISSING) -> list[Fault]:
    errors = list(best_match.explain(_errors(validator, value)))
    if errors and before is not MISSING:
        leftovers = Leftovers(_errors(validator, before), before)
        errors = [(error, message) for error, message in errors if not leftovers.take(error, value)]
    found = ((tuple(map(str, error.absolute_path)), message) for error, message in errors[:MOST_FAULTS])
    return list(dict.fromkeys(found))


def _errors(validator: Validator, value: Json) -> Errors:
    errors: Errors = validator.descend(value, validator.schema, resolver=validator._resolver)
    return errors


@cache
def _validator_class(draft: Specification[Any], unicode_words: bool) -> Validator:
    stock = STOCK[draft.name]
    guarded: Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
        stock,
        {
            name: _guard(name, keywords.REPLACEMENTS.get(name, keyword))
            for name, keyword in (stock.VALIDATORS | keywords.ADDITIONS).items()
        },
        type_checker=stock.TYPE_CHECKER.redefine("integer", lambda _, value: keywords.is_whole(value)),
    )
    guarded.UNICODE_WORDS = unicode_words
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
    guarded = _validator_class(draft, self.UNICODE_WORDS) if draft else type(self)
    return guarded(schema, _resolver=_resolver or self._resolver)


def _guard(name: str, keyword: Keyword) -> Keyword:
    def guarded(validator: Validator, demand: Json, value: Json, schema: Schema) -> list[ValidationError]:
        if value is None and schema.get("nullable") is True:  # OpenAPI 3.0
            return []
        errors = []
        with budget.deeper():
            for error in keyword(validator, demand, value, schema) or ():
                budget.spend()
                errors.append(error if isinstance(error.validator, str) else reword(error, demand, schema))
        return errors

    def reword(error: ValidationError, demand: Json, schema: Schema) -> ValidationError:
        # A new error, since the stock one holds a copy of the whole value in its message.
        return ValidationError(messages.for_keyword(name, demand, schema), context=error.context)

    return guarded
