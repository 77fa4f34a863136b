"""Every type of audit event, with its facts and its wording. Stored names and facts never change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Literal

from approvals.domain.states import CLOSED_LABELS, ActionStatus
from approvals.formats.exact_json import Json

Facts = Mapping[str, Json]

# Text with {fact} fields, or a function. Besides the stored facts it is given `actor`, and for a vote
# whether that person `edited` or `answered`.
Wording = str | Callable[[Facts], str]

ACTION, RUN, EITHER = ("action",), ("run",), ("action", "run")

# What the content of an event can call the words that its actor wrote.
REMARK_FIELDS = ("comment", "body", "reason", "detail")


class Holds(Enum):
    """What an event's content is. Content can be erased; facts cannot."""

    ASK = auto()
    VOTE = auto()
    RESULT = auto()
    REMARK = auto()


@dataclass(frozen=True, eq=False)
class SubjectEvent:
    """An event in the chain of an action or a run, stored as `NOUN.VERB`. Each also has the fact `status`."""

    verb: str
    nouns: tuple[str, ...]
    phrase: Wording  # follows the actor's name on the desk
    headline: Wording | None = None  # in the admin, if not the verb itself
    tone: Literal["", "info", "success", "warning", "error"] = ""
    holds: Holds = Holds.REMARK
    facts: tuple[str, ...] = ()
    optional_facts: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [f"{noun}.{self.verb}" for noun in self.nouns]

    def check(self, noun: str, facts: Facts) -> None:
        if noun not in self.nouns or facts.keys() - self.optional_facts != set(self.facts):
            raise TypeError(f"{noun}.{self.verb} with the facts {sorted(facts)} is not declared.")

    def phrase_for(self, facts: Facts) -> str:
        return _fill(self.phrase, facts) + ", with a passkey" * ("passkey" in facts)

    def headline_for(self, facts: Facts) -> str:
        return _fill(self.headline or self.verb.replace("_", " "), facts)


def _fill(wording: Wording, facts: Facts) -> str:
    return wording.format_map(facts) if isinstance(wording, str) else wording(facts)


def _usually(usual: str, **if_fact: str) -> Wording:
    """The wording for the first of these facts that is true, or else the usual one."""
    return lambda facts: _fill(next((if_fact[name] for name in if_fact if facts.get(name)), usual), facts)


def _approval(**if_fact: str) -> Wording:
    usual = _usually("approved", granted_by="approved under the standing approval of {granted_by}", **if_fact)

    def wording(facts: Facts) -> str:
        gave_one = facts.get("standing") and not facts.get("granted_by")
        return _fill(usual, facts) + (", and gave a standing approval" if gave_one else "")

    return wording


def _assignment(facts: Facts) -> str:
    if not facts["assignee"]:
        return "released it"
    return "took it" if facts["assignee"] == facts["actor"] else f"handed it to {facts['assignee']}"


def _late_result(facts: Facts) -> str:
    outcome = "success" if facts["reported"] in {"executed", "completed"} else "failure"
    return f"reported {outcome}, too late to count"


def _lapse(facts: Facts) -> str:
    still = " and ".join(facts["counts_for"])
    counts = f"now counts only for {still}" if still else "no longer counts"
    return f"found that the approval of {facts['approver']} {counts}"


_DECISION = ("verdict", "changes_requested", "revision", "approvers")
_AGAIN = "offered to the agent again"
_RETRIED = {
    "resolved": "let the agent try again",
    "retry": "offered it to the agent again, since repeating it is harmless",
}

