"""A person's decision."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from approvals.domain import edits, events, summaries
from approvals.domain.actors import CHAT, Actor
from approvals.domain.edits import Proposal
from approvals.domain.inputs import BulkDecision, Decision
from approvals.domain.policies import Requester
from approvals.domain.states import ActionStatus, ClosedReason, Verdict
from approvals.domain.stricter_policies import stricter_after_edit
from approvals.errors import Conflict, Issue, Refusal, Unacceptable
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.lifecycle import (
    assign,
    bulk_eligibility,
    confirm,
    deadlines,
    finalize,
    locks,
    obstacles,
    pauses,
    spot_checks,
    standing,
    votes,
)
from approvals.lifecycle.change import Change, conflict, transition, written
from approvals.lifecycle.comment import record_comment
from approvals.models import Action
from approvals.models.actions import Vote
from approvals.reads import queries
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.passkeys import Proof

_CLOSED_BECAUSE = {
    ClosedReason.TIMEOUT: "timed out",
    ClosedReason.CANCELLED: "was cancelled",
    ClosedReason.REVISED: "was replaced by a revision",
    ClosedReason.RUN_CLOSED: "was withdrawn when its run closed",
}


@dataclass(frozen=True)
class BulkOutcome:
    id: str
    action: Action | None = None
    refusal: Refusal | None = None


@transition
def decide_action(
    change: Change, *, actor: Actor, action_id: Id, decision: Decision, proof: Proof | None = None
) -> Action:
    action = locks.lock(change, Action, actor, action_id)
    access.require_reviewer(actor, action, "decide this")
    # With the action's id, so that equal comments on two actions do not show as such after erasure.
    receipt = exact_json.fingerprint([str(action.id), decision.given()])
    vote = votes.cast(action, actor, decision.verdict, receipt)
    if _is_repeat(action, vote):
        return action
    if not action.is_pending:
        raise _too_late(action)
    if obstacle := obstacles.to_deciding_by(actor, action):
        raise obstacle.refusal(action)
    if actor.channel == "bulk":
        bulk_eligibility.require_eligible(action, decision.verdict)

    if decision.verdict == Verdict.APPROVE:
        _approve(change, action, actor, decision, vote, proof)
    else:
        _reject(change, action, actor, decision, vote)
    return action


def decide_in_bulk(*, actor: Actor, bulk: BulkDecision) -> list[BulkOutcome]:
    """Each in its own transaction, so that one refusal does not undo the others."""
    access.require_person(actor, "decide")
    actor, decision = replace(actor, channel="bulk"), Decision(verdict=bulk.verdict, comment=bulk.comment)
    outcomes = []
    for action_id in dict.fromkeys(bulk.ids):
        try:
            outcomes.append(
                BulkOutcome(action_id, decide_action(actor=actor, action_id=action_id, decision=decision))
            )
        except Refusal as refusal:
            outcomes.append(BulkOutcome(action_id, refusal=refusal))
    return outcomes


def _is_repeat(action: Action, vote: Vote) -> bool:
    if action.is_pending:
        return any(vote.items() <= one.items() for one in action.votes)  # whichever passkey signed it
    was_cast = any((one["user"], one["receipt"]) == (vote["user"], vote["receipt"]) for one in action.votes)
    return was_cast and action.verdict == vote["verdict"] and not action.closed_reason


def _approve(
    change: Change, action: Action, actor: Actor, decision: Decision, vote: Vote, proof: Proof | None
) -> None:
    if obstacle := obstacles.to_approving_as(actor, action) or obstacles.to_approving_by(actor, action):
        raise obstacle.refusal(action)
    pauses.require_approvable(change, action)
    if decision.revision != action.revision:
        message = f"This action is now at revision {action.revision}. Read it again before you approve."
        raise conflict(action, message, code="stale_revision", revision=action.revision)
    final, changed = _revise(action, actor, decision)
    signed = confirm.require(change, action, actor, proof, final=final, comment=decision.comment)
    if decision.standing:
        approved = final.as_ask(action.asked) if final else action.asked
        standing.grant(change, action, approved, decision.standing, actor)
    if changed:
        spot_checks.failed(change, action, how="edited", actor=actor)
    else:
        votes.recount(change, action)
    own = next((earlier for earlier in action.votes if earlier["user"] == actor.user_id), None)
    if own and not changed and action.counts_for(vote) <= action.counts_for(own):
        if decision.comment:
            record_comment(change, action, actor, decision.comment)
        return

    voided = action.approvers if changed else []
    others = [] if changed else [earlier for earlier in action.votes if earlier is not own]
    votes.replace(change, action, [*others, vote | signed.vote])
    counted = signed.facts | ({"counts_for": vote["counts_for"]} if action.rule.also else {})
    if not action.quorum.shortfall:
        if final and final.edited and not changed:  # its editor may have left the team that allowed it
            _refuse_stricter_policy(action, final, votes.teams_of_givers(action), actor)
        given: dict[str, Json] = {"standing": str(action.standing_id)} if action.standing_id else {}
        given |= signed.facts
        finalize.conclude(
            change, action, Verdict.APPROVE, actor=actor, final=final, comment=decision.comment, **given
        )
        if not (changed or action.revision):
            spot_checks.passed(action)
    elif final and changed:
        action.revision += 1
        action.proposal = finalize.decision_content(action, final, decision.comment)
        action.summary = summaries.summary(final.payload, action.rule.summary)
        deadlines.forbid_default_approval(action)
        facts = {"revision": action.revision, "voided": voided, **counted}
        change.record(action, events.EDITED, actor=actor, content=action.proposal, **facts)
    else:
        content, facts = written(comment=decision.comment), {"revision": action.revision, **counted}
        change.record(action, events.APPROVAL_GIVEN, actor=actor, content=content, **facts)
    assign.release_if_done(change, action)


def _revise(action: Action, actor: Actor, decision: Decision) -> tuple[Proposal | None, bool]:
    """What this person approves, and whether they changed it. None, with nothing read, if it is as asked."""
    answers = decision.answer is not None or decision.choice is not None
    if not (decision.edited or answers or action.is_question or action.revision):
        return None, False
    queries.load_contents([action])
    seen = action.current
    final = edits.revise(
        action.asked, seen, edited=decision.edited or {}, answer=decision.answer, choice=decision.choice
    )
    changed = not final.same_as(seen)
    if changed and not exact_json.same(final.parts, seen.parts):
        _refuse_stricter_policy(action, final, {actor.user_id: actor.teams}, actor)
    return final, changed


def _reject(change: Change, action: Action, actor: Actor, decision: Decision, vote: Vote) -> None:
    if decision.edited or decision.answer is not None:
        path = "edited" if decision.edited else "answer"
        raise Unacceptable.at(path, "goes with an approval; to ask for a change, say so in a comment")
    if decision.choice is not None:
        raise Unacceptable.at("choice", "goes with an approval")
    if decision.standing:
        raise Unacceptable.at("standing", "goes with an approval")
    spot_checks.failed(change, action, how="rejected", actor=actor)
    action.votes = [*action.votes, vote]
    finalize.conclude(
        change,
        action,
        Verdict.REJECT,
        actor=actor,
        comment=decision.comment,
        changes_requested=decision.changes_requested,
    )


def _refuse_stricter_policy(
    action: Action, final: Proposal, approvers: Mapping[int | None, Collection[str]], actor: Actor
) -> None:
    """`approvers` has the teams of each person who stands behind the edit."""
    asked, frozen = action.asked.model_copy(update={"context": action.ask.context_value}), action.rule
    has_opened = frozen.requester == Requester.ONLY and not action.sole_reviewer_id
    if has_opened and approvers.keys().isdisjoint(action.requester_ids or ()):
        frozen = replace(frozen, requester=Requester.MAY_DECIDE)
    if stricter := stricter_after_edit(
        queries.published_rules(),
        frozen=frozen,
        agent=action.agent_id,
        asked=asked,
        edited=final.as_ask(asked),
        editor_teams=frozenset().union(*approvers.values()),
        needed=action.demands,
        in_chat=actor.channel == CHAT,
    ):
        rule, why = stricter
        name = f"the policy “{rule.name}”" if rule.name else "the default policy"
        message = f"As edited, the action would come under {name}, which {why}. Request changes instead."
        raise Unacceptable(
            message, code="stricter_policy", issues=[Issue("edited", message)], policy=rule.name
        )


def _too_late(action: Action) -> Conflict:
    if action.status == ActionStatus.EXPIRED:
        message = f"This action {_CLOSED_BECAUSE[ClosedReason(action.closed_reason or '')]}."
        return conflict(action, message, code="already_settled", closed_reason=action.closed_reason)
    verb = "approved" if action.verdict == Verdict.APPROVE else "rejected"
    who = (
        f"the policy “{action.decided_by_name}”"
        if action.decided_by_type == "policy"
        else action.decided_by_name
    )
    if action.covered_by:
        who = f"{who}, under the standing approval of {action.covered_by}"
    decided_by = {"type": action.decided_by_type, "name": action.decided_by_name}
    return conflict(
        action, f"This action was already {verb} by {who}.", code="already_settled", decided_by=decided_by
    )
