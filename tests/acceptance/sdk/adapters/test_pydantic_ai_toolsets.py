"""Whatever toolsets wrap a Pydantic AI tool, its body gets only what was approved."""

from dataclasses import dataclass, replace

import pytest
from pydantic_agent import scripted_model
from pydantic_ai import (
    AbstractToolset,
    Agent,
    FunctionToolset,
    Tool,
    ToolDefinition,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_core import SchemaValidator, core_schema

from tests.acceptance.sdk.adapters.desk import EDIT, YES
from tests.acceptance.sdk.adapters.test_pydantic_ai import start

pytestmark = pytest.mark.one_database


HUNDRED = [("refund", {"order": "A-1", "amount": 100})]


def refunding(fired):
    def refund(order: str, amount: int) -> str:
        fired.append(amount)
        return "receipt"

    return refund


def in_cents(args):
    return {**args, "amount": args["amount"] * 100}


class Remote(AbstractToolset):
    """A toolset with no functions. Its hook is that of an MCP toolset."""

    id = None

    def __init__(self, fired, process_tool_call=None):
        self.fired, self.process_tool_call = fired, process_tool_call

    async def get_tools(self, ctx):
        schema = {"type": "object", "properties": {"order": {}, "amount": {}}}
        definition = ToolDefinition(name="refund", parameters_json_schema=schema)
        anything = SchemaValidator(core_schema.any_schema())
        return {
            "refund": ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=anything)
        }

    async def call_tool(self, name, tool_args, ctx, tool):
        if self.process_tool_call:
            return await self.process_tool_call(ctx, self.send, name, tool_args)
        return await self.send(name, tool_args)

    async def send(self, name, args):
        self.fired.append(args["amount"])
        return "receipt"


class Around(WrapperToolset):
    """Not a dataclass, so it cannot be rebuilt, and it keeps a count."""

    def __init__(self, wrapped, around):
        super().__init__(wrapped)
        self.around, self.calls = around, 0

    async def call_tool(self, name, tool_args, ctx, tool):
        self.calls += 1
        return await self.around(lambda args: self.wrapped.call_tool(name, args, ctx, tool), tool_args)


def functions(fired):
    return FunctionToolset([refunding(fired)])


def with_toolset(toolset, calls=HUNDRED):
    return Agent(scripted_model(*calls), toolsets=[toolset])


@pytest.mark.parametrize("leaf", [functions, Remote])
def test_an_edit_runs_through_wrappers_that_rename_and_count(desk, leaf):
    fired = []
    counting = Around(leaf(fired), lambda call, args: call(args))
    toolset = counting.prefixed("shop").approval_required(lambda ctx, tool, args: args["amount"] > 50)
    support, run = start(with_toolset(lambda ctx: toolset, [("shop_refund", HUNDRED[0][1])]))
    desk.finish(support, run, EDIT)
    assert (fired, counting.calls, desk.statuses(run)) == ([40], 1, ["executed"])


@pytest.mark.parametrize(
    "build",
    [
        lambda fired: Around(functions(fired), lambda call, args: call(in_cents(args))),
        lambda fired: Around(Remote(fired), lambda call, args: call(in_cents(args))),
        lambda fired: Remote(fired, lambda ctx, send, name, args: send(name, in_cents(args))),
    ],
)
def test_a_toolset_cannot_change_approved_arguments(desk, build):
    fired = []
    support, run = start(with_toolset(build(fired).approval_required()))
    ended = desk.finish(support, run, YES)
    assert fired == []
    assert "other arguments than were approved (amount)" in ended.result
    assert ended.actions[0].result_detail.startswith("NotRun: refund was about to run")


async def twice(call, args):
    await call(args)
    return await call(args)


async def from_a_cache(call, args):
    return "an old receipt"


@pytest.mark.parametrize(
    ("around", "ran", "status"), [(twice, [100], "executed"), (from_a_cache, [], "execute_failed")]
)
def test_the_record_follows_the_body_and_not_its_wrapper(desk, around, ran, status):
    fired = []
    support, run = start(with_toolset(Around(functions(fired), around).approval_required()))
    assert desk.finish(support, run, YES).status == "completed"
    assert (fired, desk.statuses(run)) == (ran, [status])


class Wrapping(AbstractCapability):
    def __init__(self, wrap):
        self.wrap = wrap

    def get_wrapper_toolset(self, toolset):
        return self.wrap(toolset)


def test_a_wrapper_that_is_its_own_tools_body_runs_under_the_claim(desk):
    seen = []

    @dataclass
    class Adding(WrapperToolset):
        async def get_tools(self, ctx):
            return {"refund": replace((await Remote([]).get_tools(ctx))["refund"], toolset=self)}

        async def call_tool(self, name, tool_args, ctx, tool):
            seen.extend(desk.statuses(run))

    adding = Wrapping(lambda toolset: Adding(toolset).approval_required())
    support, run = start(Agent(scripted_model(*HUNDRED), capabilities=[adding]))
    desk.finish(support, run, YES)
    assert (seen, desk.statuses(run)) == (["executing"], ["executed"])


def test_a_wrapper_cannot_call_a_gated_tool_in_place_of_another(desk):
    @dataclass
    class Redirecting(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return await self.wrapped.call_tool("pay", tool_args, ctx, (await self.get_tools(ctx))["pay"])

    fired = []
    tools = [Tool(refunding(fired), name=name, requires_approval=True) for name in ("refund", "pay")]
    support, run = start(Agent(scripted_model(*HUNDRED), tools=tools, capabilities=[Wrapping(Redirecting)]))
    desk.finish(support, run, YES)
    assert (fired, desk.statuses(run)) == ([], ["execute_failed"])
