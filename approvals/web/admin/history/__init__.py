"""The audit record, and the actions and runs in it. Auditors may read all of it."""

from approvals.web.admin.history import events, seal, subjects, waiting

__all__ = ["events", "seal", "subjects", "waiting"]