# Under working hours, an event that starts a step has `expires_at`, since a zone's rules may change later.
CREATED = SubjectEvent(
    "created",
    ACTION,
    "asked",
    holds=Holds.ASK,
    facts=("kind", "run_id", "park", "policy", "teams"),
    optional_facts=("review_reason", "owner", "requesters", "requester_ids", "expires_at"),
)
ASSIGNED = SubjectEvent("assigned", ACTION, _assignment, facts=("assignee",))
ESCALATED = SubjectEvent(
    "escalated",
    ACTION,
    "escalated it to {team}",
    tone="warning",
    facts=("team", "teams"),
    optional_facts=("expires_at",),
)
REROUTED = SubjectEvent(
    "rerouted",
    ACTION,
    lambda facts: f"sent it to {', '.join(facts['teams'])}",
    facts=("before", "teams", "voided"),
)
EXTENDED = SubjectEvent("extended", ACTION, "gave it more time", facts=("before", "expires_at"))
HELD = SubjectEvent(
    "held", ACTION, "held its deadline, since the agent is paused", headline="deadline held for a pause"
)
RESTARTED = SubjectEvent(
    "restarted",
    ACTION,
    "started its time again, after a pause",
    headline="time started again after a pause",
    optional_facts=("expires_at",),
)
EDITED = SubjectEvent(
    "edited",
    ACTION,
    _usually(
        "approved with changes, which others must now approve",
        edited="approved with edits, which others must now approve",
        answered="answered, which others must now approve",
    ),
    headline=_usually("edited", edited="edited", answered="answer proposed"),
    tone="success",
    holds=Holds.VOTE,
    facts=("revision", "voided"),
    optional_facts=("counts_for", "passkey"),
)
APPROVAL_GIVEN = SubjectEvent(
    "approval_given",
    ACTION,
    "approved",
    tone="success",
    holds=Holds.VOTE,
    facts=("revision",),
    optional_facts=("counts_for", "passkey"),  # under `also`; under `confirm`
)
APPROVAL_LAPSED = SubjectEvent(
    "approval_lapsed", ACTION, _lapse, tone="warning", facts=("approver", "counts_for")
)
# Either a decision, or a retry after an unknown outcome: by a person (`resolved`) or by itself (`retry`).
# `standing` is the id of a standing approval that it gave or, with `granted_by`, that covered it.
APPROVED = SubjectEvent(
    "approved",
    ACTION,
    _approval(**_RETRIED, edited="approved with edits", answered="answered"),
    headline=_approval(resolved=_AGAIN, retry=_AGAIN, edited="approved with edits"),
    tone="success",
    holds=Holds.VOTE,
    optional_facts=(*_DECISION, "timed_out", *_RETRIED, "standing", "granted_by", "passkey"),
)
REJECTED = SubjectEvent(
    "rejected",
    ACTION,
    _usually("rejected", changes_requested="requested changes"),
    headline=_usually("rejected", changes_requested="changes requested"),
    tone="error",
    holds=Holds.VOTE,
    facts=_DECISION,
    optional_facts=("timed_out",),
)
EXPIRED = SubjectEvent(
    "expired",
    ACTION,
    lambda facts: f"closed it: {CLOSED_LABELS[facts['closed_reason']].lower()}",
    facts=("closed_reason",),
)
CLAIMED = SubjectEvent("claimed", ACTION, "began to execute", facts=("lease_s",))
EXECUTED = SubjectEvent(
    "executed",
    ACTION,
    _usually("reported success", resolved="recorded that it ran"),
    tone="success",
    holds=Holds.RESULT,
    optional_facts=("resolved",),
)
EXECUTE_FAILED = SubjectEvent(
    "execute_failed",
    ACTION,
    _usually("reported failure", resolved="recorded that it failed"),
    tone="error",
    holds=Holds.RESULT,
    optional_facts=("resolved",),
)
OUTCOME_UNKNOWN = SubjectEvent(
    "outcome_unknown", ACTION, "does not know whether it ran", tone="warning", facts=("cause",)
)
NEVER_RAN = SubjectEvent(
    "never_ran",
    ACTION,
    "found that it never ran",
    headline="found never to have run",
    tone="warning",
    facts=("cause",),
)

PARKED = SubjectEvent(
    "parked",
    RUN,
    _usually("parked the run again (park {park})", workflow="parked the run"),
    tone="info",
    holds=Holds.ASK,
    facts=("park",),
    optional_facts=("workflow",),  # only the first park names it
)
READY = SubjectEvent(
    "ready", RUN, _usually("made the run ready to resume", **_RETRIED), optional_facts=(*_RETRIED,)
)
RUNNING = SubjectEvent("running", RUN, "resumed the run", facts=("lease_s",))
STALLED = SubjectEvent("stalled", RUN, "found the run stalled", tone="warning", facts=("cause",))
COMPLETED = SubjectEvent(
    "completed",
    RUN,
    _usually("completed the run", resolved="recorded that it completed"),
    tone="success",
    holds=Holds.RESULT,
    optional_facts=("resolved",),
)
FAILED = SubjectEvent(
    "failed",
    RUN,
    _usually("reported that the run failed", resolved="recorded that it failed"),
    tone="error",
    holds=Holds.RESULT,
    optional_facts=("resolved",),
)
ABANDONED = SubjectEvent("abandoned", RUN, "abandoned the run", tone="warning")
CANCELLED = SubjectEvent("cancelled", RUN, "cancelled the run")

