"""What an agent sends to park an action or a run."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from approvals import limits
from approvals.domain.fields import (
    AnyCase,
    ClaimId,
    Comment,
    Duration,
    EncodedCheckpoint,
    Flag,
    Input,
    Name,
    Payload,
    PersonsName,
    Session,
    Text,
    Title,
    Token,
    Url,
    Version,
    at_most,
    mistake,
)
from approvals.domain.states import PRIORITIES, Verdict
from approvals.errors import Issue
from approvals.formats import exact_json, paths, schemas
from approvals.formats.exact_json import Json
from approvals.formats.schemas import budget, choices

PREVIEW_BODY = ("preview", "body")


def key_digest(idempotency_key: str | None) -> str | None:
    """The row keeps only this, so that a key still counts after erasure."""
    return idempotency_key and exact_json.fingerprint(idempotency_key)


def without_id(attachment: Mapping[str, Json]) -> dict[str, Json]:
    """What makes two files the same. An agent that uploads one again may get another id."""
    return {name: value for name, value in attachment.items() if name != "id"}


class Preview(Input):
    """What the reviewer reads first. A bare string is a plain body."""

    format: Annotated[Literal["plain", "markdown", "diff", "code"], AnyCase] = "plain"
    body: Annotated[Text, AfterValidator(at_most(limits.PREVIEW_BYTES))]
    language: Name | None = None

    @classmethod
    def _normalize(cls, value: Json) -> Json:
        return {"body": value} if isinstance(value, str) else value


class Recommendation(Input):
    """Shown to the reviewer; applied only by a policy."""

    verdict: Annotated[Verdict, AnyCase]
    reason: Comment | None = None
    answer: Payload = None


class Link(Input):
    label: Text | None = None
    url: Url


def _message(value: Json) -> Json:
    if not isinstance(value, dict) or not isinstance(value.get("role"), str):
        raise mistake("must be an object with a role")
    return value


_MESSAGE_SCHEMA = {"type": "object", "required": ["role"], "properties": {"role": {"type": "string"}}}
_Message = Annotated[Json, PlainValidator(_message), WithJsonSchema(_MESSAGE_SCHEMA)]


class Context(Input):
    """Why the agent wants this."""

    summary: Text | None = None
    transcript: Annotated[list[_Message], Field(fail_fast=True)] | None = None
    links: Annotated[list[Link], Field(fail_fast=True)] | None = None
    data: Json = None
    attachment_paths: Annotated[list[Text | None], Field(max_length=limits.FILES_PER_ACTION)] | None = None
    """Where the Python client read each attachment, so that any process can check it again. Not shown."""


def _as_sent(value: Json, check: ValidatorFunctionWrapHandler) -> Json:
    check(at_most(limits.CONTEXT_BYTES)(value))
    return value


ContextAsSent = Annotated[Context, WrapValidator(_as_sent)]  # checked as a Context, kept as the JSON it was
Schema = Annotated[Payload, WithJsonSchema({"type": ["object", "boolean"]})]


def _attachment(value: Json) -> dict[str, Json]:
    with suppress(ValueError):
        if isinstance(value, str):
            return {"id": str(UUID(value))}
    raise mistake("must be the id that POST /v1/files returned")


# Sent as an id. Parking adds the file's name, size, sha256 and media_type.
_Attachment = Annotated[dict[str, Json], PlainValidator(_attachment), WithJsonSchema({"type": "string"})]
_Attachments = Annotated[
    list[_Attachment], Field(max_length=limits.FILES_PER_ACTION), AfterValidator(lambda files: files or None)
]


class Ask(Input):
    """One thing an agent asks a person about."""

    kind: Name
    """What sort of thing this is, such as `refund.issue`. Policies match on it."""
    title: Title
    """One line for the queue."""
    preview: Preview
    payload: Payload = None
    """The arguments that will be executed."""
    editable: Annotated[list[Text], Field(max_length=limits.EDITABLE_PATHS)] | None = None
    """Paths that a reviewer may change: `preview.body`, `payload`, `payload.items.0.qty`."""
    payload_schema: Schema = None
    """JSON Schema that an edited payload must meet."""
    answer_schema: Schema = None
    """JSON Schema. Makes the action a question: approving needs an answer that meets it.

    To have a person pick one of several drafts and edit it, send a `oneOf` whose branches each have a `type`,
    a `title`, and the draft as `default`. The decision's `choice` says which was picked.
    """
    attachments: _Attachments | None = None
    """Files for the reviewer to see, by the ids that `POST /v1/files` returned."""
    context: ContextAsSent | None = None
    recommendation: Recommendation | None = None
    priority: Annotated[Literal["low", "normal", "high", "urgent"], AnyCase] = "normal"
    expires_in: Duration | None = None
    """Seconds after which the ask is worthless."""
    idempotency_key: Token | None = None
    """Parking again under this key returns the same action."""
    idempotent: Flag = False
    """Whether executing twice is harmless."""
    undo: Comment | None = None
    """How to reverse it."""
    target_url: Url | None = None
    callback_url: Url | None = None
    """Receives a signed webhook when the action is settled or withdrawn."""
    dispatch: Flag = False
    """Once approved, hand it to whichever of the agent's workers asks next."""
    revises: Token | None = None
    """The id of an earlier action that this one replaces."""
    session: Session | None = None
    """The conversation or job that this is part of. A standing approval covers only its own session."""
    requested_by: PersonsName | None = None
    """The person for whom the agent acts, as a user name or an email address."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for index, text in enumerate(self.editable or ()):
            path = paths.split(text)
            found = path[0] == "payload" and paths.lookup(self.payload, path[1:]) is not paths.MISSING
            if path != PREVIEW_BODY and not (found and self.payload is not None):
                message = f"{text[:200]} leads nowhere; it must be preview.body or a path in the payload"
                raise mistake(message, at=["editable", index])
        if issues := self._schema_issues():
            raise mistake(issues[0].message, at=paths.split(issues[0].path))
        return self

    def _schema_issues(self) -> list[Issue]:
        if (self.payload_schema is not None or self.is_question) and budget.request_is_spent():
            return [Issue("payload_schema", "the schemas of these actions take too long to check together")]
        for name in ("payload_schema", "answer_schema"):
            schema = getattr(self, name)
            if schema is not None and (issues := schemas.schema_issues(schema, at=name)):
                return issues
        answer = self.recommendation.answer if self.recommendation else None
        if answer is None:
            return []
        if self.answer_schema is None:
            return [Issue("recommendation.answer", "needs an answer_schema")]
        return choices.answer_issues(answer, self.answer_schema, at="recommendation.answer")

    @classmethod
    def from_stored(cls, fields: Mapping[str, Json]) -> Self:
        """Its context is stored apart, and left out. With no fields, as after erasure, it is blank."""
        nested: dict[str, Json] = {"preview": Preview.from_stored(fields.get("preview", {"body": ""}))}
        if "recommendation" in fields:
            nested["recommendation"] = Recommendation.from_stored(fields["recommendation"])
        return super().from_stored({"kind": "", "title": "", **fields, **nested})

    @property
    def is_question(self) -> bool:
        return self.answer_schema is not None

    @property
    def recommends_approval(self) -> bool:
        return self.recommendation is not None and self.recommendation.verdict == Verdict.APPROVE

    @property
    def recommended_choice(self) -> choices.Choice | None:
        answer = self.recommendation.answer if self.recommendation and self.recommends_approval else None
        return None if answer is None else choices.equal_to(answer, choices.offered(self.answer_schema))

    def worthless_at(self, parked_at: datetime) -> datetime | None:
        return parked_at + timedelta(seconds=self.expires_in) if self.expires_in else None

    def columns(self, parked_at: datetime) -> dict[str, Any]:
        """What the action's row copies, to filter on. Parking writes these, and verify checks them."""
        return {
            "kind": self.kind,
            "title": self.title,
            "priority": PRIORITIES.index(self.priority),
            "is_question": self.is_question,
            "dispatch": self.dispatch,
            "idempotent": self.idempotent,
            "callback_url": self.callback_url,
            "idempotency_key": key_digest(self.idempotency_key),
            "worthless_at": self.worthless_at(parked_at),
            "requested_by": self.requested_by,
        }

    def substance(self) -> dict[str, Json]:
        """What must be alike for two requests to be the same ask."""
        ignored = {"context", "expires_in", "session"}
        fields = {name: value for name, value in self.given().items() if name not in ignored}
        if self.attachments:
            fields["attachments"] = list(map(without_id, self.attachments))
        return fields


