"""Why an action or a run needs attention, and what its reader can do about it."""

from functools import cached_property

from approvals.domain.actors import Actor
from approvals.lifecycle import obstacles
from approvals.lifecycle.obstacles import Obstacle
from approvals.models import Action, Run, Subject
from approvals.reads import queries
from approvals.security import access, deciders
from approvals.security.teams import deciding_teams


class Attention:
    def __init__(self, actor: Actor, subject: Subject) -> None:
        self._actor = actor
        self._subject = subject

    @cached_property
    def buttons(self) -> dict[str, str]:
        """The label of each intent that the lifecycle would carry out now."""
        subject, buttons = self._subject, {}
        if not access.may_resolve(self._actor, subject):
            return {}
        if subject.awaits_acknowledgement:
            buttons["acknowledge"] = "Acknowledge"
        if not subject.is_unresolved:
            return buttons
        if isinstance(subject, Action):
            buttons |= {"executed": "It ran", "execute_failed": "It failed"}
        elif not obstacles.to_ending(self._actor, self._park):
            buttons |= {"completed": "It completed", "failed": "It failed"}
        if not self.obstacle:
            buttons["retry"] = "Resume it again" if isinstance(subject, Run) else "It did not run: retry"
        return buttons

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """Why something pending cannot be approved, or something unresolved cannot be tried again."""
        subject = self._subject
        if isinstance(subject, Action) and subject.is_pending:
            return obstacles.to_approving(subject.agent)
        if not subject.is_unresolved:
            return None
        if isinstance(subject, Action):
            return obstacles.to_retrying(subject, subject.run) or obstacles.to_approving(subject.agent)
        return obstacles.to_resuming(self._actor, self._park) or obstacles.to_approving(subject.agent)

    @property
    def blocker(self) -> Action | None:
        """The action to resolve first, if the reader may open it."""
        action = self.obstacle.action if self.obstacle else None
        return action if action and access.may_see(self._actor, action) else None

    @cached_property
    def shortfall(self) -> int:
        subject = self._subject
        return deciders.shortfall(subject) if isinstance(subject, Action) and subject.is_pending else 0

    @property
    def teams(self) -> list[str]:
        """The routed teams that may decide."""
        return deciding_teams(self._subject.teams)

    @cached_property
    def _park(self) -> list[Action]:
        return queries.latest_parks([self._subject]) if isinstance(self._subject, Run) else []
