"""The record as JSON Lines or CSV."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC
from typing import Any, Literal
from urllib.parse import urlsplit

from django.db.models import Max, QuerySet

from approvals.audit import reviews
from approvals.db.batches import pages
from approvals.domain.events import REMARK_FIELDS
from approvals.domain.states import Verdict
from approvals.formats import exact_json
from approvals.formats.exact_json import Json, Verbatim
from approvals.models import Action, Event

Format = Literal["jsonl", "csv"]

COLUMNS = (
    *("id", "at", "type", "action_id", "run_id", "title", "actor_type", "actor", "channel", "comment"),
    *("data", "chain", "position", "content_digest", "hash", "approvers", "edited_by", "diff", "answer"),
    *("granted_by", "review_reason", "session", "requested_by", "owner"),
)

_STORED = (
    *("id", "at", "type", "action_id", "run_id", "action__title", "run__title", "actor_type", "actor_name"),
    *(
        "channel",
        "data",
        "chain",
        "position",
        "content_digest",
        "hash",
        "content__body",
        "action__was_edited",
        "action__review_reason",
        "action__session",
        "action__requested_by",
        "run__requested_by",
        "action__owner",
    ),
)
_LONGEST_CELL = 30_000  # Excel's limit is 32,767
_FORMULA_SIGNS = ("=", "+", "-", "@")


def lines(events: QuerySet[Event], format: Format) -> Iterator[str]:  # noqa: A002
    """One line for each event, oldest first, after a heading if it is CSV. Each can be encoded as UTF-8."""
    if format == "csv":
        yield _csv_line(COLUMNS)
    newest = Event.objects.aggregate(id=Max("id"))["id"] or 0  # or a busy server's export might never end
    for page in pages(events.filter(id__lte=newest).values(*_STORED), bulky=["content__body"]):
        for row in map(_row, page):
            yield _csv_row(row) if format == "csv" else _json_line(row)


def json_rows(events: QuerySet[Event]) -> Iterator[dict[str, Json]]:
    """The rows of JSON Lines, for few enough events to read at once."""
    return map(_row, events.values(*_STORED))


def without_secrets(written: Mapping[str, Json]) -> dict[str, Json]:
    """A callback's address often carries a token, so only its host is shown."""
    shown = dict(written)
    if url := shown.pop("callback_url", None):
        shown["callback_host"] = urlsplit(url).hostname
    return shown


def _row(event: Mapping[str, Any]) -> dict[str, Json]:
    body = event["content__body"]
    written, facts = exact_json.skim(body) if body else {}, exact_json.loads(event["data"])
    return {
        "id": event["id"],
        "at": event["at"].astimezone(UTC).isoformat(timespec="microseconds"),
        "type": event["type"],
        "action_id": event["action_id"] and str(event["action_id"]),
        "run_id": event["run_id"] and str(event["run_id"]),
        "title": event["action__title"] or event["run__title"] or facts.get("name"),
        "actor_type": event["actor_type"],
        "actor": event["actor_name"],
        "channel": event["channel"],
        "comment": next((written[name] for name in REMARK_FIELDS if name in written), None),
        "data": Verbatim(event["data"]),
        "chain": str(event["chain"]),
        "position": event["position"],
        "content_digest": event["content_digest"],
        "hash": event["hash"],
        "approvers": facts.get("approvers") if facts.get("verdict") == Verdict.APPROVE else None,
        "edited_by": _edited_by(event, facts, written),
        "granted_by": facts.get("granted_by"),
        "review_reason": event["action__review_reason"],
        "session": event["action__session"],
        "requested_by": event["action__requested_by" if event["action_id"] else "run__requested_by"],
        "owner": event["action__owner"],
        "content": without_secrets(written) if body else None,
    }


def _edited_by(event: Mapping[str, Any], facts: Json, written: Json) -> list[str] | None:
    """Who made the edits that this event holds: for an approval, all that were approved."""
    is_approval = facts.get("verdict") == Verdict.APPROVE
    if not (event["action__was_edited"] if is_approval else "edited" in written):
        return None
    if not facts["revision"]:
        return [event["actor_name"]]
    action = Action.objects.get(id=event["action_id"])
    if is_approval:
        return reviews.editors(action)
    so_far = (review for key, review in reviews.reviews(action).items() if key <= event["id"])
    return list(dict.fromkeys(review.by for review in so_far if review.edited))


def _csv_row(row: Mapping[str, Json]) -> str:
    """CSV has no `content`, so what a reviewer changed or answered has columns of its own."""
    written = row["content"] or {}
    answer = exact_json.dumps(written["answer"]) if "answer" in written else ""
    cells = {
        **row,
        **{name: ", ".join(row[name] or ()) for name in ("approvers", "edited_by")},
        "diff": _cut(written.get("diff", "")),
        "answer": _cut(answer),
    }
    return _csv_line(cells[name] for name in COLUMNS)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}… (cut here; JSON Lines has all)"


def _json_line(row: Mapping[str, Json]) -> str:
    line = exact_json.dumps(row)
    for separator in "\x85\u2028\u2029":  # some readers end a line at these
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def _csv_line(values: Iterable[Json]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: Json) -> str:
    text = "" if value is None else value.encoded_json if isinstance(value, Verbatim) else str(value)
    # A file of text can hold neither NUL nor half a pair, so they are spelled as in JSON.
    text = text.replace("\0", "\\u0000").encode("utf-8", "backslashreplace").decode()
    first = next((one for one in text if one.isprintable() and not one.isspace()), "")
    is_formula = text.startswith(("\t", "\r")) or unicodedata.normalize("NFKC", first) in _FORMULA_SIGNS
    return f"'{text}" if is_formula else text
