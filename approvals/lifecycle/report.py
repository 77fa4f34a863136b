"""An agent's report of what came of an action or a run."""

from typing import NoReturn

from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.inputs import ActionResult, RunResult
from approvals.domain.states import ActionStatus, ClosedReason
from approvals.lifecycle import claims, deadlines, drafts, locks, never_ran
from approvals.lifecycle.change import Change, conflict, require_status, transition
from approvals.lifecycle.drafts import ResultDraft
from approvals.models import Action, Notice, Run, Subject
from approvals.reads.queries import Id
from approvals.security import access


def report_action(*, actor: Actor, action_id: Id, result: ActionResult) -> Action:
    return _report_action(actor, action_id, result, drafts.of_result(result))


def report_run(*, actor: Actor, run_id: Id, result: RunResult) -> Run:
    return _report_run(actor, run_id, result.claim_id, drafts.of_result(result))


@transition
def _report_action(
    change: Change, actor: Actor, action_id: Id, sent: ActionResult, result: ResultDraft
) -> Action:
    action = locks.lock(change, Action, actor, action_id)
    access.require_agent(actor, "report a result")
    if claims.is_repeat(action, sent.claim_id, result.receipt):
        return action
    withdrawn = action.closed_reason not in {None, ClosedReason.TIMEOUT}
    if withdrawn:
        _keep_late_result(change, action, actor, result)
    if sent.claim_id:
        _require_holder(change, action, actor, result, sent.claim_id)
    else:
        _require_no_claim_needed(change, action, actor, result)
    never_ran.retract(action)
    _accept(change, action, actor, result)
    never_ran.flag_if_reported(change, action, sent)
    deadlines.resume_if_harmless(change, change.run_of(action))
    return action


@transition
def _report_run(change: Change, actor: Actor, run_id: Id, claim_id: str, result: ResultDraft) -> Run:
    run = locks.lock(change, Run, actor, run_id)
    access.require_agent(actor, "report a result")
    if not claims.is_repeat(run, claim_id, result.receipt):
        _require_holder(change, run, actor, result, claim_id)
        claims.require_nothing_executing(change, run, actor)
        _accept(change, run, actor, result)
        never_ran.flag_left_behind(change, run, never_ran.approvals_in(change.park_of(run)))
    return run


def _accept(change: Change, subject: Subject, actor: Actor, result: ResultDraft) -> None:
    claims.end(change, subject, result.receipt)
    subject.result = result.content
    change.move(subject, result.status, actor=actor, content=subject.result)


def _require_holder(
    change: Change, subject: Subject, actor: Actor, result: ResultDraft, claim_id: str
) -> None:
    if claims.is_holder(subject, claim_id):
        return
    claim = claims.find(subject, claim_id)
    # A restored backup has forgotten the claims granted after it was made.
    unreported = claim.receipt is None if claim else subject.restored_at is not None
    if unreported:
        _keep_late_result(change, subject, actor, result)
    raise claims.not_held(subject, claim_id)


def _require_no_claim_needed(change: Change, action: Action, actor: Actor, result: ResultDraft) -> None:
    resolved_by_a_person = (
        action.restored_at and action.closed_at and action.may_have_run and not action.result_id
    )
    if resolved_by_a_person and not action.was_claimed:
        _keep_late_result(change, action, actor, result)
    if action.status != ActionStatus.EXECUTING:
        require_status(action, [ActionStatus.APPROVED, ActionStatus.OUTCOME_UNKNOWN], "reported")
    if action.was_claimed:
        raise conflict(
            action, "This action was claimed, so its result needs the claim_id.", code="claim_required"
        )
    if action.dispatch or action.run_id:
        raise conflict(action, "This action must be claimed before it is executed.", code="claim_required")


def _keep_late_result(change: Change, subject: Subject, actor: Actor, result: ResultDraft) -> NoReturn:
    """Something may have happened in the world, so people must hear of it although it is refused."""
    if subject.late_result_receipt != result.receipt:
        subject.late_result_receipt, subject.has_unseen_late_result = result.receipt, True
        if isinstance(subject, Action):
            never_ran.retract(subject)
        content = None if subject.erased_at else result.content
        change.record(subject, events.LATE_RESULT, actor=actor, content=content, reported=result.status)
        change.notify(subject, Notice.Reason.ATTENTION)
        change.keep()
    message = "This result came too late to count. It is kept in the history, and the reviewers are told."
    raise conflict(subject, message, code="late_result")
