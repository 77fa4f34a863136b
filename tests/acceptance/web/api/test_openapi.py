"""The OpenAPI document, held against the real server."""

import json
from collections import defaultdict
from uuid import uuid4

import pytest
import requests
import schemathesis
from django.db import connection
from hypothesis import Phase, given, settings
from playwright.sync_api import expect
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from approvals.audit import seals
from approvals.models import Action, Run
from tests import ROOT
from tests.harness.cast import set_policies

PUBLISHED = ROOT / "docs/openapi.json"
RENEW = (
    "./run manage export_openapi_schema --api approvals.web.api.urls.api "
    "--indent 1 --output docs/openapi.json"
)

# The server takes more spellings than the document lists, and refuses some requests for reasons that no
# schema can state. So the checks are on its answers, and not on which requests it takes.
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = {GenerationMode.POSITIVE: 10, GenerationMode.NEGATIVE: 5}

CLAIM_ID = "a-claim-that-is-held-{id}"
STATE_NEEDED = {
    "claim_action": "offered",
    "claim_next_action": "offered",
    "renew_action_claim": "claimed",
    "get_action_receipt": "claimed",
    "report_action_result": "claimed",
    "resolve_action": "lapsed",
    "resume_run": "offered",
    "resume_next_run": "offered",
    "renew_run_claim": "claimed",
    "park_run_again": "claimed",
    "report_run_result": "claimed",
    "resolve_run": "lapsed",
    "take_run_ending": "ended",
}


def with_no_room_for_more_fields(document):
    """Clients must allow for new fields, but today's answers should hold none that is not described."""
    for name, schema in document["components"]["schemas"].items():
        if "properties" in schema and name != "Error":
            schema.setdefault("additionalProperties", False)
    return document


def staged(agent, reviewer, noun, state):
    """The id of a new action or run in that state."""
    if state == "ended":
        run = agent.park_run(tell_ending=True)
        return agent.ok(f"/runs/{run['id']}/cancel")["id"]
    if noun == "files":
        return agent.upload(b"An invoice.")["id"]
    if noun == "events":
        return seals.seal_everything()
    if noun == "standing":
        action = agent.park(kind="alike", session=str(uuid4()))
        when = [{"path": "payload.amount", "op": "lt", "value": 300}]
        terms = {"for_s": 60, "uses": 2, "when": when, "total": 600.5, "of": "payload.amount"}
        return reviewer.approve(action, standing=terms)["decision"]["standing"]["id"]
    if noun == "runs":
        subject = agent.park_run()
        action, model, take = subject["actions"][0], Run, "resume"
    else:
        subject = action = agent.park(dispatch=True)
        model, take = Action, "claim"
    if state:
        reviewer.approve(action, edited={"payload.amount": 40}, comment="Less the shipping.")
    if state in {"claimed", "lapsed"}:
        agent.ok(f"/{noun}/{subject['id']}/{take}", claim_id=CLAIM_ID.format(**subject))
    if state == "lapsed":
        model.objects.filter(id=subject["id"]).update(lease_ends_at="2020-01-01T00:00Z")
    return subject["id"]


def aim(case, subject_id):
    """Points a generated request at something real, and leaves the rest of it as it is."""
    if "id" in (case.path_parameters or {}):
        case.path_parameters["id"] = subject_id
    if isinstance(case.body, dict):
        if "claim_id" in case.body:
            case.body["claim_id"] = CLAIM_ID.format(id=subject_id)
        if "workflow" in case.body:
            case.body["workflow"] = "refunds"
        if isinstance(case.body.get("ids"), list):
            case.body["ids"][:1] = [subject_id]


