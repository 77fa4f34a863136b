"""The outbox: what must be sent, written in the transaction that made it so.

A delivery holds ids, not text. Each attempt composes its message from the rows as they stand then.
"""

from collections.abc import Collection, Iterable
from typing import ClassVar
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q

from approvals import keyring
from approvals.models.base import Subject, new_id
from approvals.models.ciphertexts import CiphertextField
from approvals.models.slack import SlackMessage


class Notice(models.Model):
    """Something that people should hear of, until it has been turned into deliveries."""

    class Reason(models.TextChoices):
        NEW = "new", "A new action"
        ESCALATED = "escalated", "An escalation"
        REMINDER = "reminder", "A reminder before the deadline"
        DEFAULTED = "defaulted", "A default applied"
        ATTENTION = "attention", "Something needs attention"
        SUSPENDED = "suspended", "A policy was suspended"

    reason = models.CharField(max_length=20, choices=Reason)
    action = models.ForeignKey("Action", models.PROTECT, null=True, db_index=False, related_name="+")
    run = models.ForeignKey("Run", models.PROTECT, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.get_reason_display()


def other_reasons(reasons: Collection[str]) -> list[str]:
    """The wanted ones, given the muted; and the other way round."""
    return [one for one in Notice.Reason.values if one not in reasons]


class Channel(models.Model):
    """A team's chat room, pager or topic, reached through Apprise."""

    team = models.ForeignKey(Group, models.CASCADE, related_name="channels")
    name = models.CharField(max_length=100, help_text="What the team calls it, such as #refunds.")
    service = models.CharField(max_length=100, editable=False)
    encrypted_url = CiphertextField(editable=False)
    url_from = models.TextField(default="", db_default="", editable=False)  # a configuration file's variable
    muted = models.JSONField(default=list, editable=False)  # the reasons that it does not want
    is_active = models.BooleanField("active", default=True, help_text="An inactive channel is sent nothing.")

    last_sent_at = models.DateTimeField(null=True, editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(default="", editable=False)

    class Meta:
        ordering = ["team__name", "name"]

    def __str__(self) -> str:
        return self.title(self.name, self.team.name)

    @staticmethod
    def title(name: str, team: str) -> str:
        """What the audit record knows a channel by."""
        return f"{name} ({team})"

    @property
    def url(self) -> str | None:
        """None if it was stored under another secret key."""
        return keyring.decrypt(self.encrypted_url)

    @url.setter
    def url(self, url: str) -> None:
        self.encrypted_url = keyring.encrypt(url)


class Preference(models.Model):
    """Someone without one is sent every kind of notification."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    muted = models.JSONField(default=list)  # the reasons that they do not want

    def __str__(self) -> str:
        return f"Preferences of {self.user}"


class DeliveryManager(models.Manager["Delivery"]):
    def erase_about(self, subject_ids: Iterable[UUID]) -> None:
        """Forgets where these actions and runs were sent and what was replied, and sends them no more.

        Call it in the transaction that erases them. A digest leaves out whatever is erased by itself.
        """
        ids = list(subject_ids)
        about = Q(action__in=ids) | Q(run__in=ids)
        # One to Slack may be under way, and its message could not be cleared if it went unrecorded.
        deliveries = self.filter(about).exclude(medium=Delivery.Medium.SLACK)
        deliveries.filter(state=Delivery.State.WAITING).update(state=Delivery.State.DROPPED, due_at=None)
        deliveries.update(receiver="", endpoint="", lease=None, remark="Its content was erased.")
        Attempt.objects.filter(delivery__in=deliveries).update(address="", detail="")
        Notice.objects.filter(about).delete()
        # Watched again, so that the worker finds them out of date and clears them.
        SlackMessage.objects.filter(action__in=ids, ts__isnull=False).update(state=SlackMessage.State.SHOWN)


class Delivery(models.Model):
    """One message for one receiver. Its id is the `webhook-id` of every attempt."""

    # Event types that are about no action or run.
    PASSWORD_RESET = "password_reset"
    PASSKEYS_CHANGED = "passkeys_changed"  # its `mentions` are audit events: [[id, type]]
    TEST = "test"

    class Medium(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email"
        CHANNEL = "channel"
        SLACK = "slack"
        PUSH = "push"

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed", "Given up"
        DROPPED = "dropped", "Not needed"

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    medium = models.CharField(max_length=10, choices=Medium, default=Medium.WEBHOOK.value)
    event_type = models.CharField("event", max_length=50)
    action = models.ForeignKey("Action", models.PROTECT, null=True, related_name="deliveries")
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="deliveries")

    # A notification goes to one of these, about one subject or many: [[id, reason]], oldest first.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, db_index=False, related_name="+"
    )
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, db_index=False, related_name="deliveries")
    # Unconstrained, so that removing a device, as signing out does, need not wait for the outbox.
    device = models.ForeignKey(
        "Device", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    mentions = models.JSONField(default=list)
    is_cut_short = models.BooleanField(default=False)  # there was more than a digest holds

    # What concurrency is limited by. They are filled in when the engine first sees the delivery.
    receiver = models.TextField(default="")
    endpoint = models.CharField(max_length=40, default="")

    state = models.CharField(max_length=10, choices=State, default=State.WAITING.value)
    remark = models.CharField(max_length=200, default="")
    tries = models.PositiveSmallIntegerField(default=0)  # its place in the schedule of retries
    created_at = models.DateTimeField("created")
    due_at = models.DateTimeField(null=True)  # the next attempt; during one, the end of its lease
    lease = models.UUIDField(null=True)

    objects: ClassVar[DeliveryManager] = DeliveryManager()

    class Meta:
        verbose_name_plural = "deliveries"
        default_permissions = ("view",)
        indexes = [
            models.Index(name="delivery_due", fields=["due_at"], condition=Q(due_at__isnull=False)),
            models.Index(name="delivery_given_up", fields=["created_at"], condition=Q(state="failed")),
            models.Index(
                name="delivery_to_user", fields=["user", "created_at"], condition=Q(user__isnull=False)
            ),
            models.Index(
                name="delivery_to_device", fields=["device", "created_at"], condition=Q(device__isnull=False)
            ),
            models.Index(
                name="delivery_to_channel",
                fields=["channel", "created_at"],
                condition=Q(channel__isnull=False),
            ),
        ]
        constraints = [
            models.CheckConstraint(
                name="delivery_due_while_waiting",
                condition=Q(state="waiting", due_at__isnull=False)
                | (~Q(state="waiting") & Q(due_at__isnull=True)),
            )
        ]

    def __str__(self) -> str:
        return self.event_type

    @property
    def subject(self) -> Subject | None:
        return self.action or self.run


class Attempt(models.Model):
    """Written before anything is sent, so one that a crash cut off is there too, with no end."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    succeeded = models.BooleanField(default=False)
    address = models.TextField(db_default="")  # the person's email, or the channel's name, at the time
    summary = models.CharField(max_length=200, default="")  # in our words: "HTTP 500"
    detail = models.TextField(default="")  # may quote the receiver, so erasure clears it

    class Meta:
        ordering = ["id"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Attempt at {self.delivery}"

    @property
    def seconds(self) -> float | None:
        return (self.ended_at - self.started_at).total_seconds() if self.ended_at else None
