"""JSON forms of a framework's values."""

import json
from contextlib import suppress
from typing import Any

from hitl_client import _json
from hitl_client._json import Json


def with_plain_floats(value: Json) -> Json:
    """With plain floats, which any serialiser takes."""
    return json.loads(_json.dumps(value))


def displayable(value: Any) -> Json:
    """The JSON form of anything, for people to read."""
    with suppress(ValueError):
        _json.dumps(form := _json.plain(value))
        return form
    if isinstance(value, dict):
        return {str(key): displayable(item) for key, item in value.items()}
    return [displayable(item) for item in value] if isinstance(value, (list, tuple)) else repr(value)
