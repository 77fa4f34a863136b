"""Stored JSON is passed on without being parsed, and is none the different for it."""

import json
from random import Random

import pytest

from approvals import lifecycle
from approvals.formats import exact_json
from approvals.models import Action, Run
from tests.harness.api import a_run, an_ask
from tests.harness.cast import set_policies

FLOAT = "0.123450"  # in every bulky value below, and nowhere else
FLOATS = f"[{','.join([FLOAT] * 50)}]"
ODD = [r'"\t\u0000\ud800 NaN \\"', '"é😀"', "-0", "1E+2", "1.10", "9" * 120, "null", "{}", '{"payload":[]}']


@pytest.fixture
def call(client):
    def call(who, path, body=None, bulk=FLOATS):
        """Sends `bulk` wherever the body says "BULK", laid out with tabs."""
        text = json.dumps(body, indent="\t").replace('"BULK"', bulk.replace(",", ",\t"))
        headers = {"Authorization": f"Bearer {who.key}"}
        response = client.generic(
            "POST" if body else "GET", f"/v1{path}", text if body else "", "application/json", headers=headers
        )
        assert response.status_code < 300, response.content
        return response.content

    return call


def a_question():
    recommendation = {"verdict": "approve", "answer": "BULK"}
    schemas = {name: {"examples": ["BULK"]} for name in ("payload_schema", "answer_schema")}
    return an_ask(payload={"a": "BULK"}, editable=["payload"], recommendation=recommendation, **schemas)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_every_document_has_the_bytes_that_parsing_would_give(cast, call, monkeypatch, seed):
    random = Random(seed)

    def post(who, path, body):
        return json.loads(
            call(who, path, body, f"[{','.join(random.choices(ODD, k=random.choice([1, 60])))}]")
        )

    run = post(cast.agent, "/runs", a_run(a_question(), a_question(), context={"data": "BULK"}))
    for action, edits in zip(run["actions"], [{"payload.a": ["BULK"]}, None], strict=True):
        decision = {"verdict": "approve", "edited": edits, "answer": "BULK"}
        post(cast.reviewer, f"/actions/{action['id']}/decision", decision)
    claim = post(cast.agent, f"/runs/{run['id']}/resume", {"lease_s": 60})["claim"]["id"]
    post(
        cast.agent, f"/runs/{run['id']}/result", {"claim_id": claim, "status": "completed", "payload": "BULK"}
    )

    paths = ["/runs", "/actions", f"/runs/{run['id']}", f"/runs/{run['id']}/history"]
    skimmed = [call(cast.agent, path) for path in paths]
    monkeypatch.setattr(exact_json, "skim", exact_json.loads)
    assert skimmed == [call(cast.agent, path) for path in paths]


@pytest.mark.slow
def test_nothing_that_follows_a_park_parses_what_it_does_not_look_at(cast, call, monkeypatch):
    reviewer = cast.reviewer  # a timeout approves only if someone could have answered
    set_policies(
        '[[policy]]\nname = "all"\nteam = "Reviewers"\ntimeout = "1h"\non_timeout = "apply_recommendation"\n'
        'escalate = [{team = "Reviewers", timeout = "1h"}]'
    )
    step = an_ask(payload="BULK", editable=None, recommendation={"verdict": "approve"})
    question = a_question() | {"recommendation": {"verdict": "reject", "answer": "BULK"}}
    run = json.loads(call(cast.agent, "/runs", a_run(step, step, question, context={"data": "BULK"})))
    path, action = f"/runs/{run['id']}", f"/actions/{run['actions'][0]['id']}"

    parsed, make = [], exact_json.Number.__new__
    monkeypatch.setattr(
        exact_json.Number, "__new__", lambda cls, text: parsed.append(text) or make(cls, text)
    )
    call(reviewer, f"{action}/decision", {"verdict": "approve"})
    past = Run.objects.get().created_at
    for deadline in ("escalates_at", "expires_at"):
        Action.objects.filter(status="pending").update(due_at=past, **{deadline: past})
        lifecycle.sweep_due()
    resumed = json.loads(call(cast.agent, f"{path}/resume", {"lease_s": 60}))
    assert [one["status"] for one in resumed["actions"]] == ["approved", "approved", "rejected"]
    call(cast.agent, f"{path}/renew", {"claim_id": resumed["claim"]["id"]})
    call(cast.agent, f"{action}/claim", {"run_claim_id": resumed["claim"]["id"]})
    for read in ("/runs", "/actions", path, action, f"{path}/history"):
        assert FLOAT.encode() in call(cast.agent, read)
    assert FLOAT not in parsed
