"""Run as a module, this stands between each process and PostgreSQL, and can silence open connections.

It is a process of its own, so that no statement waits for the suite's interpreter.
"""

import select
import socket
import sys
import threading
from collections import defaultdict
from contextlib import suppress

from tests.faults.orders import obey

_links = defaultdict(set)  # by the port that they came in on


class _Link:
    """While it is silent, neither bytes nor a hang-up get through."""

    def __init__(self, client, server):
        self._client, self._server = client, server
        self.is_open = threading.Event()
        self.is_open.set()
        self.holds_bytes = False
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def run(self):
        answers = _in_background(self._pass, self._server, self._client)
        self._pass(self._client, self._server)
        answers.join()

    def is_abandoned(self):
        poll = select.poll()
        poll.register(self._client, select.POLLRDHUP)
        return bool(poll.poll(0))

    def _pass(self, source, destination):
        with suppress(OSError):
            while data := source.recv(262_144):
                if not self.is_open.is_set():
                    self.holds_bytes = True
                    self.is_open.wait()
                    self.holds_bytes = False
                destination.sendall(data)
        self.is_open.wait()
        with suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)


def open_port(target):
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]

    def accept():
        while True:
            _in_background(_relay, listener.accept()[0], target, _links[port])

    _in_background(accept)
    return port


def silence(port):
    for link in (links := _links[port].copy()):
        link.is_open.clear()
    return len(links)


def is_awaited(port):
    """Whether the process is still waiting for an answer on a silent connection."""
    return any(link.holds_bytes and not link.is_abandoned() for link in _links[port].copy())


def restore(port):
    for link in _links[port].copy():
        link.is_open.set()


def _relay(client, target, links):
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", target)) as server:
        links.add(link := _Link(client, server))
        link.run()
        links.discard(link)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    obey(sys.argv[1], open_port, silence, is_awaited, restore)
