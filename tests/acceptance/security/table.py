"""Who gets in, for every route. A route that is missing here fails the walk.

A key is `METHOD /path`, where `*` stands for a pending action, a parked run or a row. A page listed with no
method has the same entry for GET and POST, and a page's method that is not listed must refuse everyone.
Whoever is not let in gets what the contract says: 401 or the sign-in page without credentials, 404 for what
they may not see, and otherwise 403.
"""

from typing import NamedTuple

from tests.harness.api import a_run, an_ask

AGENT, OTHER_AGENT = {"agent"}, {"other agent"}
REVIEWER, OUTSIDER, AUDITOR, ADMIN = {"reviewer"}, {"outsider"}, {"auditor"}, {"admin"}
# "mixed up" is an admin in the team who brings only their key to a page, or their cookie to the API.
STRANGERS = {"anonymous", "bad key", "deactivated", "mixed up"}
# The read-only key of an admin in the team. It may GET what an admin may, and gets 403 for any other call.
READ_ONLY = {"read-only"}

NOBODY = set()
AGENTS = AGENT | OTHER_AGENT
PEOPLE = REVIEWER | OUTSIDER | AUDITOR | ADMIN
EVERYONE = AGENTS | PEOPLE | STRANGERS | READ_ONLY
VIEWERS = REVIEWER | ADMIN  # of what is routed to Reviewers
OVERSEERS = AUDITOR | ADMIN


class Entry(NamedTuple):
    allowed: set
    body: dict | None = None  # valid, so that only the caller's rights can be why it is refused
    writers: set | None = None  # where only some of those let in may change anything


def _admin(model, *, read=ADMIN, add=ADMIN, change=ADMIN, delete=ADMIN, history=ADMIN, pages=""):
    root = f"/admin/{model}/"
    return {
        f"GET {root}": read,
        f"POST {root}": ADMIN if read == ADMIN else NOBODY,  # a list's bulk actions
        f"{root}add/": add,
        f"{root}*/": Entry(OVERSEERS, writers=NOBODY),  # only redirects
        f"GET {root}*/change/": read,
        f"POST {root}*/change/": change,
        f"{root}*/delete/": delete,
        f"{root}*/history/": history,
        **{f"{root}*/{page}/": ADMIN for page in pages.split()},
    }


_READ_ONLY = {"add": NOBODY, "change": NOBODY, "delete": NOBODY, "history": NOBODY}
ACTION_ID = "ACTION-ID"  # replaced by the pending action's
_APPROVAL = {"intent": "approve", "revision": "0"}

