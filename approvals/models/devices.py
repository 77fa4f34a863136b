from django.conf import settings
from django.db import models

from approvals.models.ciphertexts import CiphertextField


class Device(models.Model):
    """A browser or a phone to which a person's notifications are pushed. Only `config.devices` adds one."""

    NAME_CHARACTERS = 60

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=NAME_CHARACTERS)
    encrypted_subscription = CiphertextField()
    # Of the endpoint, which cannot be guessed. It is not keyed, so it outlives a change of the secret key.
    digest = models.CharField(max_length=64, unique=True)
    server_key = models.CharField(max_length=100)  # the public key that its push service expects of us
    created_at = models.DateTimeField()

    last_sent_at = models.DateTimeField(null=True)
    last_error = models.CharField(max_length=200, default="")

    class Meta:
        ordering = ["id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.name} ({self.user})"
