"""Which draft a schema is written in, and where its references lead. Nothing is ever retrieved."""

from typing import Any

from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

from approvals.formats.exact_json import Json

Resolver = Any  # referencing exports neither class
Resolved = Any

_LONGEST_CHAIN = 32
_DRAFTS: dict[str, Specification[Any]] = {
    "json-schema.org/draft-04/schema": DRAFT4,
    "json-schema.org/draft-06/schema": DRAFT6,
    "json-schema.org/draft-07/schema": DRAFT7,
    "json-schema.org/draft/2019-09/schema": DRAFT201909,
    "json-schema.org/draft/2020-12/schema": DRAFT202012,
    "json-schema.org/schema": DRAFT202012,
    "spec.openapis.org/oas/3.1/dialect/base": DRAFT202012,
}

# referencing trusts its input, so a pointer through a number or a broken URL raises one of the others.
LEADS_NOWHERE = (Unresolvable, AttributeError, LookupError, TypeError, ValueError)


def declared_draft(schema: Json) -> Specification[Any] | None:
    address = schema.get("$schema") if isinstance(schema, dict) else None
    return _DRAFTS.get(address.partition("://")[2].rstrip("#")) if isinstance(address, str) else None


def draft_of(schema: Json) -> Specification[Any]:
    return declared_draft(schema) or DRAFT202012


def resolver_for(root: Json, draft: Specification[Any]) -> Resolver:
    """Knows `root` alone: not the network, nor even the metaschemas."""
    resource = draft.create_resource(root)
    address = resource.id() or ""
    return Registry().with_resource(address, resource).crawl().resolver(address)


def flatten(node: dict[str, Any], root: Json) -> dict[str, Any]:
    merged = dict(node)
    for _ in range(_LONGEST_CHAIN):
        if "$ref" in merged:
            target = _target(merged.pop("$ref"), root)
        elif isinstance(merged.get("allOf"), list) and len(merged["allOf"]) == 1:
            [target] = merged.pop("allOf")  # how older drafts put a title beside a reference
        else:
            break
        if isinstance(target, dict):
            merged = target | merged
    merged.pop("$ref", None)
    return merged


def _target(reference: Json, root: Json) -> Json:
    try:
        resolver = Registry().resolver_with_root(draft_of(root).create_resource(root))
        return resolver.lookup(reference).contents
    except LEADS_NOWHERE:
        return None
