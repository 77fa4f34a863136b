import pytest

from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Agent, PolicyState, StandingApproval
from tests.harness.records import refused, shown
from tests.integration.allowances import covered, grant, suspend
from tests.integration.audit.history import faults, fresh, sweep
from tests.integration.operations.backup.copying import lose_and_restore


@pytest.mark.slow
@pytest.mark.parametrize("source_stopped", [False, True])
def test_standing_approvals_end_and_whatever_holds_an_agent_back_stays(cast, clock, file, source_stopped):
    held = cast.other_agent.park()
    pauses.pause(cast.other_agent.name, actor=COMMAND_LINE)
    clock.move_to(held.expires_at)
    sweep()
    spot_check, _ = suspend(cast), grant(cast)
    earlier = covered(cast)
    assert cast.agent.park(kind="once").status == earlier.status == "approved"
    Agent.objects.filter(name=cast.agent.name).update(most_pending=3)

    lose_and_restore(file, source_stopped=source_stopped)
    sweep()

    assert (StandingApproval.objects.get().ending, covered(cast).status) == ("restored", "pending")
    assert shown(earlier)["decision"]["standing"]["granted_by"] == "reviewer"
    assert [cast.agent.park(kind=kind).review_reason for kind in ("small", "once")] == ["suspended", "limit"]
    assert PolicyState.objects.get(name="Small").suspended_by == spot_check
    with refused(429, "too_many_pending"):
        cast.agent.park()
    with refused(429, "agent_paused"):
        cast.other_agent.park()
    assert fresh(held).is_held
    pauses.resume(cast.other_agent.name, actor=COMMAND_LINE)
    sweep()
    assert (fresh(held).is_held, fresh(held).status, faults()) == (False, "pending", [])
