"""Which actions may be approved in bulk. Any that a person may decide can be rejected in bulk.

The API refuses only a question, or what needs a passkey. The desk also leaves out whatever its bulk page
cannot show in full, and spot checks, which are worth something only if they are read.
"""

from django.db.models import QuerySet
from django.db.models.functions import Length

from approvals.domain.actors import Actor
from approvals.domain.allowances import ReviewReason
from approvals.domain.states import Verdict
from approvals.errors import Unacceptable
from approvals.lifecycle import obstacles
from approvals.models import Action
from approvals.security import access

_LONGEST_SHOWN = 6000  # characters of an ask


def require_eligible(action: Action, verdict: Verdict) -> None:
    """The check of every bulk decision, from the API or the desk."""
    if verdict == Verdict.APPROVE and action.is_question:
        raise Unacceptable.at("answer", "a question cannot be approved in bulk")


def with_ask_size(actions: QuerySet[Action]) -> QuerySet[Action]:
    """Adds what the functions below need, without loading any ask."""
    return actions.select_related("agent").annotate(ask_size=Length("ask__body"))


def can_show_ask(action: Action) -> bool:
    """False after an edit too, since the ask is then not what would run."""
    return not (_is_long(action) or action.revision or action.erased_at)


def why_left_out(actor: Actor, action: Action) -> str | None:
    """Why the desk's bulk approval skips this pending action. `decide_action` still checks the rest."""
    if not access.is_routed_to(actor, action):
        return access.only_members(action, "decide this")
    if obstacle := obstacles.to_approving_as(actor, action) or obstacles.to_approving(action.agent):
        return obstacle.message
    if obstacle := obstacles.to_approving_without_passkey(action):
        return obstacle.message
    if action.review_reason == ReviewReason.SPOT_CHECK:
        return "This is a spot check, so it must be read and approved on its own page."
    if action.is_question:
        return "This is a question, so it needs an answer of its own."
    if action.revision:
        return "Someone has edited this, so it must be approved from its own page."
    if actor.name in action.approvers:
        return "You have approved this already. It is waiting for someone else to do so too."
    if _is_long(action):
        return "This is too long to show here, so it must be approved from its own page."
    if action.attachments:
        return "This has files to look at, so it must be approved from its own page."
    return None


def _is_long(action: Action) -> bool:
    return (vars(action)["ask_size"] or 0) > _LONGEST_SHOWN