COMMENTED = SubjectEvent("commented", EITHER, "commented")
LATE_RESULT = SubjectEvent("late_result", EITHER, _late_result, tone="warning", facts=("reported",))
ACKNOWLEDGED = SubjectEvent("acknowledged", EITHER, "acknowledged it")
RESTORED = SubjectEvent("restored", EITHER, "restored it from a backup")
ERASED = SubjectEvent("erased", EITHER, "erased the content", facts=("cause",))

SUBJECT_EVENTS = {
    name: one for one in list(globals().values()) if isinstance(one, SubjectEvent) for name in one.names
}


class ConfigEvent(StrEnum):
    """An event in the configuration chain. Its one fact is `name`; its content is `before` and `after`."""

    POLICY_CREATED = "policy.created"
    POLICY_CHANGED = "policy.changed"
    POLICY_DELETED = "policy.deleted"
    POLICY_REORDERED = "policy.reordered"
    POLICY_SUSPENDED = "policy.suspended"
    POLICY_RESUMED = "policy.resumed"
    STANDING_GRANTED = "standing.granted"
    STANDING_ENDED = "standing.ended"
    USER_CREATED = "user.created"
    USER_CHANGED = "user.changed"
    USER_INVITED = "user.invited"
    USER_SIGNED_IN = "user.signed_in"
    USER_SIGNED_OUT = "user.signed_out"
    USER_SIGN_IN_FAILED = "user.sign_in_failed"
    USER_PASSWORD_SET = "user.password_set"
    USER_PASSWORD_CHANGED = "user.password_changed"
    USER_PASSWORD_RESET_REQUESTED = "user.password_reset_requested"
    USER_PASSKEY_ADDED = "user.passkey_added"
    USER_PASSKEY_REMOVED = "user.passkey_removed"
    USER_NOTIFICATIONS_CHANGED = "user.notifications_changed"
    USER_DEVICE_ADDED = "user.device_added"
    USER_DEVICE_REMOVED = "user.device_removed"
    USER_SLACK_LINKED = "user.slack_linked"
    USER_SLACK_UNLINKED = "user.slack_unlinked"
    TEAM_CREATED = "team.created"
    TEAM_CHANGED = "team.changed"
    TEAM_DELETED = "team.deleted"
    AGENT_CREATED = "agent.created"
    AGENT_CHANGED = "agent.changed"
    AGENT_PAUSED = "agent.paused"
    AGENT_RESUMED = "agent.resumed"
    AGENT_SECRET_SHOWN = "agent.secret_shown"
    AGENT_SECRET_ROTATED = "agent.secret_rotated"
    KEY_CREATED = "key.created"
    KEY_CHANGED = "key.changed"
    KEY_REVOKED = "key.revoked"
    SECRET_ROTATED = "secret.rotated"
    SECRET_RESET = "secret.reset"
    CHANNEL_CREATED = "channel.created"
    CHANNEL_CHANGED = "channel.changed"
    CHANNEL_DELETED = "channel.deleted"
    CHANNEL_TESTED = "channel.tested"
    DELIVERY_RESENT = "delivery.resent"
    PUSH_KEY_CREATED = "delivery.push_key_created"
    BACKUP_RESTORED = "backup.restored"


def declaration(name: str) -> SubjectEvent:
    """A type that this release does not know, as during an upgrade, is shown by its verb."""
    verb = name.partition(".")[2]
    return SUBJECT_EVENTS.get(name) or SubjectEvent(verb, (), lambda _: verb.replace("_", " "))


def on_entering(noun: str, status: str) -> SubjectEvent:
    return CLAIMED if status == ActionStatus.EXECUTING else SUBJECT_EVENTS[f"{noun}.{status}"]


def names(*kinds: SubjectEvent) -> list[str]:
    return [name for one in kinds for name in one.names]


def names_holding(content: Holds) -> list[str]:
    return [name for name, one in SUBJECT_EVENTS.items() if one.holds is content]
