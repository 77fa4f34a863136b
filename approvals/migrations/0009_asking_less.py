import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import approvals.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_shared_contexts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("number", models.BigIntegerField()),
                ("total_before", models.TextField()),
                ("total_after", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="action",
            name="is_held",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="action",
            name="review_reason",
            field=models.CharField(
                choices=[("limit", "Limit"), ("spot_check", "Spot check"), ("suspended", "Suspended")],
                max_length=20,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="action",
            name="session",
            field=models.CharField(max_length=200, null=True),
        ),
        migrations.AddField(
            model_name="action",
            name="standing_granted_by",
            field=models.CharField(max_length=150, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="most_pending",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Past this many pending actions, the agent must wait to park more. Empty for no limit.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1)],
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="paused_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="paused_by",
            field=models.CharField(editable=False, max_length=150, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="resumed_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="limit_count",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="limit_of",
            field=models.TextField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="limit_per",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="limit_total",
            field=models.TextField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="spot_check",
            field=models.TextField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="spot_check_first",
            field=models.PositiveSmallIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="standing_across_sessions",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="policy",
            name="standing_longest",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="standing_vary",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="notice",
            name="reason",
            field=models.CharField(
                choices=[
                    ("new", "A new action"),
                    ("escalated", "An escalation"),
                    ("reminder", "A reminder before the deadline"),
                    ("defaulted", "A default applied"),
                    ("attention", "Something needs attention"),
                    ("suspended", "A policy was suspended"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="policycondition",
            name="op",
            field=models.CharField(
                choices=[
                    ("eq", "Eq"),
                    ("ne", "Ne"),
                    ("lt", "Lt"),
                    ("lte", "Lte"),
                    ("gt", "Gt"),
                    ("gte", "Gte"),
                    ("in", "In"),
                    ("contains", "Contains"),
                    ("exists", "Exists"),
                    ("matches", "Matches"),
                    ("under", "Under"),
                    ("runs_only", "Runs only"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="PolicyState",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, null=True, unique=True)),
                ("version", models.PositiveIntegerField(default=0)),
                ("suspended_at", models.DateTimeField(null=True)),
                ("trusted_after", models.BigIntegerField(default=0)),
                (
                    "suspended_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.action",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SpotCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("passed", models.BooleanField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.agent",
                    ),
                ),
                (
                    "state",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.policystate",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StandingApproval",
            fields=[
                (
                    "id",
                    models.UUIDField(default=approvals.models.base.new_id, primary_key=True, serialize=False),
                ),
                ("granted_by", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField()),
                ("version", models.PositiveIntegerField()),
                ("likeness", models.CharField(max_length=64)),
                ("when", models.TextField()),
                ("expires_at", models.DateTimeField()),
                ("uses", models.PositiveIntegerField()),
                ("total", models.TextField(null=True)),
                ("of", models.TextField(null=True)),
                ("used", models.PositiveIntegerField(default=0)),
                ("spent", models.TextField(default="0")),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "ending",
                    models.CharField(
                        choices=[
                            ("used_up", "It was used up"),
                            ("revoked", "It was revoked"),
                            ("giver_left", "Its giver can no longer decide"),
                            ("policy_changed", "The policy changed"),
                            ("agent_paused", "The agent was paused"),
                            ("restored", "A backup was restored"),
                            ("erased", "The action that gave it was erased"),
                        ],
                        max_length=20,
                        null=True,
                    ),
                ),
                (
                    "action",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.action",
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.agent",
                    ),
                ),
                (
                    "audience",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.audience",
                    ),
                ),
                (
                    "giver",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "state",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.policystate",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="action",
            name="standing",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="actions",
                to="approvals.standingapproval",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(condition=models.Q(("is_held", True)), fields=["agent"], name="action_held"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("standing__isnull", False)),
                fields=["standing", "id"],
                name="action_of_standing",
            ),
        ),
        migrations.AddField(
            model_name="usage",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.agent",
            ),
        ),
        migrations.AddField(
            model_name="usage",
            name="state",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="usage",
                to="approvals.policystate",
            ),
        ),
        migrations.AddIndex(
            model_name="spotcheck",
            index=models.Index(fields=["state", "agent", "id"], name="spot_check_latest"),
        ),
        migrations.AddIndex(
            model_name="standingapproval",
            index=models.Index(
                condition=models.Q(("ended_at", None)),
                fields=["agent", "likeness", "expires_at"],
                name="standing_to_use",
            ),
        ),
        migrations.AddIndex(
            model_name="standingapproval",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["expires_at"], name="standing_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="standingapproval",
            constraint=models.CheckConstraint(
                condition=models.Q(("used__lte", models.F("uses"))), name="standing_within_uses"
            ),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["state", "agent", "at", "number"], name="usage_by_time"),
        ),
        migrations.AddConstraint(
            model_name="usage",
            constraint=models.UniqueConstraint(fields=("state", "agent", "number"), name="usage_in_turn"),
        ),
    ]
