"""The OpenAI Agents SDK's own kinds of tool: shell, patch, custom and hosted MCP."""

import asyncio
import json

import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    HostedMCPTool,
    RunHooks,
    Runner,
    ShellTool,
    ToolApprovalItem,
    TResponseInputItem,
)
from openai.types.responses import ResponseCustomToolCall
from openai.types.responses.response_output_item import McpApprovalRequest
from pydantic import TypeAdapter

from approvals.domain.summaries import summary
from hitl_client import UnsafeShape
from hitl_client.adapters.openai_agents import DurableAgent
from tests.acceptance.sdk.adapters.desk import NO, YES, crash_once
from tests.acceptance.sdk.adapters.test_openai_agents import start
from tests.acceptance.sdk.adapters.test_openai_agents_shapes import making

pytestmark = pytest.mark.one_database


def shell(fired, **options):
    def executor(request):
        fired.extend(request.data.action.commands)
        if request.data.action.commands == ["bad"]:
            raise OSError("It broke.")
        return "done"

    def call(what):
        return {
            "type": "shell_call",
            "id": what,
            "call_id": what,
            "status": "completed",
            "action": {"commands": [what]},
        }

    return ShellTool(executor=executor, needs_approval=True, **options), call


def patch(fired, **options):
    class Editor:
        def delete_file(self, operation):
            fired.append(operation.path)
            if operation.path == "bad":
                raise OSError("It broke.")

        def create_file(self, operation):
            return "done"

    def call(what):
        operations = [
            {"type": "delete_file", "path": what},
            {"type": "create_file", "path": "b", "diff": "+b"},
        ]
        return ResponseCustomToolCall(
            type="custom_tool_call",
            name="apply_patch",
            call_id=what,
            input=json.dumps({"operations": operations}),
        )

    return ApplyPatchTool(editor=Editor(), needs_approval=True, **options), call


def custom(fired, **options):
    def run(context, text):
        fired.append(text)
        if text == "bad":
            raise OSError("It broke.")
        return "done"

    def call(what):
        return ResponseCustomToolCall(type="custom_tool_call", name="sql", call_id=what, input=what)

    return CustomTool("sql", "Query.", run, needs_approval=True, **options), call


@pytest.mark.parametrize("build", [shell, patch, custom])
def test_each_native_call_has_its_own_record_and_no_callback_approves_it(desk, build):
    fired = []
    tool, call = build(fired, on_approval=lambda context, item: {"approve": item.call_id != "never"})
    agent = Agent(name="Ops", model=making(*map(call, ["good", "never", "bad", "no"])), tools=[tool])
    support, run = start(agent, on_finish=crash_once())
    assert fired == []
    row = summary(desk.actions(run)[0]["payload"])
    assert ("good" in row, "call_id" in row) == (True, False)
    desk.decide(run, {**YES, "comment": "Once only."}, YES, NO)
    desk.crash_and_retry(support, run)
    ended = support.resume(run.id)
    assert sorted(fired) == ["bad", "good"]
    assert desk.statuses(run) == ["executed", "execute_failed", "rejected"]
    for heard in ("done", "It broke.", "Once only."):
        assert heard in ended.result


def hosted(**options):
    config = {
        "type": "mcp",
        "server_label": "shop",
        "connector_id": "connector_dropbox",
        "require_approval": "always",
    }
    asks = [
        McpApprovalRequest(
            type="mcp_approval_request", id=key, server_label="shop", name="refund", arguments="{}"
        )
        for key in ("yes", "no")
    ]
    return Agent(name="Refunds", model=making(*asks), tools=[HostedMCPTool(config, **options)])


class ApprovingHosted(RunHooks):
    async def on_llm_end(self, context, agent, response):
        for item in response.output:
            if item.type == "mcp_approval_request":
                context.approve_tool(ToolApprovalItem(agent, item), always_approve=True)


@pytest.mark.parametrize("hooks", [None, ApprovingHosted()])
def test_a_provider_is_told_of_a_persons_decision_on_each_hosted_call(desk, hooks):
    support, run = start(hosted(), options=lambda _: {"hooks": hooks})
    sent = json.loads(desk.finish(support, run, YES, NO).result)
    told = {item["approval_request_id"]: item["approve"] for item in sent if "approve" in item}
    assert (told, desk.statuses(run)) == ({"yes": True, "no": False}, ["executed", "rejected"])


@pytest.mark.parametrize("build", [shell, custom, None])
def test_a_chat_that_goes_on_answers_the_call_that_it_withdrew(desk, build):
    agent = hosted()
    if build:
        tool, call = build([])
        agent = Agent(name="Ops", model=making(call("ls")), tools=[tool])
    support = DurableAgent("chat", agent)
    history = asyncio.run(support.run("Go.", conversation="7")).output.to_input_list()
    turn = [*history, {"role": "user", "content": "Never mind."}]
    *_, result, _ = json.loads(asyncio.run(support.run(turn, conversation="7", if_parked="withdraw")).answer)
    TypeAdapter(TResponseInputItem).validate_python(result)
    assert "was withdrawn" in json.dumps(result)


def test_a_hook_still_approves_a_hosted_call_in_a_run_outside_the_adapter(desk):
    start(hosted())
    assert asyncio.run(Runner.run(hosted(), "Go.", hooks=ApprovingHosted())).interruptions == []


def test_a_hosted_server_that_a_callback_approves_is_refused_before_the_model_is_asked(desk):
    agent = hosted(on_approval_request=lambda request: {"approve": True})
    with pytest.raises(UnsafeShape, match=r"shop is approved by a callback.*Remove on_approval_request"):
        start(agent)
    assert agent.model.calls == ()
