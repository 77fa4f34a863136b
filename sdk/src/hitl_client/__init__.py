"""The Python client for hitl, a self-hosted approval gate for AI agents."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__all__ = [
    "Action",
    "AlreadyUsed",
    "Ask",
    "Attachment",
    "BadResponse",
    "CannotLoad",
    "Choice",
    "ClaimLost",
    "Client",
    "ConfigurationError",
    "Conflict",
    "ConversationParked",
    "Decision",
    "Event",
    "Expired",
    "FileChanged",
    "Gated",
    "HitlError",
    "InvalidSignature",
    "InvalidValue",
    "NotApproved",
    "NotFound",
    "Park",
    "Refused",
    "Rejected",
    "ResumedRun",
    "Run",
    "Standing",
    "StillPending",
    "Unauthorized",
    "Unavailable",
    "Unreported",
    "UnsafeShape",
    "Workflow",
    "aget_receipt",
    "approved_attachments",
    "awork",
    "gate",
    "get_receipt",
    "work",
    "workflow",
]

if TYPE_CHECKING:
    from hitl_client._client import Client
    from hitl_client._current import aget_receipt, approved_attachments, get_receipt
    from hitl_client._errors import (
        AlreadyUsed,
        BadResponse,
        CannotLoad,
        ClaimLost,
        ConfigurationError,
        Conflict,
        ConversationParked,
        Expired,
        FileChanged,
        HitlError,
        InvalidSignature,
        InvalidValue,
        NotApproved,
        NotFound,
        Refused,
        Rejected,
        StillPending,
        Unauthorized,
        Unavailable,
        Unreported,
        UnsafeShape,
    )
    from hitl_client._gate import Gated, gate
    from hitl_client._records import Action, Ask, Attachment, Choice, Decision, Event, Run, Standing
    from hitl_client._resumed import Park, ResumedRun
    from hitl_client._worker import awork, work
    from hitl_client._workflow import Workflow, workflow
else:
    # Loaded on first use, lightest first, so that the command line starts quickly.
    _MODULES = ("_errors", "_records", "_current", "_client", "_resumed", "_workflow", "_worker", "_gate")

    def __getattr__(name):
        if name in __all__:
            for module in _MODULES:
                if value := getattr(_import_module(f"{__name__}.{module}"), name, None):
                    globals()[name] = value
                    return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
