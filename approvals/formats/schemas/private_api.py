"""Every use of jsonschema's private names. Check this module when raising that library's upper bound.

They are a validator's `_resolver`, and the methods that it calls on itself for each subschema.
"""

from collections.abc import Callable, Iterator
from typing import Any

from jsonschema import ValidationError
from referencing import Specification

from approvals.formats.exact_json import Json
from approvals.formats.schemas import budget, messages, references
from approvals.formats.schemas.references import Resolver

Validator = Any  # jsonschema makes its classes at run time
Errors = Iterator[ValidationError]


def create(cls: Validator, schema: Json, resolver: Resolver) -> Validator:
    """The public `registry` argument would let references lead to the metaschemas too."""
    return cls(schema, _resolver=resolver)


def resolver_of(validator: Validator) -> Resolver:
    return validator._resolver


def follow(validator: Validator, target: references.Resolved) -> Validator:
    """A validator for the schema that a reference leads to."""
    return validator.evolve(schema=target.contents, _resolver=target.resolver)


def errors(validator: Validator, value: Json) -> Errors:
    """Like `iter_errors`, but through the guarded `descend`."""
    found: Errors = validator.descend(value, validator.schema, resolver=validator._resolver)
    return found


def guard_descent(cls: Validator, class_for: Callable[[Specification[Any]], Validator]) -> None:
    """Makes each subschema cost a step, and keeps one that names its own draft on a guarded class."""
    stock_descend = cls.descend

    def descend(self: Validator, instance: Json, schema: Json, path: Json = None, **rest: Any) -> Errors:
        budget.spend()
        if schema is False:  # the stock error quotes the value and loses the path
            place = [] if path is None else [path]
            return iter([ValidationError(messages.NOT_ALLOWED, validator="not", path=place)])
        found: Errors = stock_descend(self, instance, schema, path, **rest)
        return found

    def evolve(self: Validator, *, schema: Json, _resolver: Resolver = None) -> Validator:
        budget.spend()
        draft = references.declared_draft(schema)
        return create(class_for(draft) if draft else cls, schema, _resolver or self._resolver)

    cls.descend, cls.evolve = descend, evolve
