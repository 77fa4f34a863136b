"""What is sent to the server, and what it answers. Pickles name this module, so it keeps its name."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, fields
from os import PathLike
from typing import Any, Literal, Self

from hitl_client import _json
from hitl_client._choices import Choices, choices_schema
from hitl_client._errors import BadResponse, Expired, NotApproved, Rejected, StillPending
from hitl_client._json import Json
from hitl_client._sessions import session_of

Priority = Literal["low", "normal", "high", "urgent"]
FileSource = str | PathLike[str] | bytes | tuple[str, bytes]  # a path, or bytes with or without a name

_AFTER_APPROVAL = frozenset({"approved", "executing", "executed", "execute_failed", "outcome_unknown"})


@dataclass(frozen=True)
class Ask:
    """One thing to ask a person: the fields of `POST /v1/actions`. The preview defaults to the title."""

    kind: str
    title: str
    preview: str | Mapping[str, str] | None = None
    _: KW_ONLY
    payload: Any = None
    editable: Sequence[str] | None = None
    payload_schema: Mapping[str, Any] | None = None
    answer_schema: Mapping[str, Any] | None = None
    attachments: Sequence[FileSource] | None = None
    context: Mapping[str, Any] | None = None
    recommendation: Mapping[str, Any] | None = None
    priority: Priority | None = None
    expires_in: int | None = None
    idempotency_key: str | None = None
    idempotent: bool | None = None
    undo: str | None = None
    target_url: str | None = None
    callback_url: str | None = None
    dispatch: bool | None = None
    revises: str | None = None
    session: str | None = None
    requested_by: str | None = None

    @classmethod
    def choose(cls, title: str, choices: Choices, *, kind: str = "choice", **more: Any) -> Self:
        """A question whose answer is one of `choices`, as a person edited it. `more` are an ask's fields."""
        return cls(kind, title, answer_schema=choices_schema(choices), **more)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The choice that an answer came from. `index` counts from 0, in the order given."""

    index: int
    title: str


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A file of an action, as the server holds it. `Client.download` gives its bytes."""

    id: str
    name: str
    size: int
    sha256: str
    media_type: str


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A standing approval: one that a decision gave, or that covered the action."""

    id: str
    granted_by: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What was decided. `payload` and `preview` are the final ones, edits included: execute these.

    Where a standing approval covered the action, `decided_by` is the person who granted that.
    """

    verdict: str
    payload: Json
    preview: str
    answer: Json
    comment: str | None
    changes_requested: bool
    edited: tuple[str, ...]
    decided_by: str | None
    standing: Standing | None = None
    approvers: tuple[str, ...] = ()
    choice: Choice | None = None
    attachments: tuple[Attachment, ...] = ()
    _by_person: bool = field(default=True, repr=False)


@dataclass(frozen=True, kw_only=True)
class Action:
    """An action as it stood when it was read. `document` is all that the server said of it."""

    id: str
    kind: str
    title: str
    status: str
    decision: Decision | None
    inbox_url: str | None
    closed_reason: str | None
    result: Json
    result_detail: str | None
    document: Mapping[str, Json] = field(repr=False)
    session: str | None = None
    review_reason: str | None = None
    requested_by: str | None = None
    owner: str | None = None
    attachments: tuple[Attachment, ...] = ()
    missing_approvals: tuple[tuple[str, int], ...] = ()  # each team, and how many more it must give

    @property
    def approved(self) -> bool:
        """Whether someone said yes. It stays true once executed: only a claim gives the right to act."""
        said_yes = self.decision is not None and self.decision.verdict == "approve"
        return said_yes and self.status in _AFTER_APPROVAL

    def approval(self) -> Decision:
        """The decision if it is a yes; otherwise raises the `NotApproved` that says why."""
        if self.decision and self.approved:
            # A copy, or a hook that changes the arguments in place would change what was approved too.
            return deepcopy(self.decision)
        match self.status:
            case "pending":
                raise StillPending(self)
            case "rejected":
                raise Rejected(self)
            case "expired":
                raise Expired(self)
        raise NotApproved(self, f"has the status {self.status!r}, and no approval that this client knows.")


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run as it stood when it was read, with the actions of its latest park in the order sent."""

    id: str
    workflow: str
    version: str | None
    status: str
    actions: tuple[Action, ...]
    inbox_url: str | None
    result: Json
    result_detail: str | None
    document: Mapping[str, Json] = field(repr=False)
    session: str | None = None
    requested_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """A verified webhook, about either an action or a run."""

    type: str
    action: Action | None
    run: Run | None


def without_nulls(members: Mapping[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in members.items() if value is not None}


def member(document: Json, name: str, kind: type) -> Json:
    """A required member of the server's answer. Raises `BadResponse`."""
    if not isinstance(document, dict) or name not in document or not isinstance(document[name], kind):
        raise BadResponse(f"The server's answer has no valid `{name}`.")
    return document[name]


