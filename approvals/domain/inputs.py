"""What callers send about an action or run that is already parked."""

from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from approvals import limits
from approvals.domain.allowances import MOST_CONDITIONS, MOST_USES, Bound
from approvals.domain.conditions import Condition, Op
from approvals.domain.fields import (
    AnyCase,
    ClaimId,
    Comment,
    ExactNumber,
    FilledComment,
    Flag,
    Input,
    Lease,
    Name,
    Payload,
    Revision,
    Text,
    Token,
    Version,
    mistake,
    range_schema,
    whole_number,
)
from approvals.domain.states import Verdict
from approvals.formats.exact_json import Json
from approvals.formats.schemas.choices import MOST_CHOICES


def _edits(value: Json) -> Json:
    if not isinstance(value, dict):
        raise mistake("must be an object of paths and their new values")
    if len(value) > limits.EDITABLE_PATHS:
        raise mistake(f"may hold {limits.EDITABLE_PATHS:,} paths at most")
    return value


class _Verdict(Input):
    verdict: Annotated[Verdict, AnyCase]
    """Also accepted under the name `decision`."""
    comment: Comment | None = None

    @classmethod
    def _normalize(cls, value: Json) -> Json:
        if not isinstance(value, dict):
            return value
        # The channel comes from the route, whatever the body says.
        fields = {name: item for name, item in value.items() if name not in {"channel", "decision"}}
        if (alias := value.get("decision")) is not None:
            if str(value.get("verdict") or alias).lower() != str(alias).lower():
                raise mistake("is another name for verdict, and disagrees with it", at=["decision"])
            fields["verdict"] = alias
        return fields


class ConditionInput(Input):
    path: Text
    op: Annotated[Op, AnyCase]
    value: Payload = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if wrong := Condition(**vars(self)).mistake():
            field, message = wrong
            raise mistake(message, at=[field])
        return self


_Count = Annotated[int, whole_number(1, MOST_USES), range_schema(1, MOST_USES)]


class StandingRequest(Input):
    """Approves the like of this action too, within these bounds."""

    for_s: _Count
    """Seconds, up to the policy's `longest`."""
    uses: _Count
    """How many later actions it may cover."""
    when: Annotated[list[ConditionInput], Field(max_length=MOST_CONDITIONS)] | None = None
    """Conditions, as in a policy, that each of them must meet."""
    total: ExactNumber | None = None
    """The most that their amounts may add up to."""
    of: Text | None = None
    """The path of the amount."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if wrong := Bound(self.uses, self.total, self.of).mistake():
            field, message = wrong
            raise mistake(message, at=[field])
        return self

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(**vars(one)) for one in self.when or ()]

    def given(self) -> dict[str, Json]:
        return super().given() | {"when": [one.given() for one in self.when or ()]}


_ChoiceIndex = Annotated[int, whole_number(0, MOST_CHOICES - 1), range_schema(0, MOST_CHOICES - 1)]


class Decision(_Verdict):
    edited: Annotated[dict[str, Json], PlainValidator(_edits), WithJsonSchema({"type": "object"})] | None = (
        None
    )
    """New values, by path."""
    answer: Payload = None
    """The answer to a question."""
    choice: _ChoiceIndex | None = None
    """Which of a question's choices the answer came from, counted from 0. Alone, it picks that unedited."""
    changes_requested: Flag = False
    """With `reject` and a comment: the agent should ask again."""
    revision: Revision = 0
    """The revision that the reviewer saw."""
    standing: StandingRequest | None = None

    @model_validator(mode="after")
    def _changes_are_explained(self) -> Self:
        if self.changes_requested and self.verdict != Verdict.REJECT:
            raise mistake("goes with the verdict reject", at=["changes_requested"])
        if self.changes_requested and not (self.comment or "").strip():
            raise mistake("say what should change", at=["comment"])
        return self


class BulkDecision(_Verdict):
    ids: Annotated[list[Token], Field(min_length=1, max_length=limits.BULK_DECISIONS)]


class NewComment(Input):
    body: FilledComment


class Cancellation(Input):
    reason: Comment | None = None


class _Claiming(Input):
    claim_id: ClaimId | None = None
    """A fresh random string for each attempt. Sending it again returns the same grant."""
    lease_s: Lease = limits.DEFAULT_LEASE_S


class ActionClaim(_Claiming):
    run_claim_id: ClaimId | None = None
    """For a run's action: the live claim on that run."""


class NextActionClaim(_Claiming):
    kind: Name | None = None


class _Resuming(_Claiming):
    version: Version | None = None
    migrates_from: Annotated[list[Version], Field(max_length=1000)] | None = None
    """Older versions that the caller can load."""

    @property
    def loadable(self) -> list[str]:
        return [str(one) for one in (self.version, *(self.migrates_from or ())) if one is not None]


class Resumption(_Resuming):
    park: Revision | None = None
    """Resume only if this is still the run's latest park: the one whose checkpoint the caller has read."""


class NextResumption(_Resuming):
    workflow: Name


class Renewal(Input):
    claim_id: ClaimId
    lease_s: Lease = limits.DEFAULT_LEASE_S


class Ending(Input):
    lease_s: Lease = limits.DEFAULT_LEASE_S
    """After this long the ending is due again, unless it was heard."""
    heard: Flag = False


class _Result(Input):
    detail: Comment | None = None
    payload: Payload = None


class ActionResult(_Result):
    status: Annotated[Literal["executed", "execute_failed"], AnyCase]
    claim_id: ClaimId | None = None


class RunResult(_Result):
    status: Annotated[Literal["completed", "failed"], AnyCase]
    claim_id: ClaimId


class ActionResolution(Input):
    outcome: Annotated[Literal["executed", "execute_failed", "retry"], AnyCase]
    comment: Comment | None = None


class RunResolution(Input):
    outcome: Annotated[Literal["completed", "failed", "retry"], AnyCase]
    comment: Comment | None = None
