"""Who is told of what."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from approvals.domain import audiences
from approvals.domain.audiences import Route
from approvals.domain.policies import Requester, Rule
from approvals.models import Notice

COLUMNS = ("audience", "awaited", "frozen_policy", "requester_ids")

_CALLS_FOR_APPROVAL = {Notice.Reason.NEW, Notice.Reason.ESCALATED, Notice.Reason.REMINDER}


class Addressees(NamedTuple):
    """Those whom one notice concerns."""

    routes: Sequence[Route]
    left_out: Collection[int] = ()  # the ids of people

    @classmethod
    def of(
        cls,
        reason: str,
        audience: str,
        awaited: str | None = None,
        frozen_policy: str | None = None,
        requester_ids: Sequence[int] | None = None,
    ) -> Self:
        """From an action's `COLUMNS`, or a run's audience. Nobody is asked whose approval would not count."""
        if reason not in _CALLS_FOR_APPROVAL:
            return cls(audiences.routes_in(audience))
        excludes = frozen_policy and Rule.thaw(frozen_policy).requester == Requester.EXCLUDED
        return cls(audiences.routes_in(awaited or audience), (requester_ids or ()) if excludes else ())

    @property
    def teams(self) -> set[str]:
        return {route.team for route in self.routes}


class Recipient(NamedTuple):
    """A person, a device or a channel, as part of one team, or with None of every team."""

    id: int
    team: str | None
    muted: Sequence[str]  # the reasons that they do not want, or are not told
    is_person: bool = False  # so `id` is a user's. A channel hears nothing that is for one member alone.
    owner_id: int | None = None  # of a device, which hears what its owner would

    def wants(self, reason: str, addressees: Addressees) -> bool:
        user_id = self.id if self.is_person else self.owner_id
        if reason in self.muted or user_id in addressees.left_out:
            return False
        return self.team is None or any(route.reaches(user_id, [self.team]) for route in addressees.routes)
