"""A request for changes cannot carry edits, so what the reviewer put in the form goes into its comment."""

from collections.abc import Iterator

from approvals import limits
from approvals.audit import reviews
from approvals.domain import edits
from approvals.domain.asks import PREVIEW_BODY
from approvals.domain.edits import Proposal
from approvals.errors import TooLarge
from approvals.formats import diff, exact_json, paths
from approvals.formats.exact_json import Json
from approvals.web.review.editing.editor import Draft
from approvals.web.review.editing.picking import Card


def with_suggestions(comment: str | None, shown: Proposal, draft: Draft) -> str | None:
    if not (lines := list(_lines(shown, draft))):
        return comment
    whole = "\n".join([*([comment, ""] if comment else []), "Suggested in the form:", *lines])
    if len(whole) > limits.COMMENT_CHARACTERS:
        raise TooLarge(
            f"With your edits, the comment would be over {limits.COMMENT_CHARACTERS:,} characters. "
            "Discard them, and say what should change."
        )
    return whole


def _lines(shown: Proposal, draft: Draft) -> Iterator[str]:
    for text, new in draft.edited.items():
        if (path := paths.split(text)) == PREVIEW_BODY:
            yield diff.unified("preview.body", shown.preview["body"], new).removesuffix("\n")
        else:
            yield f"{text}: {_as_json(paths.lookup(shown.parts, path))} → {_as_json(new)}"
    if draft.is_answered and draft.card:
        yield from _pick_lines(draft.card, draft.answer)
    elif draft.is_answered:
        yield f"answer: {_as_json(draft.answer)}"


def _pick_lines(card: Card, answer: Json) -> Iterator[str]:
    """The agent has its own drafts, so only the edits to one are written out."""
    yield f"choice: {_as_json(card.title)}"
    if card.is_edited or (answer is edits.NULL_ANSWER and card.value is not None):
        yield f"answer: {_as_json(answer)}"
    elif answer is not edits.NULL_ANSWER and answer is not card.value:
        yield diff.unified("answer", *reviews.comparable(card.value, answer)).removesuffix("\n")


def _as_json(value: Json) -> str:
    return "left out" if value is paths.MISSING or value is edits.LEFT_OUT else exact_json.dumps(value)
