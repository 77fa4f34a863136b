from django.db import models


class Seal(models.Model):
    """A signed digest of a batch of events, linked to the seal before it."""

    number = models.PositiveBigIntegerField(primary_key=True)
    at = models.DateTimeField()
    event_count = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    signature = models.CharField(max_length=64)

    class Meta:
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Seal {self.number}"


class SealedEvent(models.Model):
    """Ids commit out of order on PostgreSQL, so what was sealed is marked, not inferred from the last id."""

    event_id = models.BigIntegerField(primary_key=True)
    seal = models.ForeignKey(Seal, models.PROTECT, related_name="marks")

    def __str__(self) -> str:
        return f"Event {self.event_id} in seal {self.seal_id}"
