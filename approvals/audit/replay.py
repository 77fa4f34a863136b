"""What the row of an action or a run must hold, going by its history alone."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from approvals.domain import schedules, states
from approvals.domain.policies import Rule
from approvals.domain.states import PRIORITIES, ActionStatus, ClosedReason, TaskState
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Event

ERASED_TITLE = "(erased)"

Written = Mapping[str, Json] | None  # an event's content, or None if it was erased or cannot be trusted

_RESULTS = {"executed", "execute_failed", "completed", "failed"}


class Replay:
    """Fed a chain's events in order. `expected` then maps attributes of the row to their values."""

    def __init__(self) -> None:
        self.expected: dict[str, Any] = dict.fromkeys(("result_id", "closed_at", "restored_at", "erased_at"))
        self.expected["has_unseen_late_result"] = False

    def apply(self, event: Event, written: Written) -> None:
        what, status = event.type.partition(".")[2], event.facts["status"]
        if event.position == 1:
            self.expect(agent_id=event.actor_name, created_at=event.at)
        if states.is_final(status) and not self.expected["closed_at"]:
            self.expect(closed_at=event.at)
        self.expect(status=status, updated_at=event.at)

        if what in _RESULTS and "resolved" not in event.facts:
            self.expect(result_id=event.content_id)
        elif what in {"late_result", "acknowledged"}:
            self.expect(has_unseen_late_result=what == "late_result")
        elif what == "restored":
            self.expect(restored_at=event.at)
        elif what == "erased":
            self.expect(erased_at=event.at, title=ERASED_TITLE, callback_url=None)
        self.follow(what, event, written)

    def follow(self, what: str, event: Event, written: Written) -> None:
        raise NotImplementedError

    def expect(self, **values: Any) -> None:
        self.expected |= values

    def expect_as_asked(self, ask: Mapping[str, Json]) -> None:
        key = ask.get("idempotency_key")
        self.expect(
            idempotent=ask["idempotent"],
            callback_url=ask.get("callback_url"),
            idempotency_key=key and exact_json.fingerprint(key),
        )


class RunReplay(Replay):
    checkpoint_sha256: str | None = None
    knows_checkpoint = False

    def follow(self, what: str, event: Event, written: Written) -> None:
        if what == "erased":
            self.checkpoint_sha256, self.knows_checkpoint = None, True
        if what != "parked":
            return
        self.expect(ask_id=event.content_id, park=event.facts["park"], parked_at=event.at)
        self.expected.setdefault("workflow", event.facts.get("workflow"))  # only the first park names it
        self.expected.pop("version", None)
        self.knows_checkpoint = written is not None
        if written is not None:
            self.checkpoint_sha256 = written.get("checkpoint_sha256")
            self.expect_as_asked(written)
            self.expect(
                title=written.get("title") or written["workflow"],
                version=str(written["version"]) if "version" in written else None,
            )


class ActionReplay(Replay):
    rule: Rule
    expires_at: int | None = None  # in whole seconds, as an extension records it

    def follow(self, what: str, event: Event, written: Written) -> None:
        facts = event.facts
        if "teams" in facts:
            self.expect(teams=facts["teams"])
        if what in {*_RESULTS, "late_result"}:
            self.expected.pop("never_ran", None)
            self.expect(has_unseen_never_ran=False)
        match what:
            case "created":
                self._created(event, written)
            case "escalated":
                step = self.expected["step"]
                self.expect(step=step + 1)
                self._schedule(event, self.rule.escalate[step].timeout)
            case "extended":
                self.expires_at = facts["expires_at"]
            case "edited":
                self.expect(revision=facts["revision"], proposal_id=event.content_id)
                self.expect(approvers=[event.actor_name])
            case "approval_given":
                self.expect(approvers=[*self.expected["approvers"], event.actor_name])
            case "rerouted":
                self.expect(approvers=[])
            case "approved" | "rejected" if "verdict" in facts:  # without one, it is a retry
                self._decided(event, written)
            case "expired":
                self.expect(closed_reason=facts["closed_reason"])
                timed_out = facts["closed_reason"] == ClosedReason.TIMEOUT
                self._settle(event, TaskState.FAILED if timed_out else TaskState.CANCELED)
            case "claimed":
                self.expect(was_claimed=True)
            case "never_ran":
                self.expect(never_ran=facts["cause"], has_unseen_never_ran=True)
            case "acknowledged":
                self.expect(has_unseen_never_ran=False)
            case "erased":
                self.expect(has_unseen_never_ran=False, summary=None)

    def _created(self, event: Event, ask: Written) -> None:
        facts = event.facts
        policy = exact_json.dumps(facts["policy"])
        self.rule = Rule.thaw(policy)
        self.expect(ask_id=event.content_id, frozen_policy=policy, kind=facts["kind"])
        self.expect(run_id=facts["run_id"] and UUID(facts["run_id"]), park=facts["park"])
        self.expect(task_state=TaskState.INPUT_REQUIRED, step=0, revision=0, approvers=[])
        self.expect(proposal_id=None, decision_id=None, verdict=None, settled_at=None, closed_reason=None)
        self.expect(decided_by_type=None, decided_by_name=None, channel=None)
        self.expect(changes_requested=False, was_edited=False, was_claimed=False)
        # `never_ran` is checked only once an event gives it: an upgrade fills it in for earlier actions.
        self.expect(has_unseen_never_ran=False)
        if ask is None:
            return
        self.expect_as_asked(ask)
        lifetime = ask.get("expires_in")
        self.expect(
            title=ask["title"],
            priority=PRIORITIES.index(ask["priority"]),
            dispatch=ask["dispatch"],
            is_question="answer_schema" in ask,
            worthless_at=lifetime and event.at + timedelta(seconds=lifetime),
        )
        self._schedule(event, self.rule.timeout)

    def _schedule(self, event: Event, step_seconds: int) -> None:
        self.expires_at = None  # without the ask, the agent's own limit is unknown
        if "worthless_at" in self.expected:
            timeline = schedules.plan(
                self.rule,
                step=self.expected["step"],
                step_ends_at=event.at + timedelta(seconds=step_seconds),
                worthless_at=self.expected["worthless_at"],
            )
            self.expires_at = int(timeline.expires_at.timestamp())

    def _decided(self, event: Event, decision: Written) -> None:
        self.expect(**{name: event.facts[name] for name in ("verdict", "changes_requested", "approvers")})
        self.expect(decided_by_type=event.actor_type, decided_by_name=event.actor_name, channel=event.channel)
        self.expect(decision_id=event.content_id)
        if decision is None:
            del self.expected["was_edited"]
        else:
            self.expect(was_edited="edited" in decision)
        approved = event.facts["status"] == ActionStatus.APPROVED
        self._settle(event, TaskState.COMPLETED if approved else TaskState.REJECTED)

    def _settle(self, event: Event, task_state: TaskState) -> None:
        if not self.expected["settled_at"]:  # a withdrawal does not settle it again
            self.expect(task_state=task_state, settled_at=event.at, proposal_id=None)
