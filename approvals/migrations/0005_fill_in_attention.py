"""Works out the new columns for what is already stored. It records no event, and raises no alarm."""

from collections import deque
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import F, Q

from approvals.formats import exact_json

_guards = import_module("approvals.migrations.0002_guard_the_record")

_LATEST_SETTLED = 10_000
_BATCH = 50
_UNREAD = ("ask__context", "ask__search_text")


def fill(apps: Any, editor: BaseDatabaseSchemaEditor) -> None:
    actions, contents = (apps.get_model("approvals", name).objects for name in ("Action", "Content"))
    _mark_never_ran(actions)
    if action_ids := _worth_describing(actions):
        _guards.drop_triggers(None, editor)  # no digest covers `search_text`, but the triggers guard it too
        for start in range(0, len(action_ids), _BATCH):
            _describe(actions.filter(id__in=action_ids[start : start + _BATCH]), contents)
        _guards.create_triggers(None, editor)
    if editor.connection.vendor == "postgresql":  # or a restore's later migrations could alter no table
        editor.connection.check_constraints()


def _worth_describing(actions: Any) -> list[UUID]:
    """Not the whole of a long history, since the server is down meanwhile."""
    kept = actions.filter(erased_at=None).values_list("id", flat=True)
    latest = kept.filter(settled_at__isnull=False).order_by("-settled_at")[:_LATEST_SETTLED]
    return sorted({*latest, *kept.filter(Q(status="pending") | Q(needs_attention=True) | Q(was_edited=True))})


def _describe(actions: Any, contents: Any) -> None:
    """Gives each its summary, and lets a search find that and whatever was edited in."""
    rows = list(actions.select_related("ask", "proposal", "decision").defer(*_UNREAD))
    texts = []
    for action in rows:
        ask, edit = exact_json.loads(action.ask.body), action.decision or action.proposal
        current = ask | (exact_json.loads(edit.body) if edit else {})
        action.summary = _summary(current.get("payload"))
        action.approvals_needed = exact_json.loads(action.frozen_policy)["approvals"]
        words = [ask["title"], ask["preview"]["body"], _summary(ask.get("payload"))]
        texts.append((action.ask, "\n".join(dict.fromkeys(words))))
        if action.was_edited or action.proposal:
            words += [
                current["preview"]["body"],
                *(text for _, text in _plain_values(current.get("payload"))),
            ]
            texts.append((edit, "\n".join([*dict.fromkeys(words), current["comment"] or ""])))
    for content, text in texts:
        content.search_text = exact_json.storable(text).casefold()
    actions.model.objects.bulk_update(rows, ["summary", "approvals_needed"])
    contents.bulk_update([content for content, _ in texts], ["search_text"])


# Copies of `domain.summaries`, which must stay free to change.
def _summary(payload: Any) -> str:
    whole = " · ".join(
        f"{name}: {text}" if name else text for name, text in islice(_plain_values(payload), 4)
    )
    return exact_json.storable(" ↵ ".join(whole[:300].splitlines()) + "…" * (len(whole) > 300))


def _plain_values(payload: Any) -> Iterator[tuple[str, str]]:
    waiting = deque([("", payload)])
    while waiting:
        name, value = waiting.popleft()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif value is not None and value != "":
            yield name, value if isinstance(value, str) else exact_json.dumps(value)


def _mark_never_ran(actions: Any) -> None:
    unused = Q(status="approved") | Q(closed_reason="run_closed", verdict="approve")
    left = actions.filter(unused, is_question=False, automatic_retries=0, late_result_receipt=None)
    left.filter(run__park__gt=F("park")).update(never_ran="run_parked")
    for status in ("completed", "failed", "cancelled", "abandoned"):
        left.filter(run__park=F("park"), run__status=status).update(never_ran=f"run_{status}")
    reported = actions.filter(status="execute_failed", result__body__startswith='{"detail":"NotRun: ')
    reported.filter(automatic_retries=0).update(never_ran="reported")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_attention")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
