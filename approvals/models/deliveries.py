"""The outbox: what must be sent, written in the transaction that made it so."""

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q

from approvals.models.base import new_id


class Notice(models.Model):
    """Something that people should hear of, until it has been turned into deliveries."""

    class Reason(models.TextChoices):
        NEW = "new", "A new action"
        ESCALATED = "escalated", "An escalation"
        REMINDER = "reminder", "A reminder before the deadline"
        DEFAULTED = "defaulted", "A default applied"
        ATTENTION = "attention", "Something needs attention"

    reason = models.CharField(max_length=20, choices=Reason)
    action = models.ForeignKey("Action", models.PROTECT, null=True, db_index=False, related_name="+")
    run = models.ForeignKey("Run", models.PROTECT, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.get_reason_display()


class Channel(models.Model):
    team = models.ForeignKey(Group, models.CASCADE, related_name="channels")

    def __str__(self) -> str:
        return f"Channel of {self.team}"


class Preference(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)

    def __str__(self) -> str:
        return f"Preferences of {self.user}"


class Delivery(models.Model):
    """One message for one receiver. Its id is the `webhook-id` of every attempt."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    event_type = models.CharField(max_length=50)
    action = models.ForeignKey("Action", models.PROTECT, null=True, related_name="deliveries")
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="deliveries")
    created_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(name="delivery_due", fields=["due_at"], condition=Q(due_at__isnull=False))]

    def __str__(self) -> str:
        return self.event_type


class Attempt(models.Model):
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")

    def __str__(self) -> str:
        return f"Attempt at {self.delivery}"
