"""What the passing of time does: reminders, escalations, timeouts and lapsed leases."""

from collections.abc import Iterable
from datetime import datetime

from approvals import limits
from approvals.domain import events, schedules
from approvals.domain.actors import SYSTEM, policy_actor
from approvals.domain.edits import Proposal
from approvals.domain.policies import OnTimeout
from approvals.domain.states import ActionStatus, ClosedReason, RunStatus, Verdict
from approvals.formats.exact_json import Json
from approvals.lifecycle import finalize, obstacles, spot_checks
from approvals.lifecycle.change import Change
from approvals.models import Action, Audience, Notice, Run, Subject
from approvals.security import deciders

_WAS_STRANDED = "Too few people could have decided it, so the recommendation was not applied."

_AGENT_INACTIVE = "The agent is inactive, so the recommendation was not applied."


def start_step(change: Change, action: Action) -> None:
    schedule(change, action, step_ends_at=action.rule.step_end(action.step, change.now))


def stated_deadline(action: Action) -> dict[str, Json]:
    """A fact for the event that starts a step, if verifying could not work the deadline out again."""
    return {"expires_at": int(action.expires_at.timestamp())} if action.rule.hours else {}


def schedule(change: Change, action: Action, *, step_ends_at: datetime) -> None:
    rule = action.rule
    plan = schedules.plan(rule, step=action.step, step_ends_at=step_ends_at, worthless_at=action.worthless_at)
    action.step_ends_at, action.is_held = step_ends_at, False
    action.escalates_at, action.expires_at = plan.escalates_at, plan.expires_at
    action.remind_at = schedules.reminder_time(plan, change.now, rule.step_hours(action.step))
    action.on_timeout = rule.timeout_outcome(action.terms) if plan.policy_decides else OnTimeout.ABANDON
    forbid_default_approval(action)


def forbid_default_approval(action: Action) -> None:
    """No recommendation is applied over someone's edit, or to what a restored backup may have forgotten."""
    if action.review_reason and _would_approve(action):
        action.on_timeout = OnTimeout.ABANDON
    if action.on_timeout == OnTimeout.APPLY_RECOMMENDATION and (action.revision or action.restored_at):
        action.on_timeout = OnTimeout.ABANDON
    if action.restored_at and action.run_id:  # even a default "no" would resume a run that may have gone on
        action.on_timeout = OnTimeout.ABANDON


def catch_up(change: Change, subjects: Iterable[Subject]) -> bool:
    """Applies whatever has fallen due, oldest first. True if anything had."""
    due = [(moment, one.id, one) for one in subjects if (moment := _next_moment(change, one))]
    for *_, subject in sorted(due):
        # An earlier one may have closed the run, and this with it.
        if not _next_moment(change, subject):
            continue
        if isinstance(subject, Action) and subject.is_pending:
            _advance(change, subject)
        else:
            _lapse(change, subject)
    for *_, subject in due:
        resume_if_harmless(change, change.run_of(subject) if isinstance(subject, Action) else subject)
    return bool(due)


def resume_if_harmless(change: Change, run: Subject | None) -> None:
    """Offers a stalled idempotent run again, once nothing is known to be half done."""
    if not (isinstance(run, Run) and run.status == RunStatus.STALLED and _retries_by_itself(run)):
        return
    if not obstacles.to_resuming(SYSTEM, change.park_of(run)):
        run.automatic_retries += 1
        finalize.make_ready(change, run, actor=SYSTEM, retry=run.automatic_retries)


def _would_approve(action: Action) -> bool:
    return action.on_timeout == OnTimeout.APPLY_RECOMMENDATION and action.terms.recommends_approval


def _next_moment(change: Change, subject: Subject) -> datetime | None:
    """The deadline that has passed, or failing that a reminder."""
    moments = [subject.lease_ends_at]
    if isinstance(subject, Action) and subject.is_pending:
        moments = [subject.expires_at, subject.escalates_at, subject.remind_at]
        if subject.is_held and change.agent(subject.agent_id).paused_at:
            moments = [subject.worthless_at]
    return next((moment for moment in moments if moment and moment <= change.now), None)


