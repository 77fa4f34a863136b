"""On a real server, a signature that is not this person's, fresh, and over this content decides nothing."""

from contextlib import closing

import httpx2
import pytest

from approvals.models import Event
from tests.harness.browser import session_cookie
from tests.harness.cast import set_policies
from tests.harness.passkeys import POLICIES, enrol, prompt_in
from tests.harness.processes import hitl
from tests.harness.records import now
from tests.harness.waits import free_port

pytestmark = pytest.mark.one_database

_CSRF = "c" * 32


def test_no_other_signature_and_no_other_door_approves(start_server, cast, settings):
    port = free_port()
    settings.HITL_BASE_URL = f"http://localhost:{port}"
    server = start_server("--no-worker", port=port, env={"HITL_BASE_URL": settings.HITL_BASE_URL})
    set_policies(POLICIES)
    me, teammate, team = cast.reviewer, cast.teammate, cast.reviewer.user.groups.get()
    devices = {me: enrol(me), teammate: enrol(teammate)}
    cookies = {person: "{}={}; hitl_csrf={}".format(*session_cookie(person), _CSRF) for person in devices}
    action, twin = cast.agent.park(kind="two"), cast.agent.park(kind="two")

    def send(form, *, by=me, to=action):
        headers = {"Cookie": cookies[by], "X-CSRFToken": _CSRF, "HX-Request": "true"}
        return http.post(f"/{to.page_path}respond/", data=form, headers=headers)

    def signed(*, by=me, device=None, **typed):
        form = {"intent": "approve", "revision": 0} | typed
        return form | (device or devices[by]).fields(prompt_in(send(form, by=by)))

    def decides_nothing(form, status, words, **options):
        before, response = Event.objects.count(), send(form, **options)
        assert (response.status_code, Event.objects.count()) == (status, before)
        assert words in response.text

    with closing(httpx2.Client(base_url=server.url, verify=False, trust_env=False, timeout=60)) as http:
        decides_nothing(signed() | {"preview": "Other content"}, 403, "did not confirm")
        decides_nothing(signed(), 403, "did not confirm", to=twin)
        decides_nothing(signed(device=devices[teammate]), 403, "not one of yours")
        decides_nothing(signed(by=teammate), 403, "not one of yours")

        used, unused = signed(), signed()
        assert send(used).status_code == 204
        me.user.groups.remove(team)
        decides_nothing(unused, 404, "no such action")
        me.user.groups.add(team)
        decides_nothing(used, 403, "used already")

        assert send(signed(by=teammate, preview="Edited"), by=teammate).status_code == 204
        decides_nothing(unused, 200, "Someone has edited this")
        decides_nothing(unused | {"revision": 1}, 403, "did not confirm")

        body = signed(revision=1)
        key = {"Authorization": f"Bearer {me.key}"}
        answer = http.post(
            f"/v1/actions/{action.id}/decision", json={"verdict": "approve", "revision": 1}, headers=key
        )
        assert (answer.status_code, answer.json()["error"]) == (403, "passkey_required")
        assert (now(action).approvers, send(body).status_code) == (["teammate"], 204)

    assert now(action).status == "approved"
    assert "Traceback" not in server.output
    hitl("audit", "verify")
