from django.db import models


class Claim(models.Model):
    """A grant that was made. It stays for ever, so that its id can never win another."""

    key = models.CharField(primary_key=True, max_length=64)  # a digest: only the holder knows the id
    subject_id = models.UUIDField()
    receipt = models.CharField(max_length=64, null=True)  # of the report that ended it, to recognise a repeat

    def __str__(self) -> str:
        return f"Claim on {self.subject_id}"
