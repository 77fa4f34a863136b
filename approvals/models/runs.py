import zlib
from collections.abc import Iterator

from django.db import models
from django.db.models import Q

from approvals import limits
from approvals.domain.asks import FirstPark
from approvals.domain.states import RunStatus
from approvals.models.actions import Action
from approvals.models.base import Subject, choices, subject_constraints, subject_indexes

_PART_BYTES = 64 * 1024


class Run(Subject):
    """An agent's execution. Its row's lock also guards its actions; `ask` is its latest park."""

    noun = "run"

    status = models.CharField(max_length=20, choices=choices(RunStatus), default=RunStatus.PARKED.value)
    workflow = models.CharField(max_length=limits.NAME_CHARACTERS)
    version = models.CharField(max_length=limits.NAME_CHARACTERS, null=True)
    resumed_version = models.CharField(max_length=limits.NAME_CHARACTERS, null=True)  # the last resumer's
    park = models.PositiveIntegerField(default=1)
    parked_at = models.DateTimeField()
    conversation = models.CharField(max_length=limits.KEY_CHARACTERS, null=True)  # the chat that waits on it
    ending_due_at = models.DateTimeField(null=True)  # when its agent is next told that it ended

    class Meta:
        default_permissions = ("view",)
        indexes = [
            *subject_indexes("run"),
            models.Index(
                name="run_open", fields=["workflow", "version"], condition=Q(closed_at__isnull=True)
            ),
            models.Index(
                name="run_to_resume", fields=["agent", "workflow", "offered_at"], condition=Q(status="ready")
            ),
            models.Index(name="run_failed", fields=["closed_at"], condition=Q(status="failed")),
            models.Index(
                name="run_of_conversation",
                fields=["agent", "conversation", "id"],
                condition=Q(conversation__isnull=False),
            ),
            models.Index(
                name="run_ending_due",
                fields=["agent", "workflow", "ending_due_at"],
                condition=Q(ending_due_at__isnull=False),
            ),
        ]
        constraints = subject_constraints("run", RunStatus, leased="running")

    @property
    def asked(self) -> FirstPark:
        """The first park with the later ones laid over it, without actions, checkpoint or context."""
        return self.ask.as_park

    def can_still_claim(self, action: Action) -> bool:
        """Not once the action's park has ended."""
        return self.park == action.park and not self.closed_at


class Checkpoint(models.Model):
    """A run's latest state, kept apart so that only the calls that return it load it."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True)
    compressed = models.BinaryField()  # zlib, of UTF-8 JSON

    def __str__(self) -> str:
        return f"Checkpoint of run {self.run_id}"

    def json_parts(self) -> Iterator[bytes]:
        """In parts, so that a large one is held once on its way into a response."""
        unzipper = zlib.decompressobj()
        for start in range(0, len(self.compressed), _PART_BYTES):
            yield unzipper.decompress(self.compressed[start : start + _PART_BYTES])
