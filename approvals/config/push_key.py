"""The key pair by which push services know this server (VAPID). Every subscription is bound to it."""

from base64 import urlsafe_b64encode
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from approvals import keyring
from approvals.audit.append import lock_configuration, record_configuration
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.models import StoredSecret

if TYPE_CHECKING:
    from py_vapid import Vapid

_NAME = "push"


class PushKey(NamedTuple):
    signer: "Vapid"
    public: str  # as browsers take it


def current() -> PushKey | None:
    """None until the first device is added, and once the secret key that it was stored under is lost."""
    stored = StoredSecret.objects.filter(name=_NAME).first()
    pem = stored and keyring.decrypt(stored.encrypted)
    return _loaded(pem) if pem else None


def ensure(*, actor: Actor) -> PushKey:
    """Not for the worker: one that was given the wrong secret key would end every subscription."""
    from py_vapid import Vapid

    with write_transaction():
        lock_configuration()
        if key := current():
            return key
        new = Vapid()
        new.generate_keys()
        pem = new.private_pem().decode()
        StoredSecret.objects.update_or_create(name=_NAME, defaults={"encrypted": keyring.encrypt(pem)})
        key = _loaded(pem)
        record_configuration(
            ConfigEvent.PUSH_KEY_CREATED, actor=actor, name="push key", after={"public_key": key.public}
        )
    return key


@lru_cache(maxsize=1)
def _loaded(pem: str) -> PushKey:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
    from py_vapid import Vapid

    signer = Vapid.from_pem(pem.encode())
    signer.conf["no-strict"] = True  # or it would refuse to name a server whose host name has no dot
    point = signer.public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return PushKey(signer, urlsafe_b64encode(point).decode().rstrip("="))
