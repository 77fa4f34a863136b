"""Whatever stands between a model's call and a Pydantic AI tool, only what was approved runs."""

from datetime import date
from itertools import count
from typing import Annotated
from uuid import UUID, uuid4

import anyio
import pytest
from pydantic import BaseModel, Field, SecretStr
from pydantic.json_schema import SkipJsonSchema
from pydantic_agent import scripted_model
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    FunctionToolset,
    ModelResponse,
    RunContext,
    Tool,
    ToolCallPart,
    ToolOutput,
    UsageLimits,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.models.function import FunctionModel

from hitl_client import CannotLoad, UnsafeShape
from hitl_client.adapters.pydantic_ai import DurableAgent
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SECRET, YES, crash_once, failing_beside_slow
from tests.acceptance.sdk.adapters.test_pydantic_ai import agent_with, start
from tests.acceptance.sdk.adapters.test_pydantic_ai_toolsets import (
    HUNDRED,
    in_cents,
    refunding,
    twice,
    with_toolset,
)

pytestmark = pytest.mark.one_database


def hook(name, change=in_cents):
    async def changing(self, ctx, *, call, tool_def, args, handler=None):
        return await handler(change(args)) if handler else change(args)

    return type("Hook", (AbstractCapability,), {name: changing})()


def amounts(desk, run):
    return [action["payload"]["amount"] for action in desk.actions(run)]


@pytest.mark.parametrize("name", ["before_tool_validate", "after_tool_validate"])
def test_a_reviewer_sees_what_a_validation_hook_made_of_the_arguments(desk, name):
    fired = []
    support, run = start(agent_with(refunding(fired), HUNDRED, capabilities=[hook(name)]))
    assert amounts(desk, run) == [10000]
    assert desk.finish(support, run, YES).status == "completed"
    assert (fired, desk.statuses(run)) == ([10000], ["executed"])


@pytest.mark.parametrize(
    ("name", "decision", "cents"), [("before_tool_execute", YES, 10000), ("wrap_tool_execute", EDIT, 4000)]
)
def test_a_call_that_a_later_hook_changes_is_asked_again_as_it_would_run(desk, name, decision, cents):
    fired = []
    support, run = start(agent_with(refunding(fired), HUNDRED, capabilities=[hook(name)]))
    assert desk.finish(support, run, decision).status == "parked"
    first = desk.reviewer.read(f"/actions/{run.actions[0].id}")
    assert first["result_detail"].startswith("NotRun: refund was about to run with other arguments")
    assert (fired, amounts(desk, run)) == ([], [cents])
    ended = desk.finish(support, run, YES)
    assert (ended.status, fired) == ("completed", [cents])
    assert "receipt" in ended.result
    assert ('"amount": 40}' in ended.result) == (decision is EDIT)


def test_a_hook_that_never_gives_the_same_arguments_is_not_asked_about_for_ever(desk):
    fired, more = [], count(101)
    drifting = hook("before_tool_execute", lambda args: {**args, "amount": next(more)})
    support, run = start(agent_with(refunding(fired), HUNDRED, capabilities=[drifting]))
    desk.finish(support, run, YES)
    assert "This call was not run" in desk.finish(support, run, YES).result
    assert fired == []


class Refund(BaseModel):
    amount: int
    on: date = date(2030, 1, 1)
    key: UUID = Field(default_factory=uuid4)


def test_a_change_inside_a_tools_only_parameter_is_seen(desk):
    fired = []

    def refund(request: Refund):
        fired.append(request.amount)

    def in_place(args):
        args["request"].amount *= 100
        return args

    agent = agent_with(
        refund, [("refund", {"amount": 100})], capabilities=[hook("before_tool_execute", in_place)]
    )
    support, run = start(agent)
    desk.finish(support, run, YES)
    assert fired == []


def test_defaults_dates_aliases_and_the_context_are_not_changes(desk):
    fired = []

    def refund(
        context: RunContext,
        what: Refund,
        pin: SecretStr,
        to: Annotated[str, Field(alias="To")],
        fee: float = 0.1,
    ):
        fired.append((what.amount, what.on, pin.get_secret_value(), to, fee))

    given = '{"what": {"amount": "7", "on": "2031-02-03"}, "pin": "1234", "To": "ann"}'
    support, run = start(agent_with(refund, [("refund", given)]))
    desk.finish(support, run, YES)
    assert fired == [(7, date(2031, 2, 3), "1234", "ann", 0.1)]


@pytest.mark.parametrize("name", ["before_tool_validate", "before_tool_execute"])
def test_a_hook_can_fill_in_a_hidden_parameter_which_is_never_shown(desk, name):
    fired = []

    def refund(order: str, amount: int, token: SkipJsonSchema[str] = ""):
        fired.append((amount, token))

    filling = hook(name, lambda args: {**args, "token": SECRET})
    support, run = start(agent_with(refund, HUNDRED, capabilities=[filling]))
    desk.finish(support, run, EDIT)
    assert fired == [(40, SECRET)]
    assert SECRET not in desk.all_shown(run)


def only_if_approved(ctx, **given):
    if not ctx.tool_call_approved:
        raise ApprovalRequired


