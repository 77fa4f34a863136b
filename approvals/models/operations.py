from django.db import models


class Heartbeat(models.Model):
    """The one row that says when any worker last swept."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"A worker swept at {self.at}"
