"""A request for changes cannot carry edits, so what the reviewer put in the form goes into its comment."""

from collections.abc import Iterator

from approvals import limits
from approvals.domain import edits
from approvals.domain.asks import PREVIEW_BODY
from approvals.domain.edits import Proposal
from approvals.errors import TooLarge
from approvals.formats import diff, exact_json, paths
from approvals.formats.exact_json import Json
from approvals.web.review.editing.editor import Draft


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
    if draft.is_answered:
        yield f"answer: {_as_json(draft.answer)}"


def _as_json(value: Json) -> str:
    return "left out" if value is paths.MISSING or value is edits.LEFT_OUT else exact_json.dumps(value)
