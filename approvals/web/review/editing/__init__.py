"""The form in which a reviewer edits an action or answers it. What it shows is what is sent."""

from approvals.web.review.editing.editor import Draft, Editor
from approvals.web.review.editing.picking import Card, cards
from approvals.web.review.editing.suggestions import with_suggestions

__all__ = ["Card", "Draft", "Editor", "cards", "with_suggestions"]
