"""What agents upload. An action's ask describes its files, so no list or page of actions reads these."""

import hashlib
from collections.abc import Iterator
from typing import Any

from django.db import models

from approvals import limits
from approvals.models.base import new_id


class File(models.Model):
    noun = "file"

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    agent = models.ForeignKey("approvals.Agent", models.PROTECT, db_index=False, related_name="+")
    name = models.CharField(max_length=limits.FILE_NAME_CHARACTERS)
    size = models.PositiveIntegerField()
    sha256 = models.CharField(max_length=64)
    media_type = models.CharField(max_length=100)
    unattached_since = models.DateTimeField(null=True)  # None once an action names it

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(
                name="file_unattached",
                fields=["agent", "unattached_since"],
                condition=models.Q(unattached_since__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"File {self.id}"

    def described(self) -> dict[str, Any]:
        """As the API gives it, and as an ask holds it."""
        facts = {"name": self.name, "size": self.size, "sha256": self.sha256, "media_type": self.media_type}
        return {"id": str(self.id), **facts}

    def stored_bytes(self) -> Iterator[bytes]:
        """A query for each part, since a driver holds several copies of all that one returns."""
        parts = self.parts.order_by("number")
        for part_id in list(parts.values_list("id", flat=True)):
            yield from map(bytes, parts.filter(id=part_id).values_list("data", flat=True))

    def is_intact(self) -> bool:
        digest, size = hashlib.sha256(), 0
        for data in self.stored_bytes():
            digest.update(data)
            size += len(data)
        return (digest.hexdigest(), size) == (self.sha256, self.size)


class FilePart(models.Model):
    """A file is stored in parts, so that no statement, and no line of a backup, holds a whole one."""

    BYTES = 512 * 1024

    file = models.ForeignKey(File, models.CASCADE, db_index=False, related_name="parts")
    number = models.PositiveSmallIntegerField()
    data = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(name="file_part_number", fields=["file", "number"])]

    def __str__(self) -> str:
        return f"Part {self.number} of file {self.file_id}"


class Attachment(models.Model):
    """That an action which is not erased names a file. It keeps the file, and says who may read it."""

    action = models.ForeignKey("approvals.Action", models.PROTECT, db_index=False, related_name="+")
    file = models.ForeignKey(File, models.PROTECT, related_name="attachments")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(name="attachment_once", fields=["action", "file"])]

    def __str__(self) -> str:
        return f"File {self.file_id} of action {self.action_id}"
