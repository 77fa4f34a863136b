import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.base
import approvals.models.people


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        primary_key=True,
                        serialize=False,
                        validators=[approvals.models.people.validate_name],
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=500)),
                (
                    "is_active",
                    models.BooleanField(
                        default=True, help_text="An inactive agent's keys are refused.", verbose_name="active"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "secret_seed",
                    models.CharField(default=approvals.models.people.new_seed, editable=False, max_length=32),
                ),
                ("previous_secret_seed", models.CharField(editable=False, max_length=32, null=True)),
                ("secret_rotated_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("chain_length", models.PositiveIntegerField(default=0)),
                ("chain_head", models.CharField(default="", max_length=64)),
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("title", models.TextField()),
                ("callback_url", models.TextField(null=True)),
                ("idempotency_key", models.CharField(max_length=64, null=True)),
                ("fingerprint", models.CharField(max_length=64, null=True)),
                ("claim_key", models.CharField(max_length=64, null=True)),
                ("lease_ends_at", models.DateTimeField(null=True)),
                ("idempotent", models.BooleanField(default=False)),
                ("automatic_retries", models.PositiveSmallIntegerField(default=0)),
                ("late_result_receipt", models.CharField(max_length=64, null=True)),
                ("has_unseen_late_result", models.BooleanField(default=False)),
                ("needs_attention", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("offered_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("parked", "Parked"),
                            ("ready", "Ready"),
                            ("running", "Running"),
                            ("stalled", "Stalled"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("abandoned", "Abandoned"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="parked",
                        max_length=20,
                    ),
                ),
                ("workflow", models.CharField(max_length=100)),
                ("version", models.CharField(max_length=100, null=True)),
                ("resumed_version", models.CharField(max_length=100, null=True)),
                ("park", models.PositiveIntegerField(default=1)),
                ("parked_at", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="approvals.agent"
                    ),
                ),
            ],
            options={
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("subject_id", models.UUIDField()),
                ("receipt", models.CharField(max_length=64, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ConfigurationChain",
            fields=[
                ("chain_length", models.PositiveIntegerField(default=0)),
                ("chain_head", models.CharField(default="", max_length=64)),
                (
                    "id",
                    models.UUIDField(
                        default=uuid.UUID("00000000-0000-0000-0000-000000000000"),
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "id",
                    models.UUIDField(default=approvals.models.base.new_id, primary_key=True, serialize=False),
                ),
                ("salt", models.CharField(max_length=32, null=True)),
                ("body", models.TextField(null=True)),
                ("search_text", models.TextField(null=True)),
                ("context", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("muted", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Seal",
            fields=[
                ("number", models.PositiveBigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("event_count", models.PositiveIntegerField()),
                ("event_ids", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("previous", models.CharField(max_length=64)),
                ("key_id", models.CharField(max_length=16)),
                ("signature", models.CharField(max_length=64)),
            ],
            options={
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="UnsealedEvent",
            fields=[
                ("event_id", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Audience",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("teams", models.ManyToManyField(related_name="audiences", to="auth.group")),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(help_text="What the team calls it, such as #refunds.", max_length=100),
                ),
                ("service", models.CharField(editable=False, max_length=100)),
                ("encrypted_url", models.TextField(editable=False)),
                ("muted", models.JSONField(default=list, editable=False)),
                (
                    "is_active",
                    models.BooleanField(
                        default=True, help_text="An inactive channel is sent nothing.", verbose_name="active"
                    ),
                ),
                ("last_sent_at", models.DateTimeField(editable=False, null=True)),
                ("failing_since", models.DateTimeField(editable=False, null=True)),
                ("last_error", models.TextField(default="", editable=False)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="channels", to="auth.group"
                    ),
                ),
            ],
            options={
                "ordering": ["team__name", "name"],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="approvals.run",
                    ),
                ),
                ("compressed", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="audience",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="approvals.audience"
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="ask",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.content",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="result",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.content",
            ),
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("chain_length", models.PositiveIntegerField(default=0)),
                ("chain_head", models.CharField(default="", max_length=64)),
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("title", models.TextField()),
                ("callback_url", models.TextField(null=True)),
                ("idempotency_key", models.CharField(max_length=64, null=True)),
                ("fingerprint", models.CharField(max_length=64, null=True)),
                ("claim_key", models.CharField(max_length=64, null=True)),
                ("lease_ends_at", models.DateTimeField(null=True)),
                ("idempotent", models.BooleanField(default=False)),
                ("automatic_retries", models.PositiveSmallIntegerField(default=0)),
                ("late_result_receipt", models.CharField(max_length=64, null=True)),
                ("has_unseen_late_result", models.BooleanField(default=False)),
                ("needs_attention", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("offered_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("executing", "Executing"),
                            ("outcome_unknown", "Outcome unknown"),
                            ("executed", "Executed"),
                            ("execute_failed", "Execute failed"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("task_state", models.CharField(default="input-required", max_length=20)),
                ("park", models.PositiveIntegerField(null=True)),
                ("kind", models.CharField(max_length=100)),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "urgent"), (1, "high"), (2, "normal"), (3, "low")]
                    ),
                ),
                ("is_question", models.BooleanField(default=False)),
                ("dispatch", models.BooleanField(default=False)),
                ("conversation", models.CharField(max_length=255, null=True)),
                ("frozen_policy", models.TextField()),
                ("step", models.PositiveSmallIntegerField(default=0)),
                ("step_ends_at", models.DateTimeField()),
                ("worthless_at", models.DateTimeField(null=True)),
                ("escalates_at", models.DateTimeField(null=True)),
                ("remind_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "on_timeout",
                    models.CharField(
                        choices=[
                            ("abandon", "Abandon"),
                            ("reject", "Reject"),
                            ("apply_recommendation", "Apply recommendation"),
                        ],
                        max_length=20,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("votes", models.JSONField(default=list)),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "closed_reason",
                    models.CharField(
                        choices=[
                            ("timeout", "Timeout"),
                            ("cancelled", "Cancelled"),
                            ("revised", "Revised"),
                            ("run_closed", "Run closed"),
                        ],
                        max_length=20,
                        null=True,
                    ),
                ),
                (
                    "verdict",
                    models.CharField(
                        choices=[("approve", "Approve"), ("reject", "Reject")], max_length=10, null=True
                    ),
                ),
                ("changes_requested", models.BooleanField(default=False)),
                ("was_edited", models.BooleanField(default=False)),
                ("decided_by_type", models.CharField(max_length=10, null=True)),
                ("decided_by_name", models.CharField(max_length=150, null=True)),
                ("channel", models.CharField(max_length=10, null=True)),
                ("was_claimed", models.BooleanField(default=False)),
                (
                    "assignee",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "revises",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replacements",
                        to="approvals.action",
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="approvals.agent"
                    ),
                ),
                (
                    "audience",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="approvals.audience"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="actions",
                        to="approvals.run",
                    ),
                ),
                (
                    "ask",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.content",
                    ),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.content",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.content",
                    ),
                ),
                (
                    "result",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.content",
                    ),
                ),
            ],
            options={
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "medium",
                    models.CharField(
                        choices=[("webhook", "Webhook"), ("email", "Email"), ("channel", "Channel")],
                        default="webhook",
                        max_length=10,
                    ),
                ),
                ("event_type", models.CharField(max_length=50, verbose_name="event")),
                ("mentions", models.JSONField(default=list)),
                ("is_cut_short", models.BooleanField(default=False)),
                ("receiver", models.TextField(default="")),
                ("endpoint", models.CharField(default="", max_length=40)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Given up"),
                            ("dropped", "Not needed"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("remark", models.CharField(default="", max_length=200)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("due_at", models.DateTimeField(null=True)),
                ("lease", models.UUIDField(null=True)),
                (
                    "action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="approvals.action",
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="approvals.channel",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="approvals.run",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("succeeded", models.BooleanField(default=False)),
                ("summary", models.CharField(default="", max_length=200)),
                ("detail", models.TextField(default="")),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="approvals.delivery",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("chain", models.UUIDField()),
                ("position", models.PositiveIntegerField()),
                ("type", models.CharField(max_length=50)),
                ("at", models.DateTimeField()),
                ("actor_type", models.CharField(max_length=10)),
                ("actor_name", models.CharField(max_length=150)),
                ("channel", models.CharField(max_length=10)),
                ("data", models.TextField()),
                ("content_digest", models.CharField(max_length=64, null=True)),
                ("hash", models.CharField(max_length=64)),
                (
                    "action",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="approvals.action",
                    ),
                ),
                (
                    "content",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.content",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="approvals.run",
                    ),
                ),
            ],
            options={
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="identity",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("issuer", "subject"), name="identity_once")],
            },
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("prefix", models.CharField(editable=False, max_length=12)),
                ("label", models.CharField(blank=True, max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="approvals.agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("new", "A new action"),
                            ("escalated", "An escalation"),
                            ("reminder", "A reminder before the deadline"),
                            ("defaulted", "A default applied"),
                            ("attention", "Something needs attention"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "action",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.action",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100, unique=True, validators=[approvals.models.people.validate_name]
                    ),
                ),
                ("position", models.PositiveIntegerField(default=0)),
                ("kind", models.CharField(default="*", max_length=100)),
                ("agent", models.CharField(default="*", max_length=100)),
                (
                    "decide",
                    models.CharField(
                        choices=[("review", "Review"), ("approve", "Approve"), ("reject", "Reject")],
                        default="review",
                        max_length=10,
                    ),
                ),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                ("timeout", models.PositiveIntegerField(default=259200)),
                (
                    "on_timeout",
                    models.CharField(
                        choices=[
                            ("abandon", "Abandon"),
                            ("reject", "Reject"),
                            ("apply_recommendation", "Apply recommendation"),
                        ],
                        default="abandon",
                        max_length=20,
                    ),
                ),
                ("published", models.TextField(editable=False, null=True)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="policies", to="auth.group"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "policies",
                "ordering": ["position", "id"],
            },
        ),
        migrations.CreateModel(
            name="EscalationStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("timeout", models.PositiveIntegerField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="escalation_steps",
                        to="auth.group",
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="approvals.policy",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="PolicyCondition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField()),
                (
                    "op",
                    models.CharField(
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
                        ],
                        max_length=10,
                    ),
                ),
                ("value", models.TextField(default="null")),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conditions",
                        to="approvals.policy",
                    ),
                ),
            ],
            options={
                "verbose_name": "condition",
                "ordering": ["id"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["agent", "id"], name="run_by_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["agent", "status", "id"], name="run_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="run_due"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("needs_attention", True)), fields=["id"], name="run_attention"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False), ("erased_at__isnull", True)),
                fields=["closed_at"],
                name="run_erasable",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True)),
                fields=["workflow", "version"],
                name="run_open",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status", "ready")),
                fields=["agent", "workflow", "offered_at"],
                name="run_to_resume",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("agent", "idempotency_key"),
                name="run_idempotency_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "parked",
                            "ready",
                            "running",
                            "stalled",
                            "completed",
                            "failed",
                            "abandoned",
                            "cancelled",
                        ],
                    )
                ),
                name="run_status_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("claim_key__isnull", False), ("lease_ends_at__isnull", False), ("status", "running")
                    ),
                    models.Q(models.Q(("status", "running"), _negated=True), ("lease_ends_at__isnull", True)),
                    _connector="OR",
                ),
                name="run_leased_while_claimed",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["agent", "id"], name="action_by_agent"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["agent", "status", "id"], name="action_by_status"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="action_due"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("needs_attention", True)), fields=["id"], name="action_attention"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False), ("erased_at__isnull", True)),
                fields=["closed_at"],
                name="action_erasable",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["priority", "expires_at", "id", "status"],
                name="action_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["audience", "priority", "expires_at", "id", "created_at"],
                name="action_waiting_for",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("settled_at__isnull", False)),
                fields=["settled_at"],
                name="action_settled",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["agent", "kind", "id"], name="action_by_kind"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("run__isnull", False)), fields=["run", "park"], name="action_of_run"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("assignee__isnull", False), ("status", "pending")),
                fields=["assignee", "status", "audience"],
                name="action_assigned",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("dispatch", True), ("run__isnull", True), ("status", "approved")),
                fields=["agent", "offered_at"],
                name="action_to_dispatch",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("agent", "idempotency_key"),
                name="action_idempotency_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "pending",
                            "approved",
                            "rejected",
                            "expired",
                            "executing",
                            "outcome_unknown",
                            "executed",
                            "execute_failed",
                        ],
                    )
                ),
                name="action_status_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("claim_key__isnull", False),
                        ("lease_ends_at__isnull", False),
                        ("status", "executing"),
                    ),
                    models.Q(
                        models.Q(("status", "executing"), _negated=True), ("lease_ends_at__isnull", True)
                    ),
                    _connector="OR",
                ),
                name="action_leased_while_claimed",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(
                condition=models.Q(("revises__isnull", False)),
                fields=("revises",),
                name="action_revised_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "rejected", "expired"]),
                    models.Q(("decision__isnull", False), ("verdict", "approve"), ("verdict__isnull", False)),
                    _connector="OR",
                ),
                name="action_runs_only_if_approved",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="delivery_due"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("user__isnull", False)),
                fields=["user", "created_at"],
                name="delivery_to_user",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("channel__isnull", False)),
                fields=["channel", "created_at"],
                name="delivery_to_channel",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("due_at__isnull", False), ("state", "waiting")),
                    models.Q(models.Q(("state", "waiting"), _negated=True), ("due_at__isnull", True)),
                    _connector="OR",
                ),
                name="delivery_due_while_waiting",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("chain", "position"), name="event_position"),
        ),
        migrations.AddConstraint(
            model_name="key",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("agent__isnull", True), ("user__isnull", False)),
                    models.Q(("agent__isnull", False), ("user__isnull", True)),
                    _connector="OR",
                ),
                name="key_has_one_owner",
                violation_error_message="A key belongs to either an agent or a person.",
            ),
        ),
    ]