PAGES = {
    "/login/": EVERYONE,
    "POST /login/passkey/": Entry(EVERYONE, {"step": "prompt"}, writers=NOBODY),
    "POST /logout/": EVERYONE,
    "GET /login/sso/": EVERYONE,
    "/password/reset/": EVERYONE,
    "/password/": PEOPLE,
    "/passkeys/": Entry(PEOPLE, {"name": "A passkey with no proof"}, writers=NOBODY),
    "/notifications/": PEOPLE,
    "POST /devices/": PEOPLE,
    "POST /devices/key/": PEOPLE,
    "POST /devices/*/test/": REVIEWER,  # whose device it is
    "POST /devices/*/remove/": REVIEWER,
    "GET /service-worker.js": EVERYONE,
    "/slack/": PEOPLE,
    # Each of these needs a secret of its own.
    "/login/demo/": NOBODY,
    "/login/sso/callback/": NOBODY,
    "/setup/": NOBODY,
    "/password/set/": NOBODY,
    "/metrics": NOBODY,
    # The desk
    "GET /": PEOPLE,
    "GET /rows/": PEOPLE,
    "GET /insights/": PEOPLE,
    "/welcome/": Entry(PEOPLE, writers=ADMIN),
    "POST /welcome/sample/": PEOPLE,
    "/bulk/": Entry(PEOPLE, {"id": ACTION_ID, "intent": "approve"}, writers=REVIEWER),
    "POST /bulk/recorded/": Entry(PEOPLE, {"id": ACTION_ID, "intent": "approve"}, writers=NOBODY),
    "GET /actions/*/": VIEWERS,
    "GET /actions/*/activity/": VIEWERS,
    "POST /actions/*/check/": Entry(VIEWERS, _APPROVAL, writers=NOBODY),
    "POST /actions/*/respond/": Entry(REVIEWER, _APPROVAL),
    "POST /actions/*/respond/recorded/": Entry(VIEWERS, _APPROVAL, writers=NOBODY),
    "POST /actions/*/assign/": Entry(REVIEWER, {"assignee": "reviewer"}),
    "POST /actions/*/offer/": Entry(REVIEWER, _APPROVAL, writers=NOBODY),
    "GET /files/*/": VIEWERS | AUDITOR,  # who sees every action, in the admin
    "GET /files/*/view/": VIEWERS | AUDITOR,
    "GET /files/*/preview/": VIEWERS | AUDITOR,
    "GET /standing/": PEOPLE,
    "GET /standing/*/": VIEWERS,
    "POST /standing/*/revoke/": VIEWERS,
    "GET /runs/*/": VIEWERS,
    "GET /runs/*/activity/": VIEWERS,
    "POST /runs/*/respond/": Entry(REVIEWER, {"intent": "retry"}),
    "POST /runs/*/respond/recorded/": Entry(VIEWERS, {"intent": "retry"}, writers=NOBODY),
    "SOCKET /live/": PEOPLE,
    "SOCKET /": NOBODY,  # any other path
    # The admin
    "/admin/": OVERSEERS,
    "/admin/login/": PEOPLE,
    "GET /admin/jsi18n/": OVERSEERS,
    "/admin/*/": OVERSEERS,  # an app's index
    "/admin/*": NOBODY,  # any other path
    "/admin/seal/": OVERSEERS,
    "/admin/waiting-runs/": OVERSEERS,
    "/admin/policy-tester/": ADMIN,
    "/admin/slack/": ADMIN,
    "/admin/approvals/event/export.jsonl": OVERSEERS,
    "/admin/approvals/event/export.csv": OVERSEERS,
    **_admin("approvals/event", read=OVERSEERS, **_READ_ONLY),
    **_admin("approvals/action", read=OVERSEERS, **_READ_ONLY, pages="reroute extend erase"),
    **_admin("approvals/run", read=OVERSEERS, **_READ_ONLY, pages="erase"),
    **_admin("approvals/delivery", **_READ_ONLY, pages="resend"),
    **_admin("approvals/policy"),
    "POST /admin/approvals/policy/*/move/": ADMIN,
    "POST /admin/approvals/policy/*/resume/": ADMIN,
    **_admin("approvals/agent", delete=NOBODY, pages="secret rotate pause resume withdraw"),
    "/admin/approvals/agent/pause-all/": ADMIN,
    "/admin/approvals/agent/resume-all/": ADMIN,  # next, so that no agent stays paused
    **_admin("approvals/key", delete=NOBODY, pages="revoke"),
    **_admin("approvals/channel", pages="test"),
    **_admin("auth/user", delete=NOBODY, pages="password invite passkeys"),
    **_admin("auth/group"),
}

_CLAIM = {"claim_id": "a claim that nobody holds"}
_RESULT = {"status": "executed"}

