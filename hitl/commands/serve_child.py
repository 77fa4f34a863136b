"""One of the processes of `hitl serve --processes N`. The supervisor runs it as a module."""

import sys

from hitl.commands import one_line_errors
from hitl.commands.serve import serve_on
from hitl.server import sockets, supervisor


def main(host: str, port: str, with_worker: str, descriptor: str) -> None:
    report_ready = supervisor.connect_to_parent(int(descriptor))
    with one_line_errors(), sockets.bind(host, int(port), shared=True) as listener:
        serve_on(listener, with_worker=with_worker == "1", on_ready=report_ready)


if __name__ == "__main__":
    main(*sys.argv[1:])
