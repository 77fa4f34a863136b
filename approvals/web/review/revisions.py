"""What an agent changed between an action and the revision that replaces it."""

from approvals.audit import reviews
from approvals.audit.export import without_secrets
from approvals.domain.edits import Proposal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Action

_IGNORED = {"idempotency_key", "revises"}  # these always differ
_LABELS = {
    "attachments": "Files",
    "target_url": "Target",
    "undo": "How to undo it",
    "editable": "What may be edited",
    "payload_schema": "Rules for the payload",
    "answer_schema": "Form of the answer",
    "expires_in": "Seconds that the agent will wait",
    "idempotent": "Harmless to repeat",
    "dispatch": "Handed to any of the agent's workers",
}


def changes(earlier: Action, later: Action) -> list[tuple[str, str, str]]:
    """The label and both texts of each part that differs, but for the context."""
    before, after = _other_fields(earlier), _other_fields(later)
    others = [
        (_LABELS.get(name) or name.replace("_", " ").capitalize(), _text(old), _text(new))
        for name in before | after
        if not exact_json.same(old := before.get(name), new := after.get(name))
    ]
    return reviews.differences(Proposal.of(earlier.asked), Proposal.of(later.asked)) + others


def file_in_words(file: dict[str, Json]) -> str:
    return f"{file['name']} ({file['size']:,} bytes, SHA-256 {file['sha256']})"


def _other_fields(action: Action) -> dict[str, Json]:
    ask = without_secrets(action.ask.fields)
    preview = ask.pop("preview")
    ask |= {"preview_format": preview["format"], "preview_language": preview.get("language")}
    ask["attachments"] = "\n".join(map(file_in_words, action.attachments)) or None
    return {name: value for name, value in ask.items() if name not in {"payload", *_IGNORED}}


def _text(value: Json) -> str:
    return "" if value is None else f"{value if isinstance(value, str) else exact_json.pretty(value)}\n"
