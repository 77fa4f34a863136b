"""An agent's JSON Schema, applied so that it can neither fetch anything nor run long.

jsonschema and RE2 are slow to import and most actions have no schema, so they load on first use.
"""

from typing import Any

from approvals.rules import exact_json, paths
from approvals.rules.errors import Issue
from approvals.rules.exact_json import Json

LARGEST_SCHEMA_BYTES = 256 * 1024


def schema_issues(schema: Json, *, at: str) -> list[Issue]:
    """Why values could not be checked against `schema`; nothing if they can."""
    from approvals.rules.schemas import vetting

    encoded = exact_json.encode(schema)
    if len(encoded) > LARGEST_SCHEMA_BYTES:
        return [Issue(at, f"A schema may take {LARGEST_SCHEMA_BYTES // 1024} KiB at most.")]
    return [_issue(at, path, message) for path, message in vetting.faults(encoded)]


def value_issues(value: Json, schema: Json, *, at: str) -> list[Issue]:
    """Where `value` falls short of `schema`. A value that could not be checked falls short."""
    from approvals.rules.schemas import validation

    return [_issue(at, path, message) for path, message in validation.faults(value, schema)]


def resolve(schema_node: Json, root: Json) -> dict[str, Any]:
    """`schema_node` with what its references lead to merged in; its own keywords win.

    A reference that leads nowhere, or in a circle, adds nothing.
    """
    if not isinstance(schema_node, dict):
        return {}
    if "$ref" not in schema_node and "allOf" not in schema_node:
        return schema_node

    from approvals.rules.schemas import references

    return references.flatten(schema_node, root)


def _issue(at: str, path: paths.Path, message: str) -> Issue:
    return Issue(".".join(([at] if at else []) + ([paths.join(path)] if path else [])), message)
