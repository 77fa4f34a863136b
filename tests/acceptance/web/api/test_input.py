import gzip
import json

import pytest

from approvals import limits
from approvals.models import Action, Event
from tests.harness.api import a_run, an_ask

ODD = (
    r'{"z":1.10,"a":[1e400,-0,12345678901234567890123,0.1000000000000000000001],"s":" \u0000\ud800\r\né😀 "}'
)
PLAIN = json.dumps(an_ask(title="Größe"), ensure_ascii=False)


def test_what_an_agent_and_a_reviewer_send_comes_back_exactly(agent, reviewer):
    ask = (
        rf'{{"kind":"k","title":"a\r\nb\u0000\udc00","preview":" \u0000\ud800\r\n",'
        f'"payload":{{"n":1,"odd":{ODD}}},'
        f'"editable":["payload.n"],"answer_schema":{{}},"context":{{"data":{ODD},"summary":null}}}}'
    )
    run = agent.post("/runs", content=f'{{"workflow":"w","checkpoint":{ODD},"actions":[{ask}]}}').json()
    [action] = run["actions"]
    assert (action["title"], action["preview"]["body"]) == ("a b\ufffd\ufffd", " \x00\ud800\r\n")

    decision = (
        rf'{{"verdict":"approve","edited":{{"payload.n":2.50}},"answer":{ODD},"comment":"\u0000\ud800"}}'
    )
    assert reviewer.post(f"/actions/{action['id']}/decision", content=decision).status_code == 200
    text = agent.get(f"/actions/{action['id']}").text
    assert f'"final_payload":{{"n":2.50,"odd":{ODD}}},"answer":{ODD}' in text
    assert f'"context":{{"data":{ODD},"summary":null}}' in text
    assert r'"comment":"\u0000\ud800"' in text
    assert f'"checkpoint":{ODD}' in agent.get(f"/runs/{run['id']}/checkpoint").text
    assert agent.read("/actions", q="a b\x00")["items"][0]["id"] == action["id"]


@pytest.mark.one_database
def test_ordinary_forms_of_a_request_are_taken(agent, cast):
    forms = [
        (PLAIN.encode("utf-8-sig"), {}),
        (PLAIN.encode("utf-16"), {}),
        (PLAIN.encode("utf-16-be"), {"Content-Type": "text/plain; charset=nonsense"}),
        (gzip.compress(PLAIN.encode()), {"Content-Encoding": "GZIP"}),
        (PLAIN.encode(), {"Content-Type": "application/x-www-form-urlencoded"}),
        (PLAIN.encode(), {"Content-Type": "multipart/form-data"}),
        (iter([PLAIN[:9].encode(), PLAIN[9:].encode()]), {"Authorization": f"bEARER  {cast.agent.key}"}),
    ]
    titles = [
        agent.post("/actions/", content=body, headers=headers).json().get("title") for body, headers in forms
    ]
    assert titles == ["Größe"] * len(forms)
    for expires_in in ("3600", 3600.0):
        action = agent.park(
            expires_in=expires_in, priority="HIGH", undo=None, preview={"format": "Code", "body": ""}
        )
        assert (action["expires_in"], action["priority"], action["preview"]["format"]) == (
            3600,
            "high",
            "code",
        )


MISTAKES = [
    ({"titel": "x"}, "titel", "did you mean title?"),
    ({"kind": None}, "kind", "is required"),
    ({"kind": "k" * 101}, "kind", "100 characters"),
    ({"kind": "a\x00"}, "kind", "control"),
    ({"title": " \n"}, "title", "empty"),
    ({"title": "t" * 501}, "title", "500 characters"),
    ({"title": 5}, "title", "must be a string"),
    ({"preview": {"body": "x", "format": "html"}}, "preview.format", "markdown"),
    ({"preview": {"text": "x"}}, "preview.text", "unknown field"),
    ({"\ud800": 1}, "\ud800", "unknown field"),
    ({"priority": "\ud800"}, "priority", "urgent"),
    ({"editable": ["payload.amonut"]}, "editable.0", "leads nowhere"),
    ({"editable": ["title"]}, "editable.0", "leads nowhere"),
    ({"editable": "payload"}, "editable", "must be a list"),
    ({"expires_in": 0}, "expires_in", "from 1 to"),
    ({"expires_in": 1.5}, "expires_in", "whole number"),
    ({"expires_in": True}, "expires_in", "whole number"),
    ({"dispatch": "no"}, "dispatch", "true or false"),
    ({"target_url": "javascript:alert(1)"}, "target_url", "http or https"),
    ({"callback_url": "http://127.0.0.2/"}, "callback_url", "HITL_ALLOWED_TARGETS"),
    ({"context": {"links": [{"url": "data:,"}]}}, "context.links.0.url", "http or https"),
    ({"context": {"transcript": ["hello"]}}, "context.transcript.0", "role"),
    ({"payload_schema": {"type": "nonsense"}}, "payload_schema", ""),
    ({"recommendation": {"verdict": "approve", "answer": 1}}, "recommendation.answer", "answer_schema"),
]


