"""What both protocols say about an action, and how they wait for one."""

from importlib.metadata import PackageNotFoundError, version

from approvals.domain.states import ActionStatus
from approvals.models import Action
from approvals.reads import queries
from approvals.realtime import long_poll
from approvals.security import access

LONGEST_WAIT_S = 86_400

try:
    SERVER_VERSION = version("hitl-approvals")
except PackageNotFoundError:  # run from a checkout that was not installed
    SERVER_VERSION = "0"


def once_settled(
    caller: access.Caller, watch: long_poll.Watch, action_id: str, seconds: float
) -> Action | None:
    """One attempt of a wait: the action as it stands, or None while the wait goes on."""
    watch.follow(caller, f"action:{queries.parse_id(Action, action_id)}", seconds=seconds)
    action = queries.get(Action, caller.actor, action_id)
    return None if action.is_pending and watch.hold() else action


def standing(action: Action) -> str:
    """Where the action stands, in a sentence for a model."""
    match action.status:
        case ActionStatus.PENDING:
            verb = "answer" if action.is_question else "approve or reject"
            return f"Still pending: a person in {' or '.join(action.teams)} must {verb} it. Do not act yet."
        case ActionStatus.APPROVED if action.is_question:
            return "Answered: see the decision's answer."
        case ActionStatus.APPROVED if action.was_edited:
            return (
                "Approved with edits: the decision's final_payload and final_preview replace what you sent."
            )
        case ActionStatus.APPROVED:
            return "Approved."
        case ActionStatus.REJECTED if action.changes_requested:
            return "Changes were requested: do not act. Follow the decision's comment, and ask again."
        case ActionStatus.REJECTED:
            return "Rejected: do not act, and do not look for another way. See the decision's comment."
        case ActionStatus.EXPIRED:
            return f"Expired ({action.closed_reason}): there is no approval, so do not act."
    return f"The approval has been used, and the action is {action.status}. Do not execute it again."
