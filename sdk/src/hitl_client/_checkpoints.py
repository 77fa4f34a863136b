"""How a workflow's state is stored in a run's checkpoint.

This is a stored format: a run may wait for a year, so every format ever written must stay readable.

    format 1:  {"hitl_client_format": 1, "state": STATE}
"""

from hitl_client._json import Json

_MARK = "hitl_client_format"
_FORMAT = 1


def wrap(state: Json) -> Json:
    return {_MARK: _FORMAT, "state": state}


def unwrap(checkpoint: Json) -> Json:
    """The state. A checkpoint that was parked over plain HTTP, with no envelope, is its own state."""
    if not isinstance(checkpoint, dict) or _MARK not in checkpoint:
        return checkpoint
    if checkpoint[_MARK] != _FORMAT:
        raise ValueError(f"its checkpoint has format {checkpoint[_MARK]!r}, which needs a newer hitl_client")
    return checkpoint["state"]
