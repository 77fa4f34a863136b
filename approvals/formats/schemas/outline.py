"""What a schema says about the shape of a value, for showing it and for building its form."""

from typing import Any

from approvals.formats import paths, schemas
from approvals.formats.exact_json import Json

Schema = dict[str, Any]


def resolve(node: Json, root: Json) -> Schema:
    """`node` with its references followed, and each way of saying "or null" turned into a `type`."""
    schema = schemas.resolve(node, root)
    forms = schema.get("anyOf") or schema.get("oneOf")
    forms = forms if isinstance(forms, list) else []
    others = [form for form in forms if not (isinstance(form, dict) and form.get("type") == "null")]
    allows_null = len(others) < len(forms) or schema.get("nullable") is True
    if len(others) < len(forms):
        outer = {name: value for name, value in schema.items() if name not in ("anyOf", "oneOf")}
        schema = (schemas.resolve(others[0], root) if len(others) == 1 else {"anyOf": others}) | outer
    return schema | {"type": [*types(schema), "null"]} if allows_null else schema


def types(schema: Schema) -> set[str]:
    """The names that `exact_json.type_name` gives to what `schema` takes. Empty if it does not say."""
    declared = schema.get("type") or ("object" if "properties" in schema else [])
    named = declared if isinstance(declared, list) else [declared]
    return {"number" if name == "integer" else name for name in named if isinstance(name, str)}


def properties(schema: Schema) -> dict[str, Json]:
    declared = schema.get("properties")
    return declared if isinstance(declared, dict) else {}


def requires(schema: Schema, key: str) -> bool:
    required = schema.get("required")
    return isinstance(required, list) and key in required


def member(schema: Schema, key: str | int) -> Json:
    """The schema of an object's key or of a list's item."""
    if isinstance(key, str):
        return properties(schema).get(key, schema.get("additionalProperties"))
    prefix, rest = schema.get("prefixItems"), schema.get("items")
    if isinstance(rest, list):  # how older drafts write the same
        prefix, rest = rest, schema.get("additionalItems")
    return prefix[key] if isinstance(prefix, list) and key < len(prefix) else rest


def defaults(schema: Schema, root: Json, held: dict[str, Json]) -> dict[str, Json]:
    """The default of each key that `held` leaves out."""
    absent = ((key, node) for key, node in properties(schema).items() if key not in held)
    found = ((key, resolve(node, root).get("default", paths.MISSING)) for key, node in absent)
    return {key: default for key, default in found if default is not paths.MISSING}
