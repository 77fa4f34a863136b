"""What a browser gives so that it can be sent Web Push. All of it is secret."""

import hashlib
import re
from base64 import urlsafe_b64decode
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from approvals.domain.fields import Input, Text, Url, mistake

# A login would replace our `Authorization` header, and py-vapid signs for no IPv6 address.
_HOST_AND_PORT = re.compile(r"[\w.-]+(:\d+)?", re.ASCII)
_UNCOMPRESSED_POINT = re.compile(r"B[\w-]{86}=?", re.ASCII)
_SIXTEEN_BYTES = re.compile(r"[\w-]{22}(==)?", re.ASCII)


def _endpoint(url: str) -> str:
    if not _HOST_AND_PORT.fullmatch(urlsplit(url).netloc):
        raise mistake("must name a plain host, with no login")
    return url


def _public_key(text: str) -> str:
    from cryptography.hazmat.primitives.asymmetric import ec  # slow to import

    if _UNCOMPRESSED_POINT.fullmatch(text):
        with suppress(ValueError):
            ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), urlsafe_b64decode(f"{text}="))
            return text
    raise mistake("must be an uncompressed P-256 public key, in URL-safe Base64")


def _auth_secret(text: str) -> str:
    if not _SIXTEEN_BYTES.fullmatch(text):
        raise mistake("must be 16 bytes, in URL-safe Base64")
    return text


class Subscription(Input):
    endpoint: Annotated[Url, AfterValidator(_endpoint)]
    p256dh: Annotated[Text, AfterValidator(_public_key)]
    auth: Annotated[Text, AfterValidator(_auth_secret)]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.endpoint.encode()).hexdigest()
