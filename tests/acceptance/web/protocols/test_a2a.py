import asyncio
import json

import pytest
from a2a import types
from a2a.helpers import get_data_parts, get_message_text, get_text_parts, new_data_part, new_text_part
from a2a.utils import errors

from tests.acceptance.web.protocols.support import (
    AWKWARD,
    a2a_client,
    examples,
    meanwhile,
    pending,
    post,
    request,
)
from tests.harness.api import an_ask

State = types.TaskState
one_database = pytest.mark.one_database


async def send(client, *parts, **about):
    parts = [new_text_part(one) if isinstance(one, str) else one for one in parts]
    message = types.Message(message_id="m", role=types.Role.ROLE_USER, parts=parts, **about)
    [event] = [one async for one in client.send_message(types.SendMessageRequest(message=message))]
    return event.task


@pytest.fixture
def run(server, key):
    def with_client(flow, **options):
        async def connected():
            async with a2a_client(server, key, **options) as client:
                return await flow(client)

        return asyncio.run(connected())

    return with_client


def get(run, task_id, **options):
    return run(lambda client: client.get_task(types.GetTaskRequest(id=task_id, **options)))


@pytest.mark.parametrize("streaming", [True, False])
def test_the_official_client_completes_the_flow(run, reviewer, streaming):
    task = run(
        lambda client: send(client, new_data_part(an_ask()), "It broke.", context_id="c"), streaming=streaming
    )
    action = pending(reviewer)
    assert (task.id, task.context_id, task.status.state) == (
        action["id"],
        "c",
        State.TASK_STATE_INPUT_REQUIRED,
    )
    assert action["inbox_url"] in get_message_text(task.status.message)
    assert (repr(action["payload"]["order"]), action["context"]) == ("1042", {"summary": "It broke."})

    async def flow(client):
        insisted = await send(client, '{"verdict": "approve"}', task_id=task.id, context_id="c")
        assert insisted.status.state == State.TASK_STATE_INPUT_REQUIRED
        updates = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
        assert (await anext(updates)).task.status.state == State.TASK_STATE_INPUT_REQUIRED
        reviewer.ok(f"/actions/{task.id}/comments", body="Looking.")
        reviewer.approve(action, edited={"payload.amount": 40})
        return [update async for update in updates]

    artifact, status = run(flow)
    assert status.status_update.status.state == State.TASK_STATE_COMPLETED
    parts = artifact.artifact_update.artifact.parts
    decision = reviewer.action(action)["decision"] | {"action_id": task.id}
    assert get_data_parts(parts) == [json.loads(text) for text in get_text_parts(parts)] == [decision]
    assert decision["final_payload"]["amount"] == 40

    said = [(one.role, get_message_text(one)) for one in get(run, task.id, history_length=2).history]
    assert said == [(types.Role.ROLE_USER, '{"verdict": "approve"}'), (types.Role.ROLE_AGENT, "Looking.")]
    assert not get(run, task.id, history_length=0).history
    listed = run(
        lambda client: client.list_tasks(types.ListTasksRequest(context_id="c", include_artifacts=True))
    )
    assert [one.artifacts[0] for one in listed.tasks] == [artifact.artifact_update.artifact]


@one_database
def test_the_example_in_the_docs_gets_the_edited_amount(key, reviewer, capsys):
    with meanwhile(exec, examples("a2a.md")[0], {}) as example:
        reviewer.approve(pending(reviewer), edited={"payload.amount": 40})
    example.result()
    assert capsys.readouterr().out == "Approved: 40\n"


@one_database
def test_the_largest_payload_fits_a_stream(run, reviewer):
    ask = an_ask(payload="x" * 1_000_000, editable=None)

    async def flow(client):
        task = await send(client, json.dumps(ask))
        updates = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
        await anext(updates)
        reviewer.approve({"id": task.id})
        return [update async for update in updates]

    [decision] = get_data_parts(run(flow)[0].artifact_update.artifact.parts)
    assert decision["final_payload"] == ask["payload"]


