from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import approvals.clock
import approvals.models.base


def leave_unlogged(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """So that sending one waits for no disk. After a crash every listener reconnects, and reads again."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("ALTER TABLE approvals_wakeup SET UNLOGGED")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0006_links_and_addresses")]

    operations = [
        migrations.CreateModel(
            name="Wakeup",
            fields=[
                (
                    "id",
                    models.UUIDField(default=approvals.models.base.new_id, primary_key=True, serialize=False),
                ),
                ("payload", models.TextField()),
            ],
            options={"default_permissions": ()},
        ),
        migrations.RunPython(leave_unlogged, migrations.RunPython.noop),
        # Defaults are Python's alone, and SQLite would rebuild the tables.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name=model,
                    name="created_at",
                    field=models.DateTimeField(default=approvals.clock.now, editable=False),
                )
                for model in ("agent", "key")
            ]
        ),
    ]
