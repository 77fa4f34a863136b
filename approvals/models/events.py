"""The audit record: events that never change, and the erasable content that they commit to."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import UTC
from functools import cached_property
from typing import Self
from uuid import UUID

from django.db import models

from approvals.domain import events
from approvals.domain.asks import Ask, FirstPark
from approvals.formats import exact_json
from approvals.formats.exact_json import Json, Verbatim
from approvals.models.base import Chain, new_id

CONFIGURATION_CHAIN = UUID(int=0)

_ANY_JSON = {"payload", "payload_schema", "answer", "answer_schema"}


def _with_fences(fields: Mapping[str, Json]) -> dict[str, Json]:
    fenced: dict[str, Json] = {name: exact_json.fenced(fields[name]) for name in _ANY_JSON & fields.keys()}
    if recommendation := fields.get("recommendation"):
        fenced["recommendation"] = _with_fences(recommendation)
    return {**fields, **fenced}


class Content(models.Model):
    """What an agent or a person wrote, as exact JSON text.

    An action's ask and decision are the very rows that its events commit to, so the record and what runs
    cannot differ. Erasure empties every column but the id.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    salt = models.CharField(max_length=32, null=True)
    body = models.TextField(null=True)
    search_text = models.TextField(null=True)

    # Bulky, so lists leave it unread. Read `context_text`: the holder may be another content of the same run.
    context = models.TextField(null=True)
    context_holder = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    context_key = models.CharField(max_length=64, null=True)  # by which a later park finds a holder

    ERASABLE = ("salt", "body", "search_text", "context", "context_holder_id", "context_key")

    class Meta:
        indexes = [
            models.Index(
                name="content_context_key",
                fields=["context_key"],
                condition=models.Q(context_key__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"Content {self.id}"

    @classmethod
    def of(cls, fields: Mapping[str, Json], *, context: Json = None, findable_by: str | None = None) -> Self:
        body = exact_json.dumps(_with_fences(fields))
        search_text = cls.searchable(findable_by) if findable_by else None
        context_text = None if context is None else exact_json.dumps(context)
        content = cls(salt=secrets.token_hex(16), body=body, search_text=search_text, context=context_text)
        content.fields, content.context_text = dict(fields), context_text
        if not exact_json.has_fences(body):
            content.skimmed = content.fields
        return content

    def also_find_by(self, *texts: str | None) -> None:
        """For a content not yet saved."""
        for text in map(self.searchable, filter(None, texts)):
            if text not in (self.search_text or ""):
                self.search_text = f"{self.search_text or ''}\n{text}"

    @staticmethod
    def searchable(text: str) -> str:
        return exact_json.storable(text).casefold()

    @cached_property
    def fields(self) -> dict[str, Json]:
        """Empty once erased."""
        return exact_json.loads(self.body) if self.body else {}

    @cached_property
    def skimmed(self) -> dict[str, Json]:
        """As `fields`, but a payload, schema or answer may be `Verbatim`: to pass on, never to look into."""
        return exact_json.skim(self.body) if self.body else {}

    @cached_property
    def as_ask(self) -> Ask:
        return Ask.from_stored(self.fields)

    @cached_property
    def as_skimmed_ask(self) -> Ask:
        return Ask.from_stored(self.skimmed)

    @cached_property
    def as_park(self) -> FirstPark:
        return FirstPark.from_stored(self.fields)

    @cached_property
    def context_text(self) -> str | None:
        holder = self.context_holder if self.context_holder_id else None  # the id is quicker to ask
        return (holder or self).context

    def store_context_in(self, holder_id: UUID, key: str) -> None:
        """For a content not yet saved, which may be its own holder. A transaction's retry calls it again."""
        text = self.context_text
        if holder_id == self.id:
            self.context, self.context_holder_id, self.context_key = text, None, key
        else:
            self.context, self.context_holder_id, self.context_key = None, holder_id, None

    @property
    def context_value(self) -> Json:
        return exact_json.loads(self.context_text) if self.context_text else None

    @property
    def context_verbatim(self) -> Verbatim | None:
        return Verbatim(self.context_text) if self.context_text else None

    def digest(self) -> str:
        # Compact JSON holds no line break, so the parts cannot run into each other.
        return hashlib.sha256(f"{self.salt}\n{self.body}\n{self.context_text or ''}".encode()).hexdigest()


class Event(models.Model):
    """One link in the chain of an action, a run or the configuration."""

    chain = models.UUIDField()  # the action's id, the run's, or CONFIGURATION_CHAIN
    position = models.PositiveIntegerField()  # from 1
    type = models.CharField(max_length=50)
    at = models.DateTimeField()
    actor_type = models.CharField(max_length=10)
    actor_name = models.CharField(max_length=150)
    channel = models.CharField(max_length=10)
    data = models.TextField()  # a JSON object of facts that outlive erasure
    content = models.ForeignKey(Content, models.PROTECT, null=True, db_index=False, related_name="+")
    content_digest = models.CharField(max_length=64, null=True)
    hash = models.CharField(max_length=64)

    # For joins only. `chain` is what the hash covers.
    action = models.ForeignKey(
        "Action", models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    run = models.ForeignKey(
        "Run", models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )

    class Meta:
        default_permissions = ("view",)
        constraints = [models.UniqueConstraint(name="event_position", fields=["chain", "position"])]

    def __str__(self) -> str:
        return f"{self.type} by {self.actor_name}"

    @cached_property
    def facts(self) -> dict[str, Json]:
        return dict(exact_json.loads(self.data))

    @property
    def declaration(self) -> events.SubjectEvent:
        return events.declaration(self.type)

    def hash_after(self, previous: str) -> str:
        """The hash that this event must have, given that of the one before it ("" for the first)."""
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        link = [previous, str(self.chain), self.position, self.type, at]
        link += [self.actor_type, self.actor_name, self.channel, self.data, self.content_digest]
        return hashlib.sha256(exact_json.encode(link)).hexdigest()


class ConfigurationChain(Chain):
    """The one row that ends the chain of sign-ins and changes of configuration."""

    id = models.UUIDField(primary_key=True, default=CONFIGURATION_CHAIN)

    def __str__(self) -> str:
        return "Configuration"

    @classmethod
    def lock(cls) -> Self:
        return cls.objects.select_for_update().get_or_create(id=CONFIGURATION_CHAIN)[0]
