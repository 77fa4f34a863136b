"""The form in which a reviewer edits an action or answers it. What is not touched is not changed."""

from approvals.review.editing.editor import Draft, Editor
from approvals.review.editing.mismatches import mismatch

__all__ = ["Draft", "Editor", "mismatch"]
