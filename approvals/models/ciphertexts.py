"""Secrets that must be read back, and so are stored encrypted under the secret key."""

from typing import TYPE_CHECKING

from django.db import models

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
else:
    _TextField = models.TextField


class CiphertextField(_TextField):
    """Holds what `keyring.encrypt` returns. Its type is how a change of the secret key finds it."""


class StoredSecret(models.Model):
    """A secret of the server's own that must stay the same when the secret key changes."""

    name = models.CharField(primary_key=True, max_length=200)
    encrypted = CiphertextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
