from django.conf import settings
from django.db import models

from approvals import clock
from approvals.models.base import new_id

LONGEST_NAME = 60


class Passkey(models.Model):
    """The public half of a person's passkey. Bytes are in base64url."""

    id = models.UUIDField(primary_key=True, default=new_id)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="passkeys")
    name = models.CharField(max_length=LONGEST_NAME)
    host = models.TextField()  # it works under no other
    credential_id = models.TextField(unique=True)
    public_key = models.TextField()
    sign_count = models.PositiveBigIntegerField(default=0)
    spent = models.JSONField(default=dict)  # each nonce that it has signed, until that expires
    created_at = models.DateTimeField(default=clock.now)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name
