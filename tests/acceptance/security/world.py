"""What the routes are tried on, and the callers who try them."""

import json
import re
from itertools import count

import httpx2
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import Group
from django.contrib.sessions.backends.db import SessionStore
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from approvals.audit import seals
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Channel, Delivery, Event, Policy
from tests.acceptance.security.table import ACTION_ID
from tests.harness.api import an_ask
from tests.harness.cast import Person, set_policies
from tests.harness.push import Subscription
from tests.integration.allowances import grant
from tests.integration.devices import add_device

CONTENT, CHECKPOINT = "confidential-content", "confidential-checkpoint"
SIGN_IN = 401  # for a page, being sent to sign in

_CSRF = "c" * 32
_RPC_STATUSES = {"not_found": 404, -32001: 404, -32003: 405, -32004: 405}


class Rows:
    """Things for a route's `*` to name. Each is made when wanted, and again once anything has changed."""

    def __init__(self, cast, receiver):
        self._cast, self._receiver = cast, receiver
        self._ask = an_ask(title=CONTENT, preview=CONTENT, payload=CONTENT, editable=[])
        self._numbers = count()
        self._made = {}
        # For the routes that hand out work.
        cast.reviewer.approve(cast.agent.park(**self._ask, dispatch=True, callback_url=receiver.url))
        cast.reviewer.approve(self._run().actions.get())
        seals.seal_everything()  # for the event feed

    def forget(self):
        self._made.clear()

    def id_for(self, route):
        if route == "/admin/*":
            return "nothing/here"
        kind = re.search(r"(\w*?)s?/\*", route)[1]
        if kind not in self._made:
            self._made[kind] = getattr(self, f"_{kind}")()
        return str(getattr(self._made[kind], "pk", self._made[kind]))

    def _name(self):
        return f"spare-{next(self._numbers)}"

    def _action(self):
        return self._cast.agent.park(**self._ask)

    def _file(self):
        file_id = self._cast.agent.upload(CONTENT.encode())
        self._cast.agent.park(attachments=[file_id])
        return file_id

    def _run(self):
        return self._cast.agent.park_run(self._ask, title=CONTENT, checkpoint=CHECKPOINT)

    def _standing(self):
        return grant(self._cast, ask=self._ask).standing_id

    def _event(self):
        return Event.objects.filter(type="action.created").first()

    def _delivery(self):
        return Delivery.objects.first()

    def _agent(self):
        return people.ensure_agent(self._name(), actor=COMMAND_LINE)

    def _key(self):
        return people.issue_key(self._agent(), actor=COMMAND_LINE)[0]

    def _user(self):
        return people.add_user(self._name(), actor=COMMAND_LINE)

    def _group(self):
        return Group.objects.create(name=self._name())

    def _policy(self):
        set_policies('[[policy]]\nname = "Spare"\nkind = "spare"')
        return Policy.objects.get()

    def _channel(self):
        url = self._receiver.url.replace("http", "json")
        return Channel.objects.create(team=self._group(), name="Spare", url=url)

    def _device(self):
        return add_device(self._cast.reviewer, Subscription(self._receiver.url), name=CONTENT)

    def _admin(self):
        return "auth"  # an app's label


class Callers:
    def __init__(self, cast, url):
        gone, both = Person("gone", "Reviewers", is_admin=True), Person("both", "Reviewers", is_admin=True)
        members = {name: getattr(cast, name) for name in ("reviewer", "outsider", "auditor", "admin")}
        self._people = members | {"deactivated": gone, "mixed up": both}
        holders = self._people | {"agent": cast.agent, "other agent": cast.other_agent}
        self._keys = {name: one.key for name, one in holders.items()} | {"bad key": "hitl_" + "x" * 43}
        self._keys["read-only"] = both.read_only_key
        self._sessions = {"bad key": "x" * 32}
        self.sign_in()
        gone.user.is_active = False
        gone.user.save()
        self._url = url
        self._http = httpx2.Client(base_url=url, verify=False, trust_env=False, timeout=60)

    def close(self):
        self._http.close()

    def sign_in(self):
        for name, person in self._people.items():
            session = SessionStore()
            session[auth.SESSION_KEY] = str(person.user.pk)
            session[auth.BACKEND_SESSION_KEY] = "django.contrib.auth.backends.ModelBackend"
            session[auth.HASH_SESSION_KEY] = person.user.get_session_auth_hash()
            session.create()
            self._sessions[name] = session.session_key

    def call(self, caller, method, target, body, *, is_page, forged=False):
        """The answer's status and text. A forged call is one that another site had a browser make."""
        headers = self._credentials(caller, is_page)
        if method == "SOCKET":
            return self._open_socket(target, headers, "http://localhost:1" if forged else self._url), ""
        if method in {"MCP", "A2A"}:
            return self._call_protocol(method, target, body, headers)
        if is_page and not forged:
            headers["X-CSRFToken"] = _CSRF
        where = "params" if method == "GET" else "data" if is_page else "json"
        response = self._http.request(method, target, headers=headers, **{where: body})
        is_sent_to_sign_in = response.headers.get("Location", "").startswith("/login/?next=")
        return SIGN_IN if is_sent_to_sign_in else response.status_code, response.text

    def _credentials(self, caller, is_page):
        key, session = self._keys.get(caller), self._sessions.get(caller)
        if caller == "mixed up":
            key, session = (key, None) if is_page else (None, session)
        cookies = {settings.CSRF_COOKIE_NAME: _CSRF, settings.SESSION_COOKIE_NAME: session}
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items() if value)}
        return headers | ({"Authorization": f"Bearer {key}"} if key else {})

    def _open_socket(self, path, headers, origin):
        try:
            with connect(f"ws{self._url[4:]}{path}", origin=origin, additional_headers=headers, proxy=None):
                return 200
        except InvalidStatus as refusal:
            return SIGN_IN if refusal.response.status_code == 403 else refusal.response.status_code

    def _call_protocol(self, protocol, name, body, headers):
        method, params = (
            ("tools/call", {"name": name, "arguments": body}) if protocol == "MCP" else (name, body)
        )
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers |= {"Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}
        with self._http.stream("POST", f"/{protocol.lower()}", json=message, headers=headers) as response:
            text = next(line for line in response.iter_lines() if "{" in line).removeprefix("data:")
        if response.status_code != 200:
            return response.status_code, text
        match json.loads(text):
            case {"result": {"structuredContent": {"current_status": _}}}:
                return 409, text
            case {"error": {"code": code}} | {"result": {"structuredContent": {"error": code}}}:
                return _RPC_STATUSES.get(code, 500), text
        return 200, text


def filled_in(route, body, rows):
    """The route and the body, naming real rows."""
    text = json.dumps(body or {})
    route += "?name=a" * (route == "/v1/files")
    if ACTION_ID in text:
        text = text.replace(ACTION_ID, rows.id_for("actions/*"))
    return route.replace("*", rows.id_for(route)) if "*" in route else route, json.loads(text)
