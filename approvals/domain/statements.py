"""What a passkey signs. The audit record is checked against these formats, so they never change."""

import hashlib
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from approvals.domain.edits import Proposal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json


@dataclass(frozen=True)
class Statement:
    """A signature over one statement is no use for any other."""

    purpose: Literal["sign_in", "add", "remove", "approve", "retry"]
    person: str | None = None  # unknown when a sign-in begins
    about: tuple[Json, ...] = ()

    def challenge(self, nonce: str, expires_at: int) -> bytes:
        parts = ["hitl-passkey-1", nonce, expires_at, self.purpose, self.person, *self.about]
        return hashlib.sha256(exact_json.encode(parts)).digest()


def approving(person: str, action_id: UUID, revision: int, digest: str) -> Statement:
    """`revision` is the one that they saw."""
    return Statement("approve", person, (str(action_id), revision, digest))


def retrying(person: str, action_id: UUID, revision: int, digest: str, *, position: int) -> Statement:
    """`position` is that of the action's latest event, since its outcome can be unknown more than once."""
    return Statement("retry", person, (str(action_id), revision, digest, position))


def content_digest(*, salt: str, ask_digest: str, final: Proposal, comment: str | None) -> str:
    """The salt is the ask's own, so once that is erased the digest cannot confirm a guess."""
    approved = [final.preview, final.payload, final.answer, final.choice]
    return exact_json.fingerprint([salt, ask_digest, *approved, comment])
