"""The schemas of the responses, for the OpenAPI document. `approvals.reads.documents` makes them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from approvals.domain.allowances import ReviewReason
from approvals.domain.policies import Confirm, OnTimeout
from approvals.domain.states import ActionStatus, ClosedReason, RunStatus, TaskState, Verdict


class Output(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Problem(Output):
    path: str
    message: str


class Error(Output):
    error: str
    message: str
    issues: list[Problem] = []
    current_status: str | None = None


class Party(Output):
    type: Literal["agent", "reviewer", "policy", "system"]
    name: str


class Me(Party):
    webhook_secret: str | None = None
    read_only: bool = False


class ShownPreview(Output):
    format: Literal["plain", "markdown", "diff", "code"]
    body: str
    language: str | None = None


class PickedChoice(Output):
    """The choice that an answer came from. `index` is its place in the `oneOf`, counted from 0."""

    index: int
    title: str


class File(Output):
    id: str
    name: str
    size: int
    sha256: str
    media_type: str


class Proposed(Output):
    preview: ShownPreview
    payload: Any
    answer: Any
    choice: PickedChoice | None


class MissingApprovals(Output):
    team: str
    count: int


class Approvals(Output):
    required: int
    given: int
    missing: list[MissingApprovals]


class StandingReference(Output):
    id: str
    granted_by: str


class Outcome(Output):
    """The decision. Agents execute `final_preview` and `final_payload`."""

    verdict: Verdict
    changes_requested: bool
    decided_at: int
    decided_by: Party
    approvers: list[str]
    channel: str
    comment: str | None
    edited: list[str]
    diff: str | None
    final_preview: ShownPreview
    final_payload: Any
    answer: Any
    choice: PickedChoice | None
    standing: StandingReference | None


class _Subject(Output):
    id: str
    agent: str
    title: str
    task_state: TaskState
    teams: list[str]
    inbox_url: str
    created_at: int
    updated_at: int
    restored_at: int | None
    erased_at: int | None
    idempotency_key: str | None
    idempotent: bool
    session: str | None
    requested_by: str | None
    callback_url: str | None
    result_detail: str | None
    result_payload: Any
    context: dict[str, Any] | None = None


class Action(_Subject):
    status: ActionStatus
    run_id: str | None
    kind: str
    preview: ShownPreview
    payload: Any
    original_payload: Any
    editable: list[str]
    payload_schema: Any
    answer_schema: Any
    attachments: list[File]
    recommendation: dict[str, Any] | None
    priority: Literal["low", "normal", "high", "urgent"]
    expires_in: int | None
    undo: str | None
    target_url: str | None
    dispatch: bool
    revises: str | None
    policy: str | None
    confirm: Confirm | None
    review_reason: ReviewReason | None
    owner: str | None
    approvals: Approvals
    revision: int
    proposed: Proposed | None
    escalates_at: int | None
    expires_at: int
    on_timeout: OnTimeout
    closed_reason: ClosedReason | None
    decision: Outcome | None


class Run(_Subject):
    status: RunStatus
    workflow: str
    version: str | int | None
    conversation: str | None
    park: int
    actions: list[Action]


class Work(Output):
    ready: int
    endings: int
    mark: str


class Claim(Output):
    id: str
    expires_at: int


class ClaimedAction(Action):
    claim: Claim


class Receipt(Output):
    """A JWT, signed with a key at `/.well-known/jwks.json`."""

    receipt: str


class ResumedRun(Run):
    claim: Claim
    checkpoint: Any


class Checkpoint(Output):
    version: str | int | None
    checkpoint: Any


class StandingCondition(Output):
    path: str
    op: str
    value: Any


class Standing(StandingReference):
    """A standing approval. `ended_at` and `ending` stay null if its time runs out."""

    action_id: str
    agent: str
    kind: str
    policy: str
    session: str | None
    requested_by: str | None
    vary: list[str]
    when: list[StandingCondition]
    teams: list[str]
    created_at: int
    expires_at: int
    uses: int
    used: int
    total: float | None
    of: str | None
    spent: float | None
    ended_at: int | None
    ending: str | None


class _Paginated(Output):
    has_more: bool
    next_cursor: str | None


class ActionPage(_Paginated):
    items: list[Action]


class RunPage(_Paginated):
    items: list[Run]


class StandingPage(_Paginated):
    items: list[Standing]


class Event(Output):
    type: str
    at: int
    actor: Party
    channel: str
    action_id: str | None
    data: dict[str, Any]


class History(_Paginated):
    items: list[Event]


class ExportedEvent(Output):
    """A row of the audit export."""

    id: int
    at: str
    type: str
    action_id: str | None
    run_id: str | None
    title: str | None
    actor_type: str
    actor: str
    channel: str
    comment: str | None
    data: dict[str, Any]
    chain: str
    position: int
    content_digest: str | None
    hash: str
    approvers: list[str] | None
    edited_by: list[str] | None
    granted_by: str | None
    review_reason: ReviewReason | None
    session: str | None
    requested_by: str | None
    owner: str | None
    content: dict[str, Any] | None


class EventFeed(Output):
    items: list[ExportedEvent]
    next_cursor: str


class BulkResult(Output):
    id: str
    ok: bool
    status: ActionStatus | None
    error: str | None
    message: str | None


class BulkResults(Output):
    results: list[BulkResult]
    succeeded: int
    failed: int
