"""Changes of the secret key in the record, and which key may have signed each seal.

A seal is never signed again, so one that was kept elsewhere stays good. Instead the event of a change holds
a digest of all the seals before it, signed with the new key. The old key can then neither alter a seal nor
add one.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Self

from approvals import keyring
from approvals.audit import seals
from approvals.audit.append import record_configuration
from approvals.db.batches import pages
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import CONFIGURATION_CHAIN, DatabaseKey, Event, Seal

_SIGNED = ("old_key_id", "key_id", "last_seal", "seals_digest", "unchecked_seals")


@dataclass(frozen=True)
class KeyChange:
    event: Event
    stated: Mapping[str, Json]  # empty if the event's content was tampered with

    @classmethod
    def of(cls, event: Event) -> Self:
        try:
            after = event.content.fields["after"] if event.content else {}
            return cls(event, {name: after[name] for name in (*_SIGNED, "signature")})
        except (LookupError, TypeError, ValueError):
            return cls(event, {})

    @property
    def at(self) -> datetime:
        return self.event.at

    @property
    def is_reset(self) -> bool:
        return self.event.type == ConfigEvent.SECRET_RESET

    @property
    def is_genuine(self) -> bool:
        """Whether the key in use made it."""
        return bool(self.stated) and self.stated["signature"] == _signature(self.event.type, self.stated)


def recorded() -> list[KeyChange]:
    """Oldest first."""
    types = [ConfigEvent.SECRET_ROTATED, ConfigEvent.SECRET_RESET]
    events = Event.objects.filter(chain=CONFIGURATION_CHAIN, type__in=types).select_related("content")
    return [KeyChange.of(event) for event in events.order_by("position")]


def replaced_at(key_id: str) -> datetime | None:
    """A key that was only given up as lost does not count."""
    rotations = (one for one in recorded() if one.stated and not one.is_reset)
    return next(
        (one.at for one in rotations if one.stated["old_key_id"] == key_id != one.stated["key_id"]), None
    )


@dataclass
class Signers:
    """What one secret key can tell of the seals. Both tables give a seal key for a key's id."""

    changes: list[KeyChange]  # up to the latest that this key made
    forged: list[KeyChange]  # those after it
    earlier: dict[str, str]  # good for the seals that it vouched for, and no others
    present: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls) -> Self:
        changes = recorded()
        genuine = max((count for count, one in enumerate(changes, 1) if one.is_genuine), default=0)
        stored = DatabaseKey.objects.values_list("encrypted_seal_keys", flat=True).first()
        signers = cls(changes[:genuine], changes[genuine:], keyring.decrypt_table(stored))
        signers.accept_key_in_use()
        return signers

    def accept_key_in_use(self) -> None:
        self.present[keyring.key_id()] = keyring.seal_key()

    @property
    def last_vouched(self) -> int:
        return int(self.changes[-1].stated["last_seal"]) if self.changes else 0

    @property
    def unchecked(self) -> list[list[int]]:
        """The numbers of the seals whose key was not to be had when the key was changed, as ranges."""
        return list(self.changes[-1].stated["unchecked_seals"]) if self.changes else []

    def is_unchecked(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.unchecked)

    def key_for(self, seal: Seal) -> str | None:
        if self.is_unchecked(seal.number):
            return None
        return (
            self.known_key(seal.key_id) if seal.number <= self.last_vouched else self.present.get(seal.key_id)
        )

    def known_key(self, key_id: str) -> str | None:
        return self.present.get(key_id) or self.earlier.get(key_id)


class VouchingCheck:
    """Compares the seals, given in order, with what each change of key found them to be."""

    def __init__(self, signers: Signers) -> None:
        self._signers = signers
        self._digest = hashlib.sha256()
        self._digests = {(0, self._digest.hexdigest())}
        self._ends = [one.stated.get("last_seal") for one in signers.changes]

    def add(self, seal: Seal) -> None:
        self._digest.update(_line(seal))
        if seal.number in self._ends:
            self._digests.add((seal.number, self._digest.hexdigest()))

    def faults(self) -> Iterator[str]:
        for change in self._signers.changes:
            if (change.stated.get("last_seal"), change.stated.get("seals_digest")) not in self._digests:
                yield (
                    f"The seals from before the change of secret key in event {change.event.id} "
                    "were altered since then."
                )
        for change in self._signers.forged:
            yield f"The change of secret key in event {change.event.id} was not signed with the present key."


def record(event_type: ConfigEvent, signers: Signers, *, actor: Actor, old_key_id: str | None) -> int:
    """Makes the key in use the database's, and vouches for the seals. Returns how many cannot be checked."""
    digest, last = hashlib.sha256(), 0
    seal_keys: dict[str, str] = {}
    unchecked: list[int] = []
    for seal in chain.from_iterable(pages(Seal.objects.all())):
        digest.update(_line(seal))
        last = seal.number
        if key := signers.key_for(seal):
            seal_keys[seal.key_id] = key
        else:
            unchecked.append(seal.number)

    # They are kept so that an old seal's signature still commits to all the seals before it.
    DatabaseKey.objects.all().delete()
    DatabaseKey.objects.create(key_id=keyring.key_id(), encrypted_seal_keys=keyring.encrypt_table(seal_keys))
    values = (old_key_id, keyring.key_id(), last, digest.hexdigest(), seals.as_ranges(unchecked))
    stated: dict[str, Json] = dict(zip(_SIGNED, values, strict=True))
    stated["signature"] = _signature(event_type, stated)
    record_configuration(event_type, actor=actor, name="secret key", after=stated)
    return len(unchecked)


def _line(seal: Seal) -> bytes:
    """Its event ids stay text, so that a key can be changed even if they were made unreadable."""
    at = seal.at.astimezone(UTC).isoformat(timespec="microseconds")
    batch = [seal.number, at, seal.event_count, seal.event_ids, seal.digest]
    return exact_json.encode([*batch, seal.previous, seal.key_id, seal.signature]) + b"\n"


def _signature(event_type: str, stated: Mapping[str, Json]) -> str:
    return keyring.key_change_signature(
        exact_json.encode([str(event_type), *(stated[one] for one in _SIGNED)])
    )
