"""What befalls a server or the worker. A fault undoes only what no process could."""

import secrets
import signal
import time
from contextlib import contextmanager

import psutil

from tests.faults.deployment import NAMES, SERVERS, WORKER
from tests.faults.log import Promise

_DROPPED_AT_ONCE = 25
_LOCK_WAITERS = 8
_AIMING_S = 30
_HAS_LOCKED = """
    SELECT pg_current_xact_id_if_assigned() IS NOT NULL AND EXISTS (
        SELECT FROM pg_locks
        WHERE pid = pg_backend_pid() AND mode = 'RowShareLock' AND relation::regclass::text LIKE '{table}'
    )
"""


@contextmanager
def kill(places, scene):
    process = scene.deployment.processes[scene.harm(places)]
    process.kill()
    yield
    process.start()


@contextmanager
def stop_a_server(scene):
    server = scene.deployment.servers[scene.harm(SERVERS)]
    assert server.stop() == 0, f"it did not stop cleanly: {server.output[-300:]}"
    yield
    server.start()


@contextmanager
def kill_after_a_commit(scene):
    """The server dies before it can wake anyone, and an agent is waiting on the other."""
    place = scene.harm(SERVERS)
    server, [other] = scene.deployment.servers[place], scene.healthy
    path = scene.park("probe", "Awaited", other)
    waiting = scene.crew.submit(lambda: scene.wire.get("probe", f"{path}?wait=20", server=other))
    time.sleep(0.2)  # for the wait to begin
    is_cancelling = f"""
        SELECT status != 'pending' FROM approvals_action WHERE id = '{path.removeprefix("/actions/")}'
    """
    scene.deployment.order(place, "die_after_commit", is_cancelling)
    scene.crew.submit(scene.cancel, "probe", path, place)
    _aim(lambda: server.process.poll() is not None)
    died = time.monotonic()
    scene.log.bites["waiters left asleep by a server's death"] += not waiting.done()
    yield lambda: scene.expect(Promise.WAKE_UP, waiting.done, since=died)
    server.start()


@contextmanager
def pause(places, scene, *, past_the_limit=False):
    """SIGSTOP just before a commit, while other requests ask a healthy server for the same row."""
    place = scene.harm(places)
    process, query = scene.deployment.processes[place].process, scene.deployment.query
    # The worker also locks deliveries, the seals and its heartbeat.
    table = "approvals_%" if place == WORKER and scene.chance.random() < 0.5 else "approvals_action"
    holders = f"""
        SELECT backend_xid FROM pg_stat_activity
        WHERE application_name = '{NAMES[place]}' AND state = 'idle in transaction'
            AND backend_xid IS NOT NULL
    """

    def bait():
        path = scene.park("bait", "Bait", scene.healthy[0], expires_in=1)
        if place != WORKER:
            scene.cancel("bait", path, place)

    def ask_for_the_row(action_id, agent):
        with scene.timing(Promise.LOCK_WAIT):
            scene.touch(agent, f"/actions/{action_id}", scene.healthy[0])

    # Not awaited, since the process may stop before it has answered.
    scene.crew.submit(scene.deployment.order, place, "stop_before_commit", _HAS_LOCKED.format(table=table))
    try:
        _aim(
            lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED,
            bait=lambda: scene.crew.submit(bait),
        )
        stopped = time.monotonic()
        scene.shunned.add(place)
        with scene.stalling(place):
            scene.log.bites["transactions that held row locks while paused"] += len(query(holders))
            for row in query(f"SELECT id, agent_id FROM approvals_action WHERE xmax IN ({holders}) LIMIT 1"):
                for _ in range(_LOCK_WAITERS):
                    scene.crew.submit(ask_for_the_row, *row)
            scene.last(0.5, 2)

            def outlast_the_limit():
                scene.expect(Promise.LOCKS_FREED, lambda: not query(holders), since=stopped)

            yield outlast_the_limit if past_the_limit else None
    finally:
        process.send_signal(signal.SIGCONT)
        scene.shunned.discard(place)


@contextmanager
def shift_a_clock(seconds, scene):
    """Meanwhile one action has an hour until it is approved by default, and another an hour's lease."""
    place, server, wire = scene.pick([*SERVERS, WORKER]), scene.healthy[0], scene.wire
    pending, held = (scene.park("probe", title, server) for title in ("Due in an hour", "Held for an hour"))
    claim = {"claim_id": secrets.token_hex(12)}
    wire.post("ann", f"{held}/decision", {"verdict": "approve"}, expect=(200, 409), server=server)
    wire.post("probe", f"{held}/claim", claim | {"lease_s": 3600}, server=server)
    process = scene.deployment.processes[place]
    warnings = process.output.count("process's clock is")

    def touch_both():
        for path in (pending, held) if place in scene.healthy else ():
            scene.touch("probe", path, place)

    scene.deployment.order(place, "shift_clock", seconds)
    scene.last(1.2, 2.5)  # the worker looks once a second
    yield touch_both
    scene.deployment.order(place, "shift_clock", 0)
    scene.log.bites["warnings of a wrong clock"] += process.output.count("process's clock is") - warnings
    scene.cancel("probe", pending, server)
    wire.post("probe", f"{held}/result", claim | {"status": "executed"}, expect=(200, 409), server=server)


@contextmanager
def drop_responses(scene):
    scene.deployment.proxy.to_drop += _DROPPED_AT_ONCE
    yield


def _aim(is_hit, bait=lambda: None):
    deadline = time.monotonic() + _AIMING_S
    while not is_hit():
        assert time.monotonic() < deadline, "the process never came to the commit that was aimed at"
        bait()
        time.sleep(0.1)
