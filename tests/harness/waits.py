import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier


def eventually(condition, *, within=20.0):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + within
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {within} s"
        time.sleep(0.05)
    return value


def at_once(calls):
    """Makes the calls from a thread each, released together, and returns their results in order."""
    calls = list(calls)
    barrier = Barrier(len(calls))

    def released(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(released, calls))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