def _on_one_budget(value: Json, check: ValidatorFunctionWrapHandler) -> Json:
    with budget.one_request():
        return check(value)


class _Park(Input):
    version: Version | None = None
    """The version of the code that wrote the checkpoint. Only a caller that names it can resume."""
    context: ContextAsSent | None = None
    checkpoint: EncodedCheckpoint | None = None
    """Any JSON. Stored and given back, never interpreted or shown."""
    tell_ending: Flag | None = None
    """If the run ends without its agent (timed out, cancelled or resolved), list it under `ending=due`."""
    session: Session | None = None
    """The `session` of each of its actions that names none."""
    requested_by: PersonsName | None = None
    """The `requested_by` of each of its actions that names none."""
    actions: Annotated[
        list[Ask],
        Field(min_length=1, max_length=limits.ACTIONS_PER_PARK, fail_fast=True),
        WrapValidator(_on_one_budget),
    ]

    def fingerprint(self) -> str:
        ignored = {"context", "checkpoint", "tell_ending", "session"}
        own = {name: value for name, value in self.given().items() if name not in ignored}
        return exact_json.fingerprint(own | {"actions": [ask.substance() for ask in self.actions]})


class FirstPark(_Park):
    """A run, parked for the first time."""

    workflow: Name
    title: Title | None = None
    conversation: Token | None = None
    """Names the chat that waits on this run, to find the run by."""
    idempotency_key: Token | None = None
    idempotent: Flag = False
    """Whether resuming twice from one checkpoint is harmless."""
    callback_url: Url | None = None
    """Receives a signed webhook when the run is ready, abandoned or cancelled."""

    def columns(self) -> dict[str, Any]:
        """What the run's row copies. Parking writes these, and verify checks them."""
        return {
            "title": self.title or self.workflow,
            "version": None if self.version is None else str(self.version),
            "idempotent": self.idempotent,
            "callback_url": self.callback_url,
            "idempotency_key": key_digest(self.idempotency_key),
            "requested_by": self.requested_by,
        }


class NextPark(_Park):
    """A resumed run, parked again. A context, checkpoint, session or requester left out stays as it was."""

    claim_id: ClaimId