@pytest.mark.one_database
def test_a_mistake_is_named_with_its_place_and_changes_nothing(agent):
    events = Event.objects.count()
    for fields, path, words in MISTAKES:
        for route, body, prefix in [
            ("/actions", an_ask(**fields), ""),
            ("/runs", a_run(an_ask(), an_ask(**fields)), "actions.1."),
        ]:
            response = agent.post(route, content=json.dumps(body))
            assert response.status_code == 400, (fields, response.text)
            issue = response.json()["issues"][0]
            assert issue["path"].startswith(prefix + path), (fields, issue)
            assert words in issue["message"], (fields, issue)
    assert (Action.objects.count(), Event.objects.count()) == (0, events)


@pytest.mark.one_database
def test_a_body_that_is_not_one_json_object_is_refused_with_the_cause(agent):
    for body, words in [
        (b'{"kind": "a", "kind": "b"}', "kind: duplicate key"),
        (b'{"payload": Infinity}', "payload: Infinity"),
        (b'{"title": "\xe9"}', "Byte 11"),
        (b"[]", "must be a JSON object"),
        (b"kind=x", "line 1, column 1"),
        (gzip.compress(b"{}")[:-3], "cut short"),
        (b"", "kind: is required"),
    ]:
        response = agent.post("/actions", content=body)
        assert (response.status_code, words in response.json()["message"]) == (400, True), response.text


@pytest.mark.one_database
def test_a_bad_query_or_route_is_a_json_error(agent):
    action = agent.park()
    for query in (
        "limit=0",
        "limit=101",
        "status=done",
        "cursor=x",
        "since=soon",
        "run_id=1",
        "staus=approved",
    ):
        assert agent.get(f"/actions?{query}").json()["issues"][0]["path"] == query.partition("=")[0]
    for wait in ("-1", "nan", "long"):
        assert agent.get(f"/actions/{action['id']}?wait={wait}").json()["issues"][0]["path"] == "wait"
    assert [agent.get(path).json()["error"] for path in ("/nothing", "/actions/%00", "/runs/1")] == [
        "not_found"
    ] * 3
    wrong = agent.get(f"/actions/{action['id']}/decision")
    assert (wrong.status_code, wrong.json()["error"], wrong.headers["Allow"]) == (
        405,
        "method_not_allowed",
        "POST",
    )


def test_each_part_is_taken_at_its_limit_and_refused_past_it(agent):
    def park(size, over):
        big = "é" * (size // 2) + "x" * over
        return {
            limits.CHECKPOINT_BYTES: lambda: agent.post("/runs", json=a_run(checkpoint=big)),
            limits.CONTEXT_BYTES - 14: lambda: agent.post("/actions", json=an_ask(context={"summary": big})),
            limits.PREVIEW_BYTES: lambda: agent.post("/actions", json=an_ask(preview=big)),
            limits.PAYLOAD_BYTES - 4: lambda: agent.post("/actions", json=an_ask(payload=[big], editable=[])),
        }[size]().status_code

    for size in (
        limits.CHECKPOINT_BYTES,
        limits.CONTEXT_BYTES - 14,
        limits.PREVIEW_BYTES,
        limits.PAYLOAD_BYTES - 4,
    ):
        assert (park(size, 0), park(size, 1)) == (201, 413)
