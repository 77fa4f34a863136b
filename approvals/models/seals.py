from django.db import models


class Seal(models.Model):
    """A signed digest of a batch of events, linked to the seal before it."""

    number = models.PositiveBigIntegerField(primary_key=True)  # from 1
    at = models.DateTimeField()
    event_count = models.PositiveIntegerField()
    event_ids = models.TextField()  # JSON: [[first, last], …]
    digest = models.CharField(max_length=64)
    previous = models.CharField(max_length=64)  # the signature of the seal before; empty for the first
    key_id = models.CharField(max_length=16)
    signature = models.CharField(max_length=64)

    class Meta:
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Seal {self.number}"


class UnsealedEvent(models.Model):
    """An event that waits for its seal.

    Ids commit out of order on PostgreSQL, so what is new cannot be inferred from the last id sealed.
    A trigger adds this row in the event's own transaction, and sealing deletes it.
    """

    event_id = models.BigIntegerField(primary_key=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Event {self.event_id}, not yet sealed"
