"""The live socket, against a real server."""

import json
import time
from contextlib import ExitStack

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from approvals.web.review import refresh_throttle


@pytest.fixture
def listen(server, client_of):
    with ExitStack() as sockets:

        def opened(person, origin=server.url, path="/live/"):
            session = client_of(person).cookies["hitl_session"].value if person else "none"
            address, cookie = server.url.replace("http", "ws") + path, {"Cookie": f"hitl_session={session}"}
            socket = sockets.enter_context(
                connect(address, origin=origin, additional_headers=cookie, proxy=None)
            )
            socket.session = session
            return socket

        yield opened


def until(socket, wanted):
    """Everything heard, up to the first message that holds `wanted`."""
    heard = [json.loads(socket.recv(timeout=20))]
    while not wanted.items() <= heard[-1].items():
        heard.append(json.loads(socket.recv(timeout=20)))
    return heard


def open_action(socket, action):
    socket.send(json.dumps({"noun": "action", "id": action["id"]}))


def post(server, session, path, **fields):
    token = "t" * 32
    cookies = {"hitl_session": session, "hitl_csrf": token}
    with httpx2.Client(cookies=cookies, trust_env=False, verify=False) as client:
        return client.post(server.url + path, data=fields, headers={"X-CSRFToken": token})


def test_a_socket_needs_a_sign_in_and_our_own_origin(listen, cast):
    for person, options in [
        (None, {}),
        (cast.reviewer, {"origin": "https://elsewhere.example"}),
        (cast.reviewer, {"origin": "http://127.0.0.1:1"}),
        (cast.reviewer, {"origin": None}),
        (cast.reviewer, {"path": "/other/"}),
    ]:
        with pytest.raises(InvalidStatus, match="403"):
            listen(person, **options)


def test_only_those_who_may_see_an_action_hear_of_it_or_of_who_has_it_open(listen, cast, agent, reviewer):
    mine, teammates, outsiders = listen(cast.reviewer), listen(cast.teammate), listen(cast.outsider)
    action = agent.park()
    until(mine, {"queue": True})
    for socket in (outsiders, mine, teammates):
        open_action(socket, action)
    until(mine, {"others": ["teammate"]})
    until(teammates, {"others": ["reviewer"]})
    reviewer.approve(action)
    until(teammates, {"changed": action["id"]})
    teammates.close()
    until(mine, {"others": []})
    assert json.loads(outsiders.recv(timeout=20)) == {"id": None, "others": []}
    with pytest.raises(TimeoutError):
        outsiders.recv(timeout=0.3)


def test_nonsense_from_a_browser_is_ignored(listen, cast):
    socket = listen(cast.reviewer)
    for nonsense in ["{", "[" * 5000, b"\xff", '{"noun": [], "id": {}}', '{"noun": "run", "id": "\\u0000"}']:
        socket.send(nonsense)
    assert until(socket, {"id": None})


def test_signing_out_closes_that_sign_ins_socket_and_no_other(listen, server, cast, agent):
    here, elsewhere = listen(cast.reviewer), listen(cast.reviewer)
    post(server, here.session, "/logout/")
    with pytest.raises(ConnectionClosed) as closed:
        until(here, {"never": True})
    assert closed.value.rcvd.code == 4401
    action = agent.park()
    open_action(elsewhere, action)
    until(elsewhere, {"id": action["id"]})


@pytest.mark.postgres_only
def test_leaving_a_team_and_being_deactivated_take_effect_at_once(listen, cast, agent):
    socket, action = listen(cast.reviewer), agent.park()
    open_action(socket, action)
    until(socket, {"id": action["id"]})
    cast.reviewer.user.groups.clear()
    until(socket, {"id": None})
    cast.reviewer.user.is_active = False
    cast.reviewer.user.save()
    with pytest.raises(ConnectionClosed):
        until(socket, {"never": True})


def tellings(monkeypatch, changes_at, browsers):
    """The hundredths of a second at which a browser is told, given those at which something changes."""
    pace, told, is_due = refresh_throttle.RefreshThrottle(), [], False
    for tick in range(max(changes_at) + 2000):
        monkeypatch.setattr(time, "monotonic", lambda tick=tick: tick / 100)
        if tick in changes_at:
            pace.note_change()
            is_due = True
        if is_due and not pace.delay(browsers):
            pace.note_sent(browsers)
            told.append(tick)
            is_due = False
    return told


def test_a_flood_is_told_at_its_start_and_its_end(monkeypatch):
    first, last = tellings(monkeypatch, range(500), browsers=200)
    assert first == 0
    assert 499 < last < 520


def test_a_trickle_is_told_at_once_until_it_would_keep_the_server_busy(monkeypatch):
    trickle = range(0, 10_000, 100)
    assert tellings(monkeypatch, trickle, browsers=5) == list(trickle)
    crowded = tellings(monkeypatch, trickle, browsers=200)
    assert crowded[4] < 425
    assert len(crowded) < 20