@one_database
def test_plain_text_is_a_question(run, reviewer):
    task = run(lambda client: send(client, "Which warehouse?\nBoth have stock."))
    question = pending(reviewer)
    assert (question["title"], question["preview"]["body"]) == (
        "Which warehouse?",
        "Which warehouse?\nBoth have stock.",
    )
    reviewer.approve(question, answer="Porto")
    assert get_data_parts(get(run, task.id).artifacts[0].parts)[0]["answer"] == "Porto"


@one_database
def test_states_follow_the_action_and_an_ended_task_takes_nothing_more(run, agent, reviewer):
    rejected, timed_out, cancelled, withdrawn = (
        agent.park(),
        agent.park(expires_in=1),
        agent.park(),
        agent.park(),
    )
    reviewer.reject(rejected, comment="Use €40, not €400")
    agent.ok(f"/actions/{reviewer.approve(withdrawn)['id']}/cancel")
    run(lambda client: client.cancel_task(types.CancelTaskRequest(id=cancelled["id"])))
    agent.action(timed_out, wait=30)

    tasks = [get(run, one["id"]) for one in (rejected, timed_out, cancelled, withdrawn)]
    assert [(State.Name(one.status.state), len(one.artifacts)) for one in tasks] == [
        ("TASK_STATE_REJECTED", 1),
        ("TASK_STATE_FAILED", 0),
        ("TASK_STATE_CANCELED", 0),
        ("TASK_STATE_COMPLETED", 0),
    ]
    assert "Use €40, not €400" in get_text_parts(tasks[0].artifacts[0].parts)[0]
    assert "do not act" in get_message_text(tasks[3].status.message)

    approved = reviewer.approve(agent.park())["id"]
    with pytest.raises(errors.TaskNotCancelableError):
        run(lambda client: client.cancel_task(types.CancelTaskRequest(id=approved)))
    with pytest.raises(errors.UnsupportedOperationError):
        run(lambda client: send(client, "One more thing", task_id=approved))
    with pytest.raises(errors.UnsupportedOperationError):
        run(lambda client: anext(client.subscribe(types.SubscribeToTaskRequest(id=approved))))


@one_database
def test_a_page_of_tasks_ends_by_bytes(run, cast):
    bulky = {"preview": "x" * 10**6, "payload": "x" * 10**6, "editable": None}
    ids = [str(cast.agent.park(**bulky).id) for _ in range(5)][::-1]
    first = run(lambda client: client.list_tasks(types.ListTasksRequest(history_length=1)))
    second = run(lambda client: client.list_tasks(types.ListTasksRequest(page_token=first.next_page_token)))
    assert [[one.id for one in page.tasks] for page in (first, second)] == [ids[:4], ids[4:]]
    assert not second.next_page_token


@one_database
def test_an_agent_sees_only_its_own_tasks_a_page_at_a_time(run, server, agent, reviewer, cast):
    theirs = server.api(cast.other_agent).park()["id"]
    first, second, third = (agent.park()["id"] for _ in range(3))
    reviewer.approve({"id": first})

    def listed(**filters):
        page = run(lambda client: client.list_tasks(types.ListTasksRequest(**filters)))
        return [one.id for one in page.tasks], page

    ids, page = listed(page_size=2)
    assert (ids, page.total_size) == ([first, third], 3)  # by the time of their status
    assert listed(page_token=page.next_page_token)[0] == [second]
    with pytest.raises(errors.InvalidParamsError, match="pageToken"):
        listed(page_token=third)
    assert listed(status=State.TASK_STATE_COMPLETED)[0] == [first]
    assert listed(status=State.TASK_STATE_WORKING)[0] == []
    assert listed(context_id=second)[0] == [second]
    assert listed(status_timestamp_after=page.tasks[1].status.timestamp)[0] == [first, third]
    reviewer.reject({"id": third})
    assert listed(page_token=page.next_page_token)[0] == [second]
    for attempt in (
        lambda client: client.get_task(types.GetTaskRequest(id=theirs)),
        lambda client: client.cancel_task(types.CancelTaskRequest(id=theirs)),
        lambda client: anext(client.subscribe(types.SubscribeToTaskRequest(id=theirs))),
        lambda client: send(client, "Hello", task_id=theirs),
    ):
        with pytest.raises(errors.TaskNotFoundError):
            run(attempt)


