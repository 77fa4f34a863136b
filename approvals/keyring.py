"""Every use that the app makes of the secret key. Each purpose has a salt, and so a key, of its own.

The salts and formats are fixed: stored data, agents' webhook secrets and links already sent depend on them.
Django also uses the key itself, for sessions and signed cookies.
"""

import base64
from hmac import HMAC
from typing import TYPE_CHECKING

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.signing import Signer, TimestampSigner
from django.utils.crypto import salted_hmac

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def key_id() -> str:
    """Tells one secret key from another."""
    return _hmac("hitl.key-id", "").hexdigest()[:16]


def seal_signature(signed: bytes) -> str:
    return _hmac("hitl.seal", signed).hexdigest()


def webhook_secret(seed: str) -> str:
    return "whsec_" + base64.b64encode(_hmac("hitl.webhook", seed).digest()).decode()


def encrypt(text: str) -> str:
    """For a `CiphertextField`."""
    return _cipher().encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str | None:
    """None if it was encrypted under another secret key."""
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        return None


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


def first_admin_link_signer(users_ever_created: int) -> TimestampSigner:
    return TimestampSigner(salt=f"hitl.first-admin.{users_ever_created}", sep="~")


def demo_link_signer() -> Signer:
    return Signer(salt="hitl.demo", sep="~")


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # slow to import, and most processes never need it

    return Fernet(base64.urlsafe_b64encode(_hmac("hitl.channel", "url").digest()))


def _hmac(salt: str, value: str | bytes) -> HMAC:
    return salted_hmac(salt, value, algorithm="sha256")