class Asking(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        only_if_approved(ctx)
        return args


@pytest.mark.parametrize(("validator", "capabilities"), [(only_if_approved, []), (None, [Asking()])])
def test_a_validator_or_a_hook_can_ask_for_the_approval(desk, validator, capabilities):
    tool = Tool(refunding(fired := []), args_validator=validator)
    support, run = start(Agent(scripted_model(*HUNDRED), tools=[tool], capabilities=capabilities))
    desk.finish(support, run, EDIT)
    assert (fired, desk.statuses(run)) == ([40], ["executed"])


def test_a_capability_that_retries_cannot_run_a_call_twice(desk):
    class Retrying(AbstractCapability):
        async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
            return await twice(handler, args)

    fired = []
    support, run = start(agent_with(refunding(fired), HUNDRED, capabilities=[Retrying()]))
    assert desk.finish(support, run, YES).status == "completed"
    assert fired == [100]


def test_a_tool_that_times_out_has_failed(desk):
    async def refund(order: str, amount: int):
        await anyio.sleep_forever()

    support, run = start(with_toolset(FunctionToolset([refund], timeout=0.01, requires_approval=True)))
    [action] = desk.finish(support, run, YES).actions
    assert (action.status, action.result_detail) == (
        "execute_failed",
        "ToolRetryError: Timed out after 0.01 seconds.",
    )


def test_a_hook_that_stops_waiting_has_failed_the_call_and_the_run_ends(desk):
    class Impatient(AbstractCapability):
        async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
            with anyio.move_on_after(0.05):
                await handler(args)
            return "Too slow."

    async def refund(order: str, amount: int):
        await anyio.sleep_forever()

    support, run = start(agent_with(refund, HUNDRED, capabilities=[Impatient()]))
    assert (desk.finish(support, run, YES).result, desk.statuses(run)) == ("Too slow.", ["execute_failed"])


def test_an_approved_call_finishes_though_another_one_fails_the_run(desk):
    support, run = start(agent_with(failing_beside_slow()))
    assert desk.finish(support, run, YES, YES).status == "failed"
    assert desk.statuses(run) == ["execute_failed", "executed"]


def test_what_hooks_redact_stays_off_the_server_and_a_retry_does_not_redact_it_again(desk):
    class Redacting(AbstractCapability):
        async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
            return f"Paid to …{result.get_secret_value()[-2:]}" if result else "It failed."

        async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
            return None

    def refund(order: str, amount: int):
        if order == "B-2":
            raise ValueError(SECRET)
        return SecretStr(SECRET)

    support, run = start(agent_with(refund, capabilities=[Redacting()]), on_finish=crash_once())
    desk.decide(run, YES, YES)
    desk.crash_and_retry(support, run)
    ended = support.resume(run.id)
    assert "Paid to …rs" in ended.result
    assert ended.actions[0].result == {"output": "Paid to …rs"}
    assert desk.statuses(run) == ["executed", "execute_failed"]
    assert SECRET not in desk.all_shown(run)


def test_a_handlers_yes_is_not_a_persons_in_any_turn(desk):
    fired = []
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    again = FunctionModel(lambda *_: ModelResponse([ToolCallPart(*HUNDRED[0], "same-id")]))
    agent = Agent(again, tools=[Tool(refunding(fired), requires_approval=True)], capabilities=[handler])
    support, run = start(agent, options=lambda _: {"usage_limits": UsageLimits(request_limit=2)})
    assert (fired, amounts(desk, run)) == ([], [100])
    assert (desk.finish(support, run, EDIT).status, fired) == ("parked", [40])


@pytest.mark.parametrize("output_type", [str, [str, DeferredToolRequests]])
@pytest.mark.parametrize("caller", ["tool delegate", "output function"])
def test_a_delegate_that_needs_an_approval_is_refused(desk, caller, output_type):
    fired = []
    helper = agent_with(refunding(fired), HUNDRED, output_type=output_type)

    async def delegate():
        return (await helper.run("Refund it.")).output

    how = (
        {"tools": [delegate]} if "tool" in caller else {"output_type": ToolOutput(delegate, name="delegate")}
    )
    with pytest.raises(
        UnsafeShape, match=rf"{caller}.* runs another agent.*Give the gated tool to the outer"
    ):
        start(Agent(scripted_model(("delegate", {})), **how))
    assert fired == []


@pytest.mark.parametrize(
    "build",
    [
        lambda refund: Agent(scripted_model(*HUNDRED), tools=[Tool(refund, requires_approval=True)]),
        lambda refund: with_toolset(
            FunctionToolset([refund]).prefixed("shop").approval_required(), [("shop_refund", HUNDRED[0][1])]
        ),
    ],
)
def test_a_tool_that_gains_an_argument_keeps_its_approval(desk, build):
    def refund(order: str, amount: int, currency: str): ...

    _, run = start(build(refunding([])))
    deployed = DurableAgent("support", build(refund))
    assert "now needs the argument currency" in deployed.dry_run()[0][1].reason
    with pytest.raises(CannotLoad):
        desk.finish(deployed, run, YES)
    assert desk.statuses(run) == ["approved"]


def test_identical_calls_each_need_their_own_approval(desk):
    fired = []
    support, run = start(agent_with(refunding(fired), HUNDRED * 3))
    desk.finish(support, run, NO, YES, NO)
    assert (fired, desk.statuses(run)) == ([100], ["rejected", "executed", "rejected"])


def test_the_notice_of_an_edit_outlives_a_second_park(desk):
    later = hook("before_tool_execute", lambda args: in_cents(args) if args["order"] == "B-2" else args)
    support, run = start(agent_with(refunding([]), capabilities=[later]), on_finish=(ended := []).append)
    desk.finish(support, run, EDIT, YES)
    desk.finish(support, run, YES)
    assert "A reviewer changed the arguments" in ended[0].output.all_messages_json().decode()
