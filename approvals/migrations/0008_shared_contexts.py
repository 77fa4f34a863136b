"""Lets a content leave its context to another. SQLite alters the table in place, so its triggers stay."""

from functools import partial

import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

REFUSAL = "The audit record cannot be changed."
ERASED_BEFORE = ["salt", "body", "search_text", "context"]
ERASED = [*ERASED_BEFORE, "context_holder_id", "context_key"]


def allow_only_emptying(columns: list[str], apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    erases = " AND ".join(["NEW.id = OLD.id", *(f"NEW.{column} IS NULL" for column in columns)])
    create = "CREATE TRIGGER hitl_content_no_update BEFORE UPDATE ON approvals_content"
    if editor.connection.vendor == "sqlite":
        editor.execute("DROP TRIGGER IF EXISTS hitl_content_no_update")
        refuse = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        editor.execute(f"{create} WHEN NOT ({erases} AND NEW.rowid = OLD.rowid) {refuse}")
    else:
        editor.execute("DROP TRIGGER IF EXISTS hitl_content_no_update ON approvals_content")
        editor.execute(f"{create} FOR EACH ROW WHEN (NOT ({erases})) EXECUTE FUNCTION hitl_refuse()")


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0007_wakeups"),
    ]

    operations = [
        migrations.AddField(
            model_name="content",
            name="context_holder",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="approvals.content",
            ),
        ),
        migrations.AddField(
            model_name="content",
            name="context_key",
            field=models.CharField(max_length=64, null=True),
        ),
        migrations.AddIndex(
            model_name="content",
            index=models.Index(
                condition=models.Q(("context_key__isnull", False)),
                fields=["context_key"],
                name="content_context_key",
            ),
        ),
        migrations.RunPython(
            partial(allow_only_emptying, ERASED), partial(allow_only_emptying, ERASED_BEFORE)
        ),
    ]
