"""Why an action or a run needs attention, and what its reader can do about it."""

from functools import cached_property

from approvals.domain.actors import Actor
from approvals.lifecycle import obstacles
from approvals.lifecycle.assign import why_not_reroutable
from approvals.lifecycle.obstacles import Obstacle
from approvals.models import Action, Run, Subject
from approvals.reads import queries, wording
from approvals.security import access, passkeys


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
            personal = access.may_decide(self._actor, subject) and obstacles.to_approving_as(
                self._actor, subject
            )
            return personal or obstacles.to_approving(subject.agent) or self._to_confirming
        if not subject.is_unresolved:
            return None
        if isinstance(subject, Action):
            in_the_way = obstacles.to_retrying(self._actor, subject, subject.run)
        else:
            in_the_way = obstacles.to_resuming_by(self._actor, self._park)
        return in_the_way or obstacles.to_approving(subject.agent) or self._to_confirming

    @property
    def must_add_passkey(self) -> bool:
        return bool(self.obstacle and self.obstacle is self._to_confirming and not passkeys.why_unavailable())

    @property
    def passkey_origin(self) -> str | None:
        """Where the page must be open, if its reader could approve or retry this with a passkey."""
        return passkeys.origin() if self._would_confirm and not self.obstacle else None

    @property
    def blocker(self) -> Action | None:
        """The action to resolve first, if the reader may open it."""
        action = self.obstacle.action if self.obstacle else None
        return action if action and access.may_see(self._actor, action) else None

    @cached_property
    def shortfall(self) -> str:
        """Whom a pending action lacks, if too few people can decide it."""
        subject = self._subject
        return wording.lacking(subject) if isinstance(subject, Action) and subject.is_pending else ""

    @property
    def deciders(self) -> str:
        """Who may decide, in words."""
        return access.whoever_is_reached(self._subject.routes)

    @property
    def can_be_rerouted(self) -> bool:
        return isinstance(self._subject, Action) and not why_not_reroutable(self._subject)

    @cached_property
    def _would_confirm(self) -> Action | None:
        """The subject, if it needs a passkey and is this person's to decide or resolve."""
        actor, action = self._actor, self._subject
        if not (isinstance(action, Action) and action.rule.confirm):
            return None
        is_theirs = (
            access.may_resolve(actor, action) if action.is_unresolved else access.may_decide(actor, action)
        )
        return action if is_theirs else None

    @cached_property
    def _to_confirming(self) -> Obstacle | None:
        return obstacles.to_confirming(self._actor, self._would_confirm) if self._would_confirm else None

    @cached_property
    def _park(self) -> list[Action]:
        return queries.latest_parks([self._subject]) if isinstance(self._subject, Run) else []
