"""Signs receipts, and publishes the key that checks them. `lifecycle.receipts` says what they hold."""

import hashlib
from collections.abc import Mapping

from approvals import keyring
from approvals.formats import exact_json
from approvals.formats.exact_json import Json

_ALGORITHM = "EdDSA"


def sign(claims: Mapping[str, Json]) -> str:
    import jwt  # slow to import, and most processes never need it

    return jwt.encode(dict(claims), keyring.receipt_key(), _ALGORITHM, headers={"kid": _public_key()["kid"]})


def key_set() -> dict[str, Json]:
    """Only the present key, so that whoever has an earlier secret key can sign nothing."""
    return {"keys": [_public_key()]}


def _public_key() -> dict[str, Json]:
    from jwt.algorithms import OKPAlgorithm
    from jwt.utils import base64url_encode

    key = OKPAlgorithm.to_jwk(keyring.receipt_key().public_key(), as_dict=True)
    thumbprint = hashlib.sha256(
        exact_json.encode({name: key[name] for name in ("crv", "kty", "x")})
    )  # RFC 7638
    return {**key, "kid": base64url_encode(thumbprint.digest()).decode(), "alg": _ALGORITHM, "use": "sig"}
