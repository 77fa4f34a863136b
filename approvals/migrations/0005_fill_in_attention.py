"""Works out the new columns for what is already stored. It records no event, and raises no alarm."""

from importlib import import_module
from typing import Any

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import F, Q
from django.db.models.functions import Coalesce

from approvals.rules import exact_json, summaries
from approvals.rules.edits import Proposal

_guards = import_module("approvals.migrations.0002_guard_the_record")


def fill(apps: Any, editor: BaseDatabaseSchemaEditor) -> None:
    actions, contents = (apps.get_model("approvals", name).objects for name in ("Action", "Content"))
    _describe_pending(actions)
    _mark_never_ran(actions)
    _make_edits_findable(actions, contents, editor)
    if editor.connection.vendor == "postgresql":  # or a restore's later migrations could alter no table
        editor.connection.check_constraints()


def _describe_pending(actions: Any) -> None:
    for action_id in list(actions.filter(status="pending").values_list("id", flat=True)):
        row = actions.filter(id=action_id)
        policy, ask, proposal = row.values_list("frozen_policy", "ask__body", "proposal__body").get()
        current = Proposal.of(exact_json.loads(ask), proposal and exact_json.loads(proposal))
        needed = exact_json.loads(policy)["approvals"]
        row.update(summary=summaries.summary(current.payload), approvals_needed=needed)


def _mark_never_ran(actions: Any) -> None:
    unused = Q(status="approved") | Q(closed_reason="run_closed", verdict="approve")
    left = actions.filter(unused, is_question=False, automatic_retries=0, late_result_receipt=None)
    left.filter(run__park__gt=F("park")).update(never_ran="run_parked")
    for status in ("completed", "failed", "cancelled", "abandoned"):
        left.filter(run__park=F("park"), run__status=status).update(never_ran=f"run_{status}")
    reported = actions.filter(status="execute_failed", result__body__startswith='{"detail":"NotRun: ')
    reported.filter(automatic_retries=0).update(never_ran="reported")


def _make_edits_findable(actions: Any, contents: Any, editor: BaseDatabaseSchemaEditor) -> None:
    """No digest covers `search_text`, but the record's triggers guard it too."""
    edited = actions.filter(Q(was_edited=True) | Q(proposal__isnull=False), erased_at=None)
    if not (rows := list(edited.values_list("ask", Coalesce("decision", "proposal")))):
        return
    _guards.drop_triggers(None, editor)
    for ask_id, edit_id in rows:
        ask, edit = (exact_json.loads(contents.get(id=one).body) for one in (ask_id, edit_id))
        words = f"{summaries.search_text(ask, Proposal.of(ask, edit))}\n{edit['comment'] or ''}"
        contents.filter(id=edit_id).update(search_text=exact_json.storable(words).casefold())
    _guards.create_triggers(None, editor)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_attention")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
