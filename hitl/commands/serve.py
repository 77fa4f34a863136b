import fcntl
import os
import signal
import socket
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError

from hitl.commands import prepare
from hitl.server import sockets, supervisor


def serve(options: Namespace) -> None:
    with sockets.bind(options.host, options.port) as listener:
        address = sockets.address_of(listener, options.host)
        os.environ["HITL_BASE_URL"] = os.environ.get("HITL_BASE_URL", "").strip() or address
        announce = partial(_announce, address)
        if options.processes == 1:
            serve_on(listener, with_worker=not options.no_worker, on_ready=announce)
            return
        if _sqlite_file():
            raise CommandError("More than one process needs PostgreSQL. Set DATABASE_URL.")
        if sys.platform == "darwin":
            print("hitl: macOS gives every connection to one of the processes.", file=sys.stderr)
        prepare()
        host, port = listener.getsockname()[:2]
    # The bind showed the port to be free. The children share it, and would have joined another server.
    arguments = [host, str(port), str(int(not options.no_worker))]
    command = [sys.executable, "-m", "hitl.commands.serve_child", *arguments]
    supervisor.supervise(command, options.processes, on_ready=announce, before_restart=_require_same_key)


def serve_on(listener: socket.socket, *, with_worker: bool, on_ready: Callable[[], None]) -> None:
    """One server process, until it is told to stop."""
    with _sqlite_server_lock():
        prepare()
        from approvals.db import search_index
        from hitl.server import launcher

        search_index.add_if_missing()
        launcher.run(listener, with_worker=with_worker, on_ready=on_ready)


def work(options: Namespace) -> None:
    if _sqlite_file():
        raise CommandError(
            "A worker of its own needs PostgreSQL. On SQLite, `hitl serve` does the timed work."
        )
    prepare()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    from hitl.server.background import background_work

    with background_work(with_worker=True):
        print("The worker is running.", flush=True)
        stop.wait()


def _require_same_key() -> None:
    """Or processes that stopped over a change of key would be started again for ever."""
    from approvals.config.secret_key import fit

    if refusal := fit.refusal_while_running():
        raise refusal


def _announce(address: str) -> None:
    from approvals.db.transactions import unit_of_work
    from approvals.web.accounts import first_admin

    lines = [f"hitl is serving at {settings.HITL_BASE_URL}/"]
    if address != settings.HITL_BASE_URL:
        lines[0] += f" (listening on {address})"
    with unit_of_work():
        if link := first_admin.link():
            lines.append(f"Create the first admin (this link works once): {link}")
    print(*lines, sep="\n", flush=True)


def _sqlite_file() -> Path | None:
    name = settings.DATABASES["default"]["NAME"]
    return name if isinstance(name, Path) else None


@contextmanager
def _sqlite_server_lock() -> Iterator[None]:
    with ExitStack() as held:
        if database := _sqlite_file():
            lock = held.enter_context(database.with_name(f"{database.name}.serving").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CommandError(
                    f"Another server is using {database}. On SQLite a second one would not hear of the "
                    "first's decisions; for several, use PostgreSQL."
                ) from None
        yield
