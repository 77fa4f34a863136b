from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_search_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="approvals_needed",
            field=models.PositiveSmallIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="action",
            name="has_unseen_never_ran",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="action",
            name="never_ran",
            field=models.CharField(
                choices=[
                    ("run_completed", "Run completed"),
                    ("run_failed", "Run failed"),
                    ("run_parked", "Run parked"),
                    ("run_cancelled", "Run cancelled"),
                    ("run_abandoned", "Run abandoned"),
                    ("reported", "Reported"),
                ],
                max_length=20,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="action",
            name="summary",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="conversation",
            field=models.CharField(max_length=255, null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="ending_due_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("approvals_needed__gt", 1), ("status", "pending")),
                fields=["audience", "approvals_needed"],
                name="action_needs_several",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status", "failed")), fields=["closed_at"], name="run_failed"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("conversation__isnull", False)),
                fields=["agent", "conversation", "id"],
                name="run_of_conversation",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("ending_due_at__isnull", False)),
                fields=["agent", "workflow", "ending_due_at"],
                name="run_ending_due",
            ),
        ),
    ]
