"""Runs of several shapes that the client 0.1.0 parked are resumed. Never write their samples again."""

import json

import pytest
from agents import Agent

from hitl_client.adapters import openai_agents, pydantic_ai
from tests.acceptance.sdk.adapters import test_openai_agents_native as on_native
from tests.acceptance.sdk.adapters import test_openai_agents_shapes as on_openai
from tests.acceptance.sdk.adapters import test_pydantic_ai_shapes as on_pydantic
from tests.acceptance.sdk.adapters import test_pydantic_ai_toolsets as on_toolsets
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SAMPLES, YES
from tests.acceptance.sdk.adapters.test_openai_agents import as_a_tool
from tests.acceptance.sdk.adapters.test_pydantic_ai import agent_with

pytestmark = pytest.mark.one_database


def native(fired):
    tools, calls = zip(
        *(build(fired) for build in (on_native.shell, on_native.patch, on_native.custom)), strict=True
    )
    model = on_openai.making(*(call(what) for call, what in zip(calls, "xyz", strict=True)))
    return Agent(name="Ops", model=model, tools=list(tools))


def toolset(fired):
    return on_toolsets.with_toolset(on_toolsets.Remote(fired).approval_required())


def hook(fired):
    in_cents = on_pydantic.hook("after_tool_validate")
    return agent_with(on_pydantic.refunding(fired), on_pydantic.HUNDRED, capabilities=[in_cents])


SHAPES = {
    "as_tool": (openai_agents, as_a_tool, [EDIT, NO], [("A-1", 40)], "completed"),
    "native": (openai_agents, native, [YES, YES, YES], ["x", "y", "z"], "completed"),
    "hosted": (openai_agents, lambda fired: on_native.hosted(), [YES, NO], [], "completed"),
    "toolset": (pydantic_ai, toolset, [EDIT], [40], "completed"),
    "hook": (pydantic_ai, hook, [YES], [], "parked"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_what_was_approved_runs(desk, shape):
    adapter, build, decisions, ran, status = SHAPES[shape]
    support = adapter.DurableAgent("support", build(fired := []))
    parked = json.loads((SAMPLES / "agent_shapes_format_1.json").read_text())[shape]
    ended = desk.finish(support, desk.park_again(support, **parked), *decisions)
    assert (ended.status, sorted(fired)) == (status, ran), ended.result_detail
