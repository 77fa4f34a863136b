"""Every use that the app makes of the secret key. Each purpose has a salt, and so a key, of its own.

The salts and formats are fixed: stored data, agents' webhook secrets and links already sent depend on them.
Django also uses the key itself, for sessions and signed cookies.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from hmac import HMAC
from typing import TYPE_CHECKING

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.signing import BadSignature, Signer, TimestampSigner
from django.utils.crypto import salted_hmac

if TYPE_CHECKING:
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_other_key: ContextVar[str | None] = ContextVar("other_key", default=None)


@contextmanager
def using(secret: str | None) -> Iterator[None]:
    """For a change of key: puts another in place of this process's own, which is None. Links ignore it."""
    token = _other_key.set(secret)
    try:
        yield
    finally:
        _other_key.reset(token)


def key_id() -> str:
    """Tells one secret key from another."""
    return _hmac("hitl.key-id", "").hexdigest()[:16]


def id_of(secret: str) -> str:
    with using(secret):
        return key_id()


def seal_key() -> str:
    """It signs seals and nothing else, so it can be kept when its secret key is replaced."""
    return hashlib.sha256(f"hitl.seal{_secret()}".encode()).hexdigest()


def seal_signature(signed: bytes, key: str | None = None) -> str:
    return HMAC(bytes.fromhex(key or seal_key()), signed, "sha256").hexdigest()


def key_change_signature(signed: bytes) -> str:
    return _hmac("hitl.key-change", signed).hexdigest()


def webhook_secret(seed: str) -> str:
    return "whsec_" + base64.b64encode(_hmac("hitl.webhook", seed).digest()).decode()


def receipt_key() -> "Ed25519PrivateKey":
    """Signs receipts. Its public half is published."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(_hmac("hitl.receipt", "").digest())


def encrypt(text: str) -> str:
    """For a `CiphertextField`."""
    return _cipher().encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str | None:
    """None if it was encrypted under another secret key."""
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(ciphertext).decode()
    except (InvalidToken, ValueError):  # the second for text that is not ASCII
        return None


def encrypt_table(table: Mapping[str, str]) -> str:
    return encrypt(json.dumps(table))


def decrypt_table(ciphertext: str | None) -> dict[str, str]:
    """Empty if there is none, or if it was encrypted under another secret key."""
    text = decrypt(ciphertext) if ciphertext else None
    return json.loads(text) if text else {}


def channel_url_fingerprint(url: str) -> str:
    """For the audit record. It is keyed, so that a guess at the URL cannot be confirmed from it."""
    return _hmac("hitl.channel.fingerprint", url).hexdigest()[:12]


def username_digest(username: str) -> str:
    """Failed sign-ins are counted under this, because what was typed as a name may be a password."""
    return _hmac("hitl.throttling", username).hexdigest()


def starter_api_key(session_key: str) -> str:
    """The API key that the empty queue shows to an admin."""
    return "hitl_" + _hmac("hitl.starter", session_key).hexdigest()


def password_link_signer(salt: str) -> PasswordResetTokenGenerator:
    signer = PasswordResetTokenGenerator()
    signer.key_salt += salt
    return signer


def passkey_ticket_signer() -> Signer:
    return Signer(salt="hitl.passkey")


def first_admin_link_signer(users_ever_created: int) -> TimestampSigner:
    return TimestampSigner(salt=f"hitl.first-admin.{users_ever_created}", sep="~")


def demo_link_signer() -> Signer:
    return Signer(salt="hitl.demo", sep="~")


def has_signed_session(session_data: str) -> bool:
    try:
        Signer(key=_secret(), salt="django.contrib.sessions.SessionStore").unsign(session_data)
    except BadSignature:
        return False
    return True


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # slow to import, and most processes never need it

    return Fernet(base64.urlsafe_b64encode(_hmac("hitl.channel", "url").digest()))


def _hmac(salt: str, value: str | bytes) -> HMAC:
    return salted_hmac(salt, value, secret=_secret(), algorithm="sha256")


def _secret() -> str:
    return _other_key.get() or settings.SECRET_KEY