def test_generated_requests_get_no_500_and_every_answer_is_as_described(start_server, cast):
    server = start_server("--no-worker")  # so that no generated callback_url is ever called
    agent, reviewer = server.api(cast.agent), server.api(cast.reviewer)
    schema = schemathesis.openapi.from_dict(with_no_room_for_more_fields(agent.read("/openapi.json")))
    set_policies('[[policy]]\nname = "Alike"\nkind = "alike"\nstanding = { longest = "1h" }')
    statuses = defaultdict(set)
    share = 1 if connection.vendor == "postgresql" else 2  # the stricter about what it stores gets more

    def exercise(operation, mode, session):
        name, noun = operation.definition.raw["operationId"], operation.path.split("/")[2]

        @settings(max_examples=EXAMPLES[mode] // share, phases=[Phase.generate])
        @given(case=operation.as_strategy(generation_mode=mode))
        def send(case):
            aim(case, staged(agent, reviewer, noun, STATE_NEEDED.get(name)))
            if isinstance(wait := (case.query or {}).get("wait"), (int, float)):
                case.query["wait"] = min(wait, 0.01)
            for who in (cast.auditor if noun == "events" else cast.reviewer, cast.agent):
                headers = {"Authorization": f"Bearer {who.key}"}
                response = case.call(base_url=server.url, session=session, headers=headers, timeout=20)
                case.validate_response(response, checks=CHECKS)
                statuses[name].add(response.status_code)

        send()

    with requests.Session() as session:
        session.trust_env = False
        for operation in schema.get_all_operations():
            for mode in EXAMPLES if operation.ok().path != "/v1/me" else [GenerationMode.POSITIVE]:
                exercise(operation.ok(), mode, session)

    assert [name for name, seen in statuses.items() if not seen & {200, 201}] == []
    assert {400, 403} <= set().union(*statuses.values())
    assert "Traceback" not in server.output


@pytest.mark.one_database
def test_an_answer_with_a_field_that_is_not_described_is_noticed(server, agent, cast):
    document = with_no_room_for_more_fields(agent.read("/openapi.json"))
    del document["components"]["schemas"]["Me"]["properties"]["webhook_secret"]
    case = schemathesis.openapi.from_dict(document)["/v1/me"]["GET"].Case()
    response = case.call(base_url=server.url, headers={"Authorization": f"Bearer {cast.agent.key}"})
    with pytest.raises(BaseExceptionGroup) as caught:
        case.validate_response(response, checks=CHECKS)
    assert "'webhook_secret' was unexpected" in str(caught.value.exceptions[0])


@pytest.mark.one_database
def test_the_published_document_is_the_one_that_is_served(server):
    served, published = server.api().read("/openapi.json"), json.loads(PUBLISHED.read_text())
    assert served.pop("servers") == [{"url": server.url}]
    assert published.pop("servers") == [{"url": "http://127.0.0.1:8000"}]
    assert published == served, f"Renew it: {RENEW}"


@pytest.mark.one_database
def test_every_body_has_an_example_that_is_valid_and_touches_no_other_work(server, agent, reviewer):
    document = agent.read("/openapi.json")
    others = [staged(agent, reviewer, noun, "offered") for noun in ("actions", "runs")]
    for path, operations in document["paths"].items():
        if path != "/v1/files" and (body := operations.get("post", {}).get("requestBody")):
            name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            [example] = document["components"]["schemas"][name]["examples"]
            assert "://" not in json.dumps(example)
            sender = reviewer if "Decision" in name else agent
            answer = sender.post(path.removeprefix("/v1").format(id=uuid4()), json=example)
            assert answer.status_code in ({404} if "{id}" in path else {200, 201, 204}), answer.text
    assert (Action.objects.get(id=others[0]).status, Run.objects.get(id=others[1]).status) == (
        "approved",
        "ready",
    )


@pytest.mark.one_database
def test_the_reference_page_can_make_a_call_with_nothing_from_elsewhere(server, cast, visit):
    url = server.url.replace("127.0.0.1", "localhost")  # not the name in HITL_BASE_URL
    page, fetched = visit(server, None, "/login/"), []
    page.goto("about:blank")
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{url}/v1/docs")

    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(cast.agent.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux").get_by_text("Close", exact=True).click()
    page.get_by_text("Park Action", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"pending"')
    assert Action.objects.get().title == "Refund order 1042"  # the example, as it is offered
    assert page.errors == []
    assert [one for one in fetched if not one.startswith((f"{url}/", "data:"))] == []
