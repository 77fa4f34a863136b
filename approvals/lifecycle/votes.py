"""The approvals of a pending action. Each counts only while its giver could still give it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models.signals import m2m_changed, post_delete, post_save

from approvals.audit.append import lock_configuration
from approvals.domain import events, quorum
from approvals.domain.actors import SYSTEM, Actor
from approvals.domain.states import Verdict
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, transition
from approvals.models import Action, Notice, Passkey
from approvals.models.actions import PARTLY_APPROVED, Vote
from approvals.security.requesters import Directory
from approvals.security.teams import deciding_memberships

_Memberships = Mapping[int | None, Collection[str]]


def cast(action: Action, actor: Actor, verdict: Verdict, receipt: str) -> Vote:
    """It counts for the teams that its giver is in now. Joining another later approves nothing by itself."""
    vote: Vote = {"user": actor.user_id, "name": actor.name, "verdict": verdict, "receipt": receipt}
    if action.rule.also:
        vote["counts_for"] = sorted(quorum.options_of(action.demands, actor.user_id, actor.teams))
    return vote


def replace(change: Change, action: Action, votes: list[Vote]) -> None:
    """A team that had done its part is told if the action comes back to it."""
    before = set(action.awaited_routes)
    action.votes = votes
    if set(action.awaited_routes) - before:
        change.notify(action, Notice.Reason.NEW)


def teams_of_givers(action: Action) -> _Memberships:
    return _memberships([vote["user"] for vote in action.votes])


def recount(change: Change, action: Action) -> None:
    """What lapses is gone for good, so that no change of membership can complete an action."""
    if not (action.is_pending and action.votes):
        return
    lock_configuration()  # so that a change of people either comes first, or waits for this decision
    kept = {vote["user"]: vote for vote in action.votes}
    for vote, still in _lapses(action, teams_of_givers(action), Directory.about(action)):
        change.record(action, events.APPROVAL_LAPSED, actor=SYSTEM, approver=vote["name"], counts_for=still)
        if still:
            kept[vote["user"]] = vote | {"counts_for": still}
        else:
            del kept[vote["user"]]
    replace(change, action, list(kept.values()))


def recount_all() -> None:
    """Keeps queues and documents true. No decision depends on it, since each approval counts again."""
    for action in with_lapsed_approvals():
        _recount(action.id)


def with_lapsed_approvals() -> list[Action]:
    """The pending actions that a recount would change. It takes no lock."""
    columns = ("agent", "audience", "frozen_policy", "step", "votes", "requested_by", "requester_ids")
    if not (actions := list(Action.objects.filter(PARTLY_APPROVED).only(*columns))):
        return []
    memberships, directory = _memberships(None), Directory()
    return [action for action in actions if any(_lapses(action, memberships, directory))]


def connect() -> None:
    """Signals, because the admin, single sign-on and commands all save people and teams on their own."""
    post_save.connect(_person_saved, sender=User)
    post_delete.connect(_someone_left, sender=User)
    post_delete.connect(_someone_left, sender=Group)
    post_delete.connect(_someone_left, sender=Passkey)
    m2m_changed.connect(_membership_changed, sender=User.groups.through)


@transition
def _recount(change: Change, action_id: UUID) -> None:
    recount(change, locks.lock(change, Action, SYSTEM, action_id))


def _lapses(action: Action, teams: _Memberships, directory: Directory) -> Iterator[tuple[Vote, list[str]]]:
    """Each approval that counts for less than it did, and the demands that it still counts for."""
    excluded, demands = directory.excluded(action), action.demands
    for vote in action.votes:
        user_id, given = vote["user"], action.counts_for(vote)
        still = given & quorum.options_of(demands, user_id, () if user_id in excluded else teams[user_id])
        if "passkey" in vote and not Passkey.objects.filter(id=vote["passkey"]).exists():
            still = frozenset()  # it may have been removed because it was in the wrong hands
        if still != given:
            yield vote, sorted(still)


def _memberships(user_ids: Collection[int] | None) -> _Memberships:
    rows = deciding_memberships() if user_ids is None else deciding_memberships().filter(user__in=user_ids)
    teams: dict[int | None, set[str]] = defaultdict(set)
    for user_id, team in rows.values_list("user", "group__name"):
        teams[user_id].add(team)
    return teams


def _person_saved(instance: User, **kwargs: Any) -> None:
    if not instance.is_active:
        _someone_left()


def _membership_changed(action: str, pk_set: set[int] | None, **kwargs: Any) -> None:
    if action == "post_clear" or (action == "post_remove" and pk_set):
        _someone_left()


def _someone_left(**kwargs: Any) -> None:
    # After the commit, since an action's lock comes before the configuration's.
    transaction.on_commit(recount_all, robust=True)
