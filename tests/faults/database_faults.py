"""What befalls PostgreSQL, or the connections to it."""

import secrets
import time
from contextlib import contextmanager
from functools import partial

from tests.faults.deployment import LISTENERS, NAMES, SERVERS, WORKER
from tests.faults.log import Promise
from tests.faults.plans import aside
from tests.harness.waits import eventually


@contextmanager
def restart(mode, scene):
    scene.can_read = scene.can_write = False
    scene.deployment.cluster.stop(mode)
    scene.last(0, 1.5)
    try:
        yield
    finally:
        scene.deployment.cluster.start()


@contextmanager
def cut_the_listeners(scene):
    assert scene.deployment.query(f"SELECT pg_terminate_backend(pid, 5000) {LISTENERS}"), "none was listening"
    yield


@contextmanager
def silence(scene, *, for_good=False):
    """One process's open connections pass nothing more. New ones work."""
    place, relay = scene.harm([*SERVERS, WORKER]), scene.deployment.relay
    began = time.monotonic()
    scene.log.bites["connections silenced"] += relay(place, "silence")
    scene.last(0.5, 2)

    def has_given_up():
        # PostgreSQL has not heard of the old listener's end, so the new one is one too many.
        listens_anew = len(scene.deployment.query(f"SELECT pid {LISTENERS}")) > len(NAMES)
        return listens_anew and not relay(place, "is_awaited")

    try:
        with scene.stalling(place):
            yield partial(scene.expect, Promise.SILENCE, has_given_up, since=began) if for_good else None
    finally:
        relay(place, "restore")


@contextmanager
def make_read_only(scene):
    def turn(setting):
        scene.deployment.query(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
        scene.deployment.query("SELECT pg_reload_conf()")

    turn("on")
    try:
        yield _refusing_writes(scene, "while read-only", "read-only")
    finally:
        turn("off")


@contextmanager
def fill_the_disk(scene):
    disk = scene.deployment.disk
    disk.fill()
    try:
        yield _refusing_writes(scene, f"by a full disk ({disk.name})", "disk is full")
    finally:
        disk.free()


def _refusing_writes(scene, why, words):
    scene.can_write = False
    scene.last(0.5, 1.5)

    def is_refused(server):
        ask = aside("Too much", preview=secrets.token_hex(100_000))  # more than any page has free
        answer = scene.wire.post("bait", "/actions", ask, expect=(200, 201, 503), server=server)
        return answer.status == 503 and words in str(answer.body)

    def see_each_server_refuse():
        for server in scene.healthy:
            scene.log.bites[f"writes seen refused {why}"] += eventually(lambda one=server: is_refused(one))

    return see_each_server_refuse