def version_of(document: Mapping[str, Json]) -> str | None:
    """Versions are compared as text, though other clients may have sent a number."""
    return None if document.get("version") is None else str(document["version"])


def ask_document(ask: Ask) -> dict[str, Json]:
    given = {one.name: getattr(ask, one.name) for one in fields(ask)} | {"session": session_of(ask.session)}
    return {"preview": ask.title, **_json.plain(without_nulls(given))}


def parse_attachment(document: Json) -> Attachment:
    texts = {name: member(document, name, str) for name in ("id", "name", "sha256", "media_type")}
    return Attachment(size=member(document, "size", int), **texts)


def _parse_standing(document: Json) -> Standing:
    return Standing(id=member(document, "id", str), granted_by=member(document, "granted_by", str))


def _parse_choice(document: Json) -> Choice:
    return Choice(index=member(document, "index", int), title=member(document, "title", str))


def _parse_decision(document: Json, attachments: tuple[Attachment, ...]) -> Decision:
    decider = member(document, "decided_by", dict)
    by_person = decider.get("type") not in ("policy", "system")
    standing = _parse_standing(document["standing"]) if document.get("standing") else None
    return Decision(
        verdict=member(document, "verdict", str),
        payload=member(document, "final_payload", object),
        preview=member(member(document, "final_preview", dict), "body", str),
        answer=document.get("answer"),
        comment=document.get("comment"),
        changes_requested=bool(document.get("changes_requested")),
        edited=tuple(member(document, "edited", list)),
        decided_by=standing.granted_by if standing and not by_person else decider.get("name"),
        standing=standing,
        approvers=tuple(document.get("approvers") or ()),
        choice=_parse_choice(document["choice"]) if document.get("choice") else None,
        attachments=attachments,
        _by_person=by_person,
    )


def _parse_missing(approvals: Json) -> tuple[tuple[str, int], ...]:
    missing = approvals.get("missing") if isinstance(approvals, dict) else None
    return tuple((member(one, "team", str), member(one, "count", int)) for one in missing or ())


def parse_action(document: Json) -> Action:
    action_id = member(document, "id", str)
    attachments = tuple(map(parse_attachment, document.get("attachments") or ()))
    return Action(
        id=action_id,
        kind=member(document, "kind", str),
        title=member(document, "title", str),
        status=member(document, "status", str),
        decision=_parse_decision(document["decision"], attachments) if document.get("decision") else None,
        inbox_url=document.get("inbox_url"),
        closed_reason=document.get("closed_reason"),
        result=document.get("result_payload"),
        result_detail=document.get("result_detail"),
        document={name: value for name, value in document.items() if name != "claim"},
        session=document.get("session"),
        review_reason=document.get("review_reason"),
        requested_by=document.get("requested_by"),
        owner=document.get("owner"),
        attachments=attachments,
        missing_approvals=_parse_missing(document.get("approvals")),
    )


def parse_run(document: Json) -> Run:
    return Run(
        id=member(document, "id", str),
        workflow=member(document, "workflow", str),
        version=version_of(document),
        status=member(document, "status", str),
        actions=tuple(map(parse_action, member(document, "actions", list))),
        inbox_url=document.get("inbox_url"),
        result=document.get("result_payload"),
        result_detail=document.get("result_detail"),
        document={name: value for name, value in document.items() if name not in ("claim", "checkpoint")},
        session=document.get("session"),
        requested_by=document.get("requested_by"),
    )


def parse_event(document: Json) -> Event:
    name, data = member(document, "type", str), member(document, "data", dict)
    return Event(
        type=name,
        action=parse_action(data) if name.startswith("action.") else None,
        run=parse_run(data) if name.startswith("run.") else None,
    )


def is_by_person(decision: Decision) -> bool:
    """False for a decision by a policy, a standing approval or a timeout."""
    return decision._by_person  # noqa: SLF001


def has_ended(run: Run) -> bool:
    return run.status in ("completed", "failed", "abandoned", "cancelled")


def park_number(run: Run) -> int:
    """Tells one park of a run from the next."""
    number: int = member(run.document, "park", int)
    return number
