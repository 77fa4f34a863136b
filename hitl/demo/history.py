"""What a colleague decided before the visitor came. All of it goes through the lifecycle."""

from pathlib import Path

from approvals import lifecycle
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE, Actor
from approvals.domain.asks import Ask
from approvals.domain.inputs import ActionResult, Decision
from approvals.domain.states import ActionStatus
from approvals.security import access
from approvals.web.review.insights.suggestions import ENOUGH_APPROVALS
from hitl.demo.agents import Document, SampleAgent
from hitl.demo.routine import CREDITS, RESTARTS, UPGRADES, ask_restart


def make(workspace: Path) -> None:
    """Rounds below 0 come before those that the agents go on to ask about."""
    colleague = access.person(people.add_user("colleague", actor=COMMAND_LINE))

    def play(agent: SampleAgent, ask: Document, **decision: object) -> None:
        actor = Actor("agent", agent.name, "api")
        action = lifecycle.park_action(actor=actor, ask=Ask.read(ask)).subject
        if decision:
            action = lifecycle.decide_action(
                actor=colleague, action_id=action.id, decision=Decision.read(decision)
            )
        if action.status == ActionStatus.APPROVED:
            detail = agent.act({"final_payload": ask["payload"]}, workspace)
            result = ActionResult.read({"status": "executed", "detail": detail})
            lifecycle.report_action(actor=actor, action_id=action.id, result=result)

    for round_ in range(-ENOUGH_APPROVALS, 0):
        play(UPGRADES, UPGRADES.ask(round_), verdict="approve")

    for round_ in (-3, -2):
        play(CREDITS, CREDITS.ask(round_), verdict="approve")
    play(CREDITS, CREDITS.ask(-1), verdict="reject", comment="This order was refunded in full already.")

    play(RESTARTS, ask_restart(0, "search"), verdict="approve", standing={"for_s": 8 * 3600, "uses": 10})
    for round_ in (1, 2, 3):
        play(RESTARTS, ask_restart(round_, "search"))
