"""The sole right to execute an action or resume a run. It is granted at most once by itself."""

import secrets
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Generic, NamedTuple

from approvals.db.fast_path import hot_queries, new_row
from approvals.domain.actors import Actor
from approvals.domain.inputs import ActionClaim, NextActionClaim, NextResumption, Renewal, Resumption
from approvals.domain.states import ActionStatus, RunStatus
from approvals.errors import Conflict
from approvals.formats import exact_json
from approvals.lifecycle import locks, obstacles, pauses
from approvals.lifecycle.change import Change, conflict, require_status, transition
from approvals.models import Action, Checkpoint, Claim, Run, Subject
from approvals.reads import documents, queries
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.access import S


class Grant(NamedTuple, Generic[S]):
    subject: S
    claim_id: str
    checkpoint: Checkpoint | None = None  # these two for a run
    park: Sequence[Action] = ()


@transition
def claim_action(change: Change, *, actor: Actor, action_id: Id, claim: ActionClaim) -> Grant[Action]:
    action = locks.lock(change, Action, actor, action_id)
    access.require_agent(actor, "claim")
    is_retry = _check_claim_id(action, claim.claim_id)
    if not is_retry:
        require_status(action, [ActionStatus.APPROVED], "claimed")
    run = change.run_of(action)
    if run and not (run.park == action.park and _is_live(run, claim.run_claim_id)):
        message = "A run's action is claimed only with the live run_claim_id of a resume of its own park."
        raise conflict(action, message, code="run_claim_required")
    if is_retry and claim.claim_id:
        return Grant(action, claim.claim_id)
    pauses.require_unpaused(change, actor.name)
    return Grant(action, _grant(change, action, actor, claim.claim_id, claim.lease_s))


@transition
def claim_next_action(change: Change, *, actor: Actor, claim: NextActionClaim) -> Grant[Action] | None:
    access.require_agent(actor, "claim")
    if earlier := _earlier_grant(change, Action, actor, claim.claim_id):
        return earlier
    if action := _first_free(change, hot_queries.lock_next_to_dispatch, actor.name, claim.kind):
        return Grant(action, _grant(change, change.hold(action), actor, claim.claim_id, claim.lease_s))
    return _earlier_grant(change, Action, actor, claim.claim_id)  # a twin of this request may have just won


@transition
def resume_run(change: Change, *, actor: Actor, run_id: Id, resumption: Resumption) -> Grant[Run]:
    run = locks.lock(change, Run, actor, run_id)
    access.require_agent(actor, "resume")
    claim_id = resumption.claim_id
    if not (claim_id and _check_claim_id(run, claim_id)):
        require_status(run, [RunStatus.READY], "resumed")
        _require_loadable(run, resumption)
        pauses.require_unpaused(change, actor.name)
        claim_id = _grant_run(change, run, actor, resumption)
    return _resumed(change, run, claim_id)


@transition
def resume_next_run(change: Change, *, actor: Actor, resumption: NextResumption) -> Grant[Run] | None:
    access.require_agent(actor, "resume")
    grant = _earlier_grant(change, Run, actor, resumption.claim_id)
    if not grant and (
        run := _first_free(
            change, hot_queries.lock_next_to_resume, actor.name, resumption.workflow, resumption.loadable
        )
    ):
        locks.hold_runs(change, [run])
        return _resumed(change, run, _grant_run(change, run, actor, resumption))
    grant = grant or _earlier_grant(change, Run, actor, resumption.claim_id)  # a twin may have just won
    return _resumed(change, grant.subject, grant.claim_id) if grant else None


@transition
def renew_claim(
    change: Change, model: type[Subject], *, actor: Actor, subject_id: Id, renewal: Renewal
) -> Subject:
    subject = locks.lock(change, model, actor, subject_id)
    access.require_agent(actor, "renew a claim")
    if not _is_live(subject, renewal.claim_id):
        raise not_held(subject, renewal.claim_id)
    subject.lease_ends_at = change.now + timedelta(seconds=renewal.lease_s)
    return subject


def is_holder(subject: Subject, claim_id: str | None) -> bool:
    """Whether this claim's report is still awaited, which it is for a while after its lease has lapsed."""
    return claim_id is not None and subject.claim_key == _key(subject.agent_id, claim_id)


def require_holder(subject: Subject, claim_id: str) -> None:
    if not is_holder(subject, claim_id):
        raise not_held(subject, claim_id)


def find(subject: Subject, claim_id: str) -> Claim | None:
    return Claim.objects.filter(key=_key(subject.agent_id, claim_id), subject_id=subject.id).first()


