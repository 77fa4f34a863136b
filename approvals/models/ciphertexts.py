"""Secrets that must be read back, and so are stored encrypted under the secret key; and which key that is."""

from typing import TYPE_CHECKING, Any

from django.db import models, transaction

from approvals import keyring
from approvals.errors import WrongKey
from approvals.models.events import ConfigurationChain

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
else:
    _TextField = models.TextField


class CiphertextField(_TextField):
    """Holds what `keyring.encrypt` returns. Its type is how a change of the secret key finds it."""

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        """Refuses a process whose key was replaced, since nobody could read what it stored."""
        if ciphertext := super().pre_save(model_instance, add):
            with transaction.atomic():
                ConfigurationChain.lock()  # a change of key holds it
                DatabaseKey.require_own()
        return ciphertext


class DatabaseKey(models.Model):
    """The one row that says which secret key this database has. `config.secret_key` writes it."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    key_id = models.CharField(max_length=16)
    encrypted_seal_keys = CiphertextField(default="")  # of its earlier keys, by their ids

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Secret key {self.key_id}"

    @classmethod
    def current(cls) -> str | None:
        return cls.objects.values_list("key_id", flat=True).first()

    @classmethod
    def require_own(cls) -> None:
        if cls.current() not in {None, keyring.key_id()}:
            raise WrongKey("The server's secret key has just been changed. Try again shortly.")


class StoredSecret(models.Model):
    """A secret of the server's own that must stay the same when the secret key changes."""

    name = models.CharField(primary_key=True, max_length=200)
    encrypted = CiphertextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
