from django.db import models

from approvals.models.base import new_id


class Heartbeat(models.Model):
    """The one row that says when any worker last swept."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"A worker swept at {self.at}"


class Wakeup(models.Model):
    """Hints that are committed, and not yet sent to the other processes. PostgreSQL only."""

    id = models.UUIDField(primary_key=True, default=new_id)
    payload = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Wake-up {self.id}"