def is_repeat(subject: Subject, claim_id: str | None, receipt: str) -> bool:
    """Whether this very report already ended the claim."""
    if not claim_id or is_holder(subject, claim_id):
        return False
    claim = find(subject, claim_id)
    return claim is not None and claim.receipt == receipt


def end(change: Change, subject: Subject, receipt: str) -> None:
    if subject.claim_key:
        change.update(Claim(key=subject.claim_key, receipt=receipt), "receipt")
        subject.claim_key = None


def not_held(subject: Subject, claim_id: str) -> Conflict:
    if find(subject, claim_id):
        return conflict(subject, "This claim has ended.", code="claim_ended")
    return conflict(subject, f"No such claim was granted on this {subject.noun}.", code="unknown_claim")


def require_nothing_executing(change: Change, run: Run, actor: Actor) -> None:
    if obstacle := obstacles.to_ending(actor, change.park_of(run)):
        raise obstacle.refusal(run)


def _first_free(change: Change, query: Callable[..., list[S]], agent: str, *arguments: object) -> S | None:
    """A paused agent has no next job."""
    if change.agent(agent).paused_at:
        return None
    # If all are locked, wait for one: its holder may change nothing, and then no wake-up would follow.
    for skip_locked in (True, False):
        if found := query(agent, *arguments, skip_locked):
            return found[0]
    return None


def _resumed(change: Change, run: Run, claim_id: str) -> Grant[Run]:
    return Grant(run, claim_id, queries.checkpoint(run), change.park_of(run))


def _key(agent: str, claim_id: str) -> str:
    return exact_json.fingerprint([agent, claim_id])


def _is_live(subject: Subject, claim_id: str | None) -> bool:
    return subject.lease_ends_at is not None and is_holder(subject, claim_id)


def _bound_to(agent: str, claim_id: str | None) -> Claim | None:
    return hot_queries.claim.first(_key(agent, claim_id)) if claim_id else None


def _check_claim_id(subject: Subject, claim_id: str | None) -> bool:
    """True for the live grant's own id, False for a fresh one. Any other is refused."""
    if _is_live(subject, claim_id):
        return True
    if not (claim := _bound_to(subject.agent_id, claim_id)):
        return False
    if claim.subject_id == subject.id:
        raise conflict(subject, "This claim has ended.", code="claim_ended")
    raise conflict(subject, "This claim_id belongs to another grant. Send a fresh one.", code="claim_id_used")


def _earlier_grant(change: Change, model: type[S], actor: Actor, claim_id: str | None) -> Grant[S] | None:
    if not (claim_id and (claim := _bound_to(actor.name, claim_id))):
        return None
    if not model._default_manager.filter(id=claim.subject_id).exists():
        raise Conflict("This claim_id belongs to another grant. Send a fresh one.", code="claim_id_used")
    subject = locks.lock(change, model, actor, claim.subject_id)
    return Grant(subject, claim_id) if _check_claim_id(subject, claim_id) else None


def _require_loadable(run: Run, resumption: Resumption) -> None:
    if resumption.park not in {None, run.park}:
        raise conflict(run, f"This run is now at park {run.park}.", code="park_mismatch")
    if run.version is not None and run.version not in resumption.loadable:
        asked = "no version" if resumption.version is None else f"version {resumption.version}"
        raise conflict(
            run,
            f"This run was parked with version {run.version}; the caller has {asked}, and no migration.",
            code="version_mismatch",
            parked_version=documents.version(run),
            requested_version=resumption.version,
        )


def _grant_run(change: Change, run: Run, actor: Actor, resumption: Resumption | NextResumption) -> str:
    run.resumed_version = None if resumption.version is None else str(resumption.version)
    return _grant(change, run, actor, resumption.claim_id, resumption.lease_s)


def _grant(change: Change, subject: Subject, actor: Actor, claim_id: str | None, lease_s: int) -> str:
    claim_id = claim_id or secrets.token_urlsafe(24)
    subject.claim_key = _key(actor.name, claim_id)
    subject.lease_ends_at = change.now + timedelta(seconds=lease_s)
    change.insert(new_row(Claim, key=subject.claim_key, subject_id=subject.id))
    if isinstance(subject, Action):
        subject.was_claimed = True
    status = ActionStatus.EXECUTING if isinstance(subject, Action) else RunStatus.RUNNING
    change.move(subject, status, actor=actor, lease_s=lease_s)
    return claim_id