def _advance(change: Change, action: Action) -> None:
    agent = change.agent(action.agent_id)
    if action.is_held or (action.step_ends_at <= change.now and agent.was_paused_since(action.step_ends_at)):
        _outlast_pause(change, action)
    elif _outlived_its_use(action, change.now):
        _time_out(change, action, OnTimeout.ABANDON)
    elif action.escalates_at and action.escalates_at <= change.now:
        _escalate(change, action)
    elif action.expires_at <= change.now:
        _meet_deadline(change, action)
    else:
        action.remind_at = None
        if not agent.paused_at:
            change.notify(action, Notice.Reason.REMINDER)


def _outlast_pause(change: Change, action: Action) -> None:
    """A step that ran out during a pause waits for its end, and starts again. `expires_in` still binds."""
    if action.worthless_at and action.worthless_at <= change.now:
        _time_out(change, action, OnTimeout.ABANDON)
    elif change.agent(action.agent_id).paused_at:
        action.is_held, action.remind_at = True, None
        change.record(action, events.HELD, actor=SYSTEM)
    else:
        start_step(change, action)
        change.record(action, events.RESTARTED, actor=SYSTEM, **stated_deadline(action))


def _meet_deadline(change: Change, action: Action) -> None:
    outcome = deciders.timeout_outcome(action)
    reason = None if outcome == action.on_timeout else _WAS_STRANDED
    if _would_approve(action) and not change.agent(action.agent_id).is_active:
        outcome, reason = OnTimeout.ABANDON, _AGENT_INACTIVE
    action.on_timeout = outcome
    _time_out(change, action, outcome, reason)


def _outlived_its_use(action: Action, now: datetime) -> bool:
    """Whether an outage lasted past the agent's own limit. It is then too late to escalate or to approve."""
    if not (action.worthless_at and action.worthless_at <= now):
        return False
    policy_came_first = action.expires_at < action.worthless_at
    would_recommend = policy_came_first and action.on_timeout == OnTimeout.APPLY_RECOMMENDATION
    return would_recommend or action.escalates_at is not None


def _escalate(change: Change, action: Action) -> None:
    step = action.rule.escalate[action.step]
    action.step += 1
    action.audience_id = Audience.ensure([*action.teams, step.team])  # no longer the requester's alone
    start_step(change, action)
    facts = {"team": step.team, "teams": action.teams, **stated_deadline(action)}
    change.record(action, events.ESCALATED, actor=policy_actor(action.rule.name), **facts)
    change.notify(action, Notice.Reason.ESCALATED)
    if run := change.run_of(action):
        finalize.route_run(change, run)


def _time_out(change: Change, action: Action, outcome: OnTimeout, reason: str | None = None) -> None:
    actor = policy_actor(action.rule.name)
    change.notify(action, Notice.Reason.DEFAULTED)
    if outcome == OnTimeout.ABANDON:
        finalize.expire(change, action, ClosedReason.TIMEOUT, actor=actor, reason=reason)
        return
    verdict, final, comment = Verdict.REJECT, None, "Nobody answered in time."
    if outcome == OnTimeout.APPLY_RECOMMENDATION and (recommendation := action.terms.recommendation):
        verdict = Verdict(recommendation.verdict)
        comment = "Nobody answered in time, so the recommendation was applied."
        if verdict == Verdict.APPROVE and action.is_question:
            final = Proposal.recommended(action.asked)
    spot_checks.dropped(action)
    finalize.conclude(change, action, verdict, actor=actor, final=final, comment=comment, timed_out=True)


def _lapse(change: Change, subject: Subject) -> None:
    lost = ActionStatus.OUTCOME_UNKNOWN if isinstance(subject, Action) else RunStatus.STALLED
    change.move(subject, lost, actor=SYSTEM, cause="lease_lapsed")
    if isinstance(subject, Action) and _retries_by_itself(subject) and _can_be_claimed(change, subject):
        subject.automatic_retries += 1
        change.move(subject, ActionStatus.APPROVED, actor=SYSTEM, retry=subject.automatic_retries)
    elif not _retries_by_itself(subject) or isinstance(subject, Action):
        change.notify(subject, Notice.Reason.ATTENTION)


def _can_be_claimed(change: Change, action: Action) -> bool:
    run = change.run_of(action)
    return (not run or run.can_still_claim(action)) and not obstacles.to_approving(
        change.agent(action.agent_id)
    )


def _retries_by_itself(subject: Subject) -> bool:
    # Without a claim that lapsed, it was a restore that stalled it, and a person must look.
    within_limit = subject.automatic_retries < limits.AUTOMATIC_RETRIES
    return subject.idempotent and within_limit and subject.claim_key is not None