@one_database
def test_text_parts_are_exact_and_data_parts_never_round(run, reviewer):
    deep = '{"a":' * 100 + "1" + "}" * 100
    payload = f'{AWKWARD[:-1]},"deep":{deep}}}'
    ask = json.dumps(an_ask(payload="?", editable=None)).replace('"?"', payload)
    task = run(lambda client: send(client, f"```json\n{ask}\n```"))
    reviewer.approve({"id": task.id})
    parts = get(run, task.id).artifacts[0].parts
    assert f'"final_payload":{payload}' in get_text_parts(parts)[0]
    [data] = get_data_parts(parts)
    assert (data["final_payload"]["big"], data["final_payload"]["z"]) == ("9007199254740993", 40.1)
    assert [path.split(".")[1] for path in data["inexact"]] == ["long", "big", "half", "deep"]


@one_database
@pytest.mark.parametrize(
    ("parts", "error", "cause"),
    [
        (
            [new_data_part(an_ask(payload={"amount": 2**53 + 1}))],
            errors.InvalidParamsError,
            "payload.amount: is too",
        ),
        ([json.dumps(an_ask())[:-1]], errors.InvalidParamsError, "Not valid JSON"),
        ([json.dumps(an_ask(titel="x"))], errors.InvalidParamsError, "did you mean title"),
        ([json.dumps(an_ask()), json.dumps(an_ask(title="2"))], errors.InvalidParamsError, "several actions"),
        ([" "], errors.InvalidParamsError, "or a question"),
        ([], errors.InvalidParamsError, ""),
        (["Sign this", types.Part(raw=b"%PDF")], errors.ContentTypeNotSupportedError, "must be text"),
        ([types.Part(text="<a/>", media_type="image/svg+xml")], errors.ContentTypeNotSupportedError, "svg"),
        (
            [new_data_part({"a": 1}, media_type="application/x-mine")],
            errors.ContentTypeNotSupportedError,
            "x-mine",
        ),
    ],
)
def test_a_message_that_is_not_plainly_one_ask_parks_nothing(run, agent, parts, error, cause):
    with pytest.raises(error) as raised:
        run(lambda client: send(client, *parts))
    assert cause in str(raised.value)
    assert agent.read("/actions")["items"] == []


@one_database
def test_version_0_3_is_spoken_too(server, key):
    assert server.api().get(f"{server.url}/.well-known/agent-card.json").json()["url"] == f"{server.url}/a2a"
    message = {
        "kind": "message",
        "messageId": "m",
        "role": "user",
        "parts": [{"kind": "data", "data": an_ask()}],
    }
    task = post(server, "/a2a", key, request("message/send", message=message), **{"A2A-Version": ""}).json()[
        "result"
    ]
    assert task["status"]["state"] == "input-required"
    cancelled = post(
        server, "/a2a", key, request("tasks/cancel", id=task["id"]), **{"A2A-Version": ""}
    ).json()
    assert cancelled["result"]["status"]["state"] == "canceled"


@one_database
@pytest.mark.parametrize(
    ("version", "method", "part"),
    [
        ("1.0", "SendMessage", {"url": "urn:a", "mediaType": "image/png"}),
        ("1.0", "SendMessage", {"raw": "AA==", "mediaType": "text/plain"}),
        ("1.0", "SendStreamingMessage", {"text": "a", "mediaType": "application/x-mine"}),
        ("", "message/send", {"kind": "file", "file": {"bytes": "AA==", "mimeType": "image/png"}}),
        ("", "message/stream", {"kind": "file", "file": {"uri": "urn:a"}}),
    ],
)
def test_a_part_of_another_type_gets_its_own_error_code_on_the_wire(server, key, version, method, part):
    message = {"messageId": "m", "role": "ROLE_USER" if version else "user", "parts": [part]}
    answer = post(server, "/a2a", key, request(method, message=message), **{"A2A-Version": version})
    assert json.loads(answer.text.removeprefix("data:"))["error"]["code"] == -32005
