"""The client's exceptions. Pickles name this module, so it keeps its name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hitl_client._records import Action, Run


class HitlError(Exception):
    """The base of every error that this package raises."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Task queues pickle errors, and the default would call our constructors with the message.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class ConfigurationError(HitlError):
    """A setting, gate or workflow is missing or declared wrongly."""


class InvalidValue(HitlError, ValueError):
    """A value cannot be sent as JSON, or does not fit a gated function's signature."""


class Unavailable(HitlError):
    """The server stayed out of reach, or busy, for as long as the client kept trying.

    `code` is `agent_paused` or `too_many_pending` if that was why, and otherwise None.
    """

    code: str | None = None


class BadResponse(HitlError):
    """Something answered, but not as a hitl server does."""


class InvalidSignature(HitlError):
    """A webhook was not signed, recently, with this agent's secret."""


class Refused(HitlError):
    """The server refused a request. `code` names the cause, and `document` is its whole answer."""

    def __init__(self, status: int, document: Mapping[str, Any]) -> None:
        super().__init__(document.get("message") or document["error"])
        self.status = status
        self.code: str = document["error"]
        self.document = document


class Unauthorized(Refused):
    """The key is unknown or revoked, or may not do this."""


class NotFound(Refused):
    """This agent has no such action, run or file."""


class Conflict(Refused):
    """The state of the action or run does not allow the call."""


class _AboutAction(HitlError):
    def __init__(self, action: Action, what: str) -> None:
        super().__init__(f'"{action.title}" {what}')
        self.action = action


class NotApproved(_AboutAction):
    """There is no approval to act on, so nothing was run."""


class Rejected(NotApproved):
    """A reviewer or a policy said no."""

    def __init__(self, action: Action) -> None:
        decision = action.decision
        self.comment = decision.comment if decision else None
        self.changes_requested = bool(decision and decision.changes_requested)
        what = "was sent back for changes" if self.changes_requested else "was rejected"
        who = f" by {decision.decided_by}" if decision and decision.decided_by else ""
        super().__init__(action, f"{what}{who}: {self.comment}" if self.comment else f"{what}{who}.")


class Expired(NotApproved):
    """Nobody answered in time, or the action was withdrawn."""

    def __init__(self, action: Action) -> None:
        super().__init__(action, f"expired ({action.closed_reason}).")


class StillPending(NotApproved):
    """Nobody had answered when the caller stopped waiting."""

    def __init__(self, action: Action) -> None:
        super().__init__(action, "has not been answered.")


class AlreadyUsed(_AboutAction):
    """The approval was claimed before. `action.status` says what came of that."""

    def __init__(self, action: Action) -> None:
        detail = f": {action.result_detail}" if action.result_detail else "."
        super().__init__(action, f"was claimed before, and is {action.status}{detail}")


class Unreported(_AboutAction):
    """The function **did run**, and returned `result`, but the server has not recorded that."""

    def __init__(self, action: Action, result: Any, cause: HitlError) -> None:
        super().__init__(action, f"was executed, but reporting that failed: {cause}")
        self.result = result


class NotRun(HitlError):
    """A gated body was not run. The server knows a result's detail by this name, so it must not change."""

    reported = False  # once it is, any body that it escapes from did run


class FileChanged(NotRun):
    """An attached file is no longer what the reviewer was shown, or cannot be read, so nothing was run."""

    action_id: str | None = None  # once it was claimed


class UnsafeShape(ConfigurationError):
    """An agent is built so that an approval could not be tied to what would run. It was not run."""

    def __init__(self, shape: str, way_round: str) -> None:
        super().__init__(f"{shape}, so an approval could not be tied to what would run. {way_round}")
        self.shape = shape
        self.way_round = way_round


class ConversationParked(HitlError):
    """A new turn was not taken, because the conversation's last one, `run`, has not ended."""

    def __init__(self, run: Run) -> None:
        way = "Try again once it has ended" + (
            "" if run.status == "running" else ', or pass if_parked="withdraw"'
        )
        super().__init__(f"This conversation waits on run {run.id}, which is {run.status}. {way}.")
        self.run = run


class ClaimLost(HitlError):
    """The lease ran out, so this process may start nothing more under it."""


class CannotLoad(HitlError):
    """This workflow cannot read a run's checkpoint."""

    def __init__(self, run: Run, reason: str) -> None:
        super().__init__(f"Run {run.id} of {run.workflow} cannot be loaded: {reason}")
        self.run = run
        self.reason = reason


def describe(error: BaseException) -> str:
    """An error as one passage of text, short enough for a result's `detail`."""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return text[:2000]
