"""An agent's JSON Schema, applied so that it can neither fetch anything nor run long.

jsonschema is slow to import and most actions have no schema, so it loads on first use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from approvals.errors import Issue
from approvals.formats import paths
from approvals.formats.exact_json import Json


@dataclass(frozen=True)
class Unchecked:
    """A keyword that cannot be checked. The rest of its schema still applies."""

    field: str  # the nearest one that it is about; empty for the whole value
    keyword: str
    value: Json


def schema_issues(schema: Json, *, at: str) -> list[Issue]:
    """Why values could not be checked against `schema`; nothing if they can."""
    from approvals.formats.schemas import check_schema

    return [_issue(at, path, message) for path, message in check_schema.check(schema).faults]


def value_issues(value: Json, schema: Json, *, at: str, before: Json = paths.MISSING) -> list[Issue]:
    """Where `value` fails `schema`, leaving out the faults that it had `before` an edit.

    A value that is too large to check fails.
    """
    from approvals.formats.schemas import check_schema, validation

    checked = check_schema.check(schema)
    faults = validation.faults(value, checked.schema, checked.draft, before)
    return [_issue(at, path, message) for path, message in faults]


def branch_issues(value: Json, schema: Json, indexes: Sequence[int], *, at: str) -> dict[int, list[Issue]]:
    """Where `value` fails `schema`, with each of these branches in turn in place of the root's `oneOf`."""
    from approvals.formats.schemas import check_schema, validation

    checked = check_schema.check(schema)
    found = validation.branch_faults(value, checked.schema, checked.draft, indexes)
    return {
        index: [_issue(at, path, message) for path, message in faults]
        for index, faults in zip(indexes, found, strict=True)
    }


def unchecked(schema: Json) -> list[Unchecked]:
    from approvals.formats.schemas import check_schema

    return [
        Unchecked(_field_at(path), path[-1], paths.lookup(schema, path))
        for path in check_schema.check(schema).unchecked
    ]


def resolve(schema_node: Json, root: Json) -> dict[str, Any]:
    """`schema_node` with what its references lead to merged in; its own keywords win.

    A reference that leads nowhere, or in a circle, adds nothing.
    """
    if not isinstance(schema_node, dict):
        return {}
    if "$ref" not in schema_node and "allOf" not in schema_node:
        return schema_node

    from approvals.formats.schemas import references

    return references.flatten(schema_node, root)


def forms(schema_node: Json, root: Json) -> list[dict[str, Any]]:
    """`schema_node` and the alternatives or parts that it lists, each resolved."""
    node = resolve(schema_node, root)
    lists = [node[name] for name in ("anyOf", "oneOf", "allOf") if isinstance(node.get(name), list)]
    return [node, *(resolve(form, root) for listed in lists for form in listed)]


def _field_at(path: paths.Path) -> str:
    """The names that lead to a keyword, from the root or from the definition that holds it."""
    keys = iter(path)
    names = (next(keys, None) for key in keys if key in ("properties", "$defs", "definitions"))
    return paths.join(name for name in names if name is not None)


def _issue(at: str, path: paths.Path, message: str) -> Issue:
    return Issue(".".join(([at] if at else []) + ([paths.join(path)] if path else [])), message)
