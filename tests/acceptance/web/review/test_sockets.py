"""The live socket, against a real server."""

import json
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import httpx2
import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from approvals.models import Action
from approvals.realtime import wakeups
from approvals.web.review import refresh_throttle
from tests.harness.api import an_ask
from tests.harness.cast import Person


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


def follow(socket, query=""):
    socket.send(json.dumps({"follow": 1, "query": query}))
    return next_update(socket)


def next_update(socket, *, acknowledged=True, seconds=20):
    while "receipt" not in (message := json.loads(socket.recv(timeout=seconds))):
        pass
    if acknowledged:
        socket.send(json.dumps({"receipt": message["receipt"]}))
    return message


def drain(socket):
    with suppress(TimeoutError):
        while message := json.loads(socket.recv(timeout=0.1)):
            if "receipt" in message:
                socket.send(json.dumps({"receipt": message["receipt"]}))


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
    for query in [None, "&" * 5000, "kind=\ud800%00&after=9&shown=" + "-" * 32 + ".1"]:
        socket.send(json.dumps({"follow": 1, "query": query, "receipt": []}))
    assert "Nothing matches" in next_update(socket)["update"]
    socket.send("{}")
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


@pytest.mark.one_database  # where this process's changes send the server no hint
def test_no_row_follows_a_lost_right_even_if_its_hint_never_comes(listen, agent):
    names = ["stays", "leaves", "deactivated", "new-password", "signs-out", "expires"]
    people = {name: Person(name, "Reviewers") for name in names}
    people["demoted"] = Person("demoted", is_admin=True)
    sockets = {name: listen(person) for name, person in people.items()}
    for socket in sockets.values():
        follow(socket)

    people["leaves"].user.groups.clear()
    User.objects.filter(username="demoted").update(is_superuser=False)
    User.objects.filter(username="deactivated").update(is_active=False)
    User.objects.filter(username="new-password").update(password="another")
    Session.objects.filter(pk=sockets["signs-out"].session).delete()
    Session.objects.filter(pk=sockets["expires"].session).update(expire_date=datetime(2020, 1, 1, tzinfo=UTC))
    agent.park(title="Secret")

    assert "Secret" in next_update(sockets.pop("stays"))["update"]
    for name in ("leaves", "demoted"):
        update = next_update(sockets.pop(name))["update"]
        assert "Secret" not in update
        assert 'data-waiting="0"' in update
    for socket in sockets.values():
        with pytest.raises(ConnectionClosed) as closed:
            next_update(socket)
        assert closed.value.rcvd.code == 4401


@pytest.mark.one_database
def test_a_socket_that_does_not_read_is_owed_one_update_however_much_changes(listen, cast, agent):
    slow, quick = listen(cast.reviewer), listen(cast.teammate)
    slow.send(json.dumps({"follow": 1, "query": ""}))
    unread = next_update(slow, acknowledged=False)
    follow(quick)
    for number in range(3):
        agent.park(title=f"Number {number}")
        while f"Number {number}" not in next_update(quick)["update"]:
            pass
    for message in ({"receipt": "a guess"}, {"follow": 2, "query": ""}):
        slow.send(json.dumps(message))
    with pytest.raises(TimeoutError):
        next_update(slow, seconds=0.3)
    slow.send(json.dumps({"receipt": unread["receipt"]}))
    assert next_update(slow)["update"].count("Number ") == 3


@pytest.mark.one_database
def test_a_full_page_is_pushed_and_one_too_large_for_a_message_is_fetched(listen, cast):
    for _ in range(25):
        cast.agent.park(kind="usual")
        cast.agent.park(kind="large", title="\N{ZERO WIDTH SPACE}x" * 250)
    socket = listen(cast.reviewer)
    assert follow(socket, "kind=usual")["update"].count("row-title") == 25
    assert follow(socket, "kind=large").keys() == {"queue", "receipt"}


@pytest.mark.one_database
def test_a_run_that_is_open_hears_of_its_actions(listen, cast, reviewer):
    run = cast.agent.park_run(an_ask(), an_ask())
    socket = listen(cast.reviewer)
    follow(socket)
    socket.send(json.dumps({"noun": "run", "id": str(run.id)}))
    until(socket, {"changed": str(run.id)})
    drain(socket)
    reviewer.approve({"id": run.actions.first().id})
    until(socket, {"changed": str(run.id)})


@pytest.mark.postgres_only
def test_the_hint_that_hints_were_missed_catches_up(listen, cast):
    action, socket = cast.agent.park(), listen(cast.reviewer)
    follow(socket)
    drain(socket)
    Action.objects.filter(id=action.id).update(title="Unannounced", chain_length=2, chain_head="another")
    wakeups.publish([wakeups.EVERYTHING])
    while "Unannounced" not in next_update(socket)["update"]:
        pass


def test_batches_start_at_once_until_they_would_keep_the_server_busy(monkeypatch):
    now = 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    pace, delays = refresh_throttle.BatchThrottle(), []
    for _ in range(200):
        delays.append(pace.delay())
        now += delays[-1]
        with pace.timing():
            now += 0.1
    assert delays[:5] == [0] * 5
    assert 200 * 0.1 / now == pytest.approx(0.3, abs=0.02)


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
