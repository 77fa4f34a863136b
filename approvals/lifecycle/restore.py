"""After a restore. The original server may have gone on after the backup, so nothing may fire by itself."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import F, Q

from approvals.audit.append import record_configuration
from approvals.config import policy_states, standing
from approvals.db.batches import pages
from approvals.db.transactions import write_transaction
from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.states import ActionStatus, RunStatus
from approvals.lifecycle import deadlines
from approvals.lifecycle.change import Change, transition
from approvals.models import Action, Delivery, Notice, Run, StandingApproval, Subject

OpenCounts = Counter[str]  # how many open actions and runs are now in each status

_IN_DOUBT: dict[str, str] = {
    ActionStatus.APPROVED: ActionStatus.OUTCOME_UNKNOWN,
    ActionStatus.EXECUTING: ActionStatus.OUTCOME_UNKNOWN,
    RunStatus.READY: RunStatus.STALLED,
    RunStatus.RUNNING: RunStatus.STALLED,
}
_PARK_HAS_ENDED = Q(run__closed_at__isnull=False) | Q(run__park__gt=F("park"))


def take_over_backup(*, actor: Actor, backup_made_at: str, source_stopped: bool) -> OpenCounts:
    """Call in the transaction that loaded the backup, before any deadline can be applied."""
    doubts = OpenCounts()
    with write_transaction():
        backup = {"made_at": backup_made_at, "source_stopped": source_stopped}
        record_configuration(ConfigEvent.BACKUP_RESTORED, actor=actor, name="backup", after=backup)
        standing.end(StandingApproval.objects.all(), standing.Ending.RESTORED, actor=actor)
        if source_stopped:
            return doubts
        policy_states.forget_all_trust()  # a policy may have been suspended since
        # An approval whose park had ended could not have been claimed since.
        actions = Action.objects.exclude(_PARK_HAS_ENDED, status=ActionStatus.APPROVED)
        for subjects in (actions, Run.objects.all()):
            for page in pages(subjects.filter(closed_at=None)):
                _put_in_doubt(page, actor)
                doubts.update(subject.status for subject in page)
    return doubts


@transition
def _put_in_doubt(change: Change, subjects: Sequence[Subject], actor: Actor) -> None:
    halted = []
    for subject in map(change.hold, subjects):
        # With no claim that could lapse, not even what is idempotent is offered again.
        subject.restored_at, subject.claim_key = change.now, None
        change.record(subject, events.RESTORED, actor=actor)
        if status := _IN_DOUBT.get(subject.status):
            change.move(subject, status, actor=actor, cause="restored")
            change.notify(subject, Notice.Reason.ATTENTION)
        if isinstance(subject, Action) and subject.is_pending:
            deadlines.forbid_default_approval(subject)
        else:
            halted.append(subject.id)

    # A receiver could take one for a go-ahead, since the decision in it still says "approve".
    webhooks = Delivery.objects.filter(medium=Delivery.Medium.WEBHOOK, state=Delivery.State.WAITING)
    webhooks.filter(Q(action__in=halted) | Q(run__in=halted)).update(
        state=Delivery.State.DROPPED, due_at=None, lease=None, remark="It was restored from a backup."
    )
