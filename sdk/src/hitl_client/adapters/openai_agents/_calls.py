"""The calls that a parked agent waits on, and how each finds its approval."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents import Agent, RunContextWrapper

from hitl_client._errors import NotRun
from hitl_client._io import ASYNC
from hitl_client._json import Json
from hitl_client._last_check import Approvals, Call
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims
from hitl_client.adapters._notices import not_run
from hitl_client.adapters._shield import CallShield
from hitl_client.adapters._values import displayable, with_plain_floats
from hitl_client.adapters.openai_agents._internals import Waiting, key_of


@dataclass
class ParkedCalls:
    """`names` is known before the state is restored, and the rest once the run is claimed."""

    names: Sequence[tuple[str, str]] = ()  # of the agent and the tool
    approved: list[tuple[Waiting, Action]] = field(default_factory=list)  # and not yet taken
    hosted: set[str | None] = field(default_factory=set)  # the ids that the provider may get a yes for
    claims: Claims | None = None
    shield: CallShield = field(default_factory=CallShield)

    @property
    def approvals(self) -> Approvals:
        return self.claims.approvals if self.claims else Approvals()


@dataclass(frozen=True)
class CallsToTool:
    """The calls to one tool of one agent."""

    calls: ParkedCalls
    agent: Agent[Any]
    name: str

    @property
    def parked(self) -> bool:
        return (self.agent.name, self.name) in self.calls.names

    def approved(self, context: RunContextWrapper[Any], call_id: str) -> tuple[Waiting, Action] | None:
        """The approval that was given for this very call, if it has not been taken."""
        return next((pair for pair in self.calls.approved if pair[0].key == key_of(context, call_id)), None)

    def is_gated(self, needs_approval: object, context: RunContextWrapper[Any], call_id: str) -> bool:
        """Unless its condition let it through. A hook can tell the SDK that a call is approved."""
        return bool(
            needs_approval is True
            or self.approved(context, call_id)
            or context.is_tool_approved(self.name, call_id)
        )

    def if_not_taken(self, context: RunContextWrapper[Any], call_id: str, why: str) -> None:
        if pair := self.approved(context, call_id):
            self.calls.approvals.leave_unused(pair[1], why)

    def take(
        self,
        context: RunContextWrapper[Any],
        call_id: str | None,
        arguments: Any,
        convert: Callable[[Json], Any],
    ) -> Action:
        """Raises `NotRun`, worded for the model."""
        call = Call(self.name, arguments, convert, scope=id(self.agent), hint=key_of(context, call_id))
        try:
            action = self.calls.approvals.take(call)
        except NotRun as stopped:
            raise NotRun(not_run(stopped)) from None
        self.calls.approved = [pair for pair in self.calls.approved if pair[1] is not action]
        return action

    async def run(
        self,
        action: Action,
        work: Callable[[], Awaitable[Any]],
        *,
        record: Callable[[Any], Json] = displayable,
        as_result: Callable[[str], Any] = str,
    ) -> Any:
        assert self.calls.claims
        claimed = self.calls.claims.call(
            ASYNC, action, work, record=record, replay=with_plain_floats, as_result=as_result
        )
        return await self.calls.shield.run(claimed)
