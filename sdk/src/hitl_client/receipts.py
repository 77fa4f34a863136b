"""For the service behind a tool: check that a person approved what an agent asks of it."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hitl_client._errors import ConfigurationError, HitlError, Unavailable

try:
    import cryptography  # noqa: F401 (PyJWT imports without it, but then lacks EdDSA)
    import jwt
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "hitl_client.receipts needs the receipts extra. "
        "In a clone of hitl, run `pip install './sdk[receipts]'`.",
        name=error.name,
    ) from error

__all__ = ["InvalidReceipt", "Receipt", "Verifier"]

_CLAIMS = [
    "exp",
    "jti",
    "agent",
    "kind",
    "decided_by",
    "approvers",
    "payload",
    "preview_sha256",
    "attachments",
]
_KEYS_LAST_S = 300
_REFETCH_S = 5  # a new key is picked up, but forged receipts cannot flood the server
_ANSWER_S = 10


class InvalidReceipt(HitlError):
    """A receipt is not authentic, has expired, or is not for this. Do nothing."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What was approved. Execute `payload`, whose fractions are `Decimal`, at most once for each `jti`."""

    jti: str
    agent: str
    kind: str
    payload: Any
    by_person: bool
    decided_by: str
    approvers: tuple[str, ...]
    preview_sha256: str
    attachments: tuple[str, ...]


class Verifier:
    """Checks the receipts of the server whose base URL is `issuer`. One serves any number of threads.

    `keys` is that server's parsed `/.well-known/jwks.json`, and then nothing is ever fetched; or an address
    for it, if that is not under `issuer`.
    """

    def __init__(self, issuer: str, *, keys: Mapping[str, Any] | str | None = None) -> None:
        self._issuer = issuer.strip().rstrip("/")
        keys = f"{self._issuer}/.well-known/jwks.json" if keys is None else keys
        try:
            self._keys = (
                jwt.PyJWKClient(keys, lifespan=_KEYS_LAST_S, cooldown_duration=_REFETCH_S, timeout=_ANSWER_S)
                if isinstance(keys, str)
                else jwt.PyJWKSet.from_dict(dict(keys))
            )
        except (jwt.PyJWTError, TypeError, ValueError) as error:
            raise ConfigurationError(
                f"A verifier needs hitl's base URL, and its `keys` must be a URL or parsed JSON: {error}"
            ) from None

    def verify(
        self, receipt: str, *, kind: str, agent: str | None = None, accept_policy: bool = False
    ) -> Receipt:
        """Raises `InvalidReceipt`, or `Unavailable` if the keys cannot be fetched. It remembers no `jti`.

        With `accept_policy`, it also takes an approval by a policy, a standing approval or a timeout.
        """
        claims = self._authentic(receipt)
        decider = claims["decided_by"]
        if claims["kind"] != kind:
            raise InvalidReceipt(f"The receipt is for the kind {claims['kind']!r}, not {kind!r}.")
        if agent is not None and claims["agent"] != agent:
            raise InvalidReceipt(f"The receipt is for the agent {claims['agent']!r}, not {agent!r}.")
        if decider["type"] not in (("reviewer", "policy") if accept_policy else ("reviewer",)):
            raise InvalidReceipt(f"No person approved this: the {decider['type']} {decider['name']!r} did.")
        try:
            payload = json.loads(claims["payload"], parse_float=Decimal)
        except ValueError as error:  # an integer of thousands of digits
            raise InvalidReceipt(f"The receipt's payload cannot be read: {error}") from None
        return Receipt(
            jti=claims["jti"],
            agent=claims["agent"],
            kind=claims["kind"],
            payload=payload,
            by_person=decider["type"] == "reviewer",
            decided_by=decider["name"],
            approvers=tuple(claims["approvers"]),
            preview_sha256=claims["preview_sha256"],
            attachments=tuple(claims["attachments"]),
        )

    async def averify(
        self, receipt: str, *, kind: str, agent: str | None = None, accept_policy: bool = False
    ) -> Receipt:
        """As `verify`, for async code."""
        return await asyncio.to_thread(
            self.verify, receipt, kind=kind, agent=agent, accept_policy=accept_policy
        )

    def _authentic(self, receipt: str) -> dict[str, Any]:
        try:
            return jwt.decode(
                receipt,
                self._key(jwt.get_unverified_header(receipt).get("kid", "")).key,
                algorithms=["EdDSA"],
                issuer=self._issuer,
                # Checking `iat` would refuse a fresh receipt wherever the clock is a second slow.
                options={"require": _CLAIMS, "verify_iat": False},
            )
        except (jwt.PyJWTError, ValueError) as error:
            raise InvalidReceipt(f"The receipt is not valid: {error}.") from None

    def _key(self, kid: str) -> jwt.PyJWK:
        try:
            return (
                self._keys[kid] if isinstance(self._keys, jwt.PyJWKSet) else self._keys.get_signing_key(kid)
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, OSError, ValueError) as error:
            raise Unavailable(f"The keys of {self._issuer} could not be fetched: {error}") from None
        except (jwt.PyJWKClientError, KeyError):
            raise InvalidReceipt(f"The receipt is not signed with a key of {self._issuer}.") from None