API = {
    "GET /healthz": EVERYONE,
    "GET /readyz": EVERYONE,
    "GET /v1/docs": EVERYONE,
    "GET /v1/openapi.json": EVERYONE,
    "GET /.well-known/jwks.json": EVERYONE,
    "GET /v1/": NOBODY,
    "GET /v1/me": AGENTS | PEOPLE,
    "GET /v1/actions": AGENTS | PEOPLE,
    "POST /v1/actions": Entry(AGENTS, an_ask()),
    "POST /v1/actions/claim": Entry(AGENTS, writers=AGENT),
    "POST /v1/actions/bulk-decision": Entry(
        PEOPLE, {"ids": [ACTION_ID], "verdict": "approve"}, writers=REVIEWER
    ),
    "GET /v1/actions/*": AGENT | VIEWERS,
    "GET /v1/actions/*/history": AGENT | VIEWERS,
    "GET /v1/actions/*/receipt": AGENT,
    "POST /v1/actions/*/decision": Entry(REVIEWER, {"verdict": "approve"}),
    "POST /v1/actions/*/resolve": Entry(REVIEWER, {"outcome": "retry"}),
    "POST /v1/actions/*/comments": Entry(AGENT | VIEWERS, {"body": "A word"}),
    "POST /v1/actions/*/cancel": AGENT | VIEWERS,
    "POST /v1/actions/*/claim": AGENT,
    "POST /v1/actions/*/renew": Entry(AGENT, _CLAIM),
    "POST /v1/actions/*/result": Entry(AGENT, _RESULT),
    "POST /v1/files": AGENTS,
    "GET /v1/files/*": AGENT | VIEWERS,
    "GET /v1/events": OVERSEERS,
    "GET /v1/standing": PEOPLE,
    "POST /v1/standing/*/revoke": VIEWERS,
    "GET /v1/work": AGENTS,
    "POST /v1/runs/*/ending": AGENT,
    "GET /v1/runs": AGENTS | PEOPLE,
    "POST /v1/runs": Entry(AGENTS, a_run()),
    "POST /v1/runs/resume": Entry(AGENTS, {"workflow": "refunds"}, writers=AGENT),
    "GET /v1/runs/*": AGENT | VIEWERS,
    "GET /v1/runs/*/history": AGENT | VIEWERS,
    "GET /v1/runs/*/checkpoint": AGENT,
    "POST /v1/runs/*/resolve": Entry(REVIEWER, {"outcome": "retry"}),
    "POST /v1/runs/*/cancel": AGENT | VIEWERS,
    "POST /v1/runs/*/resume": AGENT,
    "POST /v1/runs/*/renew": Entry(AGENT, _CLAIM),
    "POST /v1/runs/*/park": Entry(AGENT, _CLAIM | {"actions": [an_ask()]}),
    "POST /v1/runs/*/result": Entry(AGENT, _CLAIM | {"status": "completed"}),
}

_MESSAGE = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Which warehouse?"}]}
_PUSH = {"taskId": ACTION_ID, "id": "1"}

PROTOCOLS = {
    "GET /.well-known/agent-card.json": EVERYONE,
    "MCP push_action": Entry(AGENTS, an_ask()),
    "MCP await_decision": Entry(AGENT, {"action_id": ACTION_ID, "timeout_s": 0}),
    "MCP claim_action": Entry(AGENT, {"action_id": ACTION_ID}),
    "MCP report_result": Entry(AGENT, {"action_id": ACTION_ID} | _RESULT),
    "MCP cancel_action": Entry(AGENT, {"action_id": ACTION_ID}),
    "A2A SendMessage": Entry(AGENT, {"message": _MESSAGE | {"taskId": ACTION_ID}}),
    "A2A SendStreamingMessage": Entry(AGENTS, {"message": _MESSAGE}),
    "A2A ListTasks": AGENTS,
    "A2A GetTask": Entry(AGENT, {"id": ACTION_ID}),
    "A2A CancelTask": Entry(AGENT, {"id": ACTION_ID}),
    "A2A SubscribeToTask": Entry(AGENT, {"id": ACTION_ID}),
    # Not offered.
    "A2A GetExtendedAgentCard": NOBODY,
    "A2A CreateTaskPushNotificationConfig": Entry(NOBODY, _PUSH | {"url": "http://127.0.0.1/"}),
    "A2A GetTaskPushNotificationConfig": Entry(NOBODY, _PUSH),
    "A2A DeleteTaskPushNotificationConfig": Entry(NOBODY, _PUSH),
    "A2A ListTaskPushNotificationConfigs": Entry(NOBODY, {"taskId": ACTION_ID}),
}


def _expanded(table, *, are_pages=False):
    entries = {}
    for key, entry in table.items():
        methods, _, route = key.rpartition(" ")
        for method in [methods] if methods else ["GET", "POST"]:
            entries[method, route] = entry if isinstance(entry, Entry) else Entry(entry)
    for method, route in list(entries) if are_pages else ():
        if method != "SOCKET":
            entries.setdefault(("POST" if method == "GET" else "GET", route), Entry(NOBODY))
    return entries


ENTRY_POINTS = {
    "pages": _expanded(PAGES, are_pages=True),
    "api": _expanded(API),
    "protocols": _expanded(PROTOCOLS),
}
