"""Asking with a tool's schema, which somebody else wrote and the server may refuse."""

from hitl_client._json import Json

_LENIENT = "x-hitl-lenient"

UNCHECKED = "The tool's schema could not be used, so an edit is not checked against it."


def loosened(schema: Json) -> Json:
    """What to send in place of a refused schema.

    First the same, marked so that the server ignores its invalid keywords and tells the reviewer which.
    Then None: the schema is too large to check at all, or the server is 0.1.0.
    """
    return {**schema, _LENIENT: True} if isinstance(schema, dict) and _LENIENT not in schema else None
