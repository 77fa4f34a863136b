"""`hitl` as the shared server runs it: a page's request holds off the emptying of the database.

A browser that a test has closed leaves its last requests running. Were the tables emptied between two
queries of one, it would find an action and not its content, which triggers rule out everywhere else.
"""

import fcntl
import os
import sys
from contextlib import contextmanager
from pathlib import Path

PROGRAM = (sys.executable, "-P", __file__)  # -P: the modules beside this one must not shadow others


@contextmanager
def locked(mode):
    with Path(os.environ["HITL_DATA_DIR"], "pages.lock").open("w") as file:
        fcntl.flock(file, mode)
        yield


if __name__ == "__main__":
    from django.core.handlers.wsgi import WSGIHandler

    from hitl import cli

    WSGIHandler.__call__ = locked(fcntl.LOCK_SH)(WSGIHandler.__call__)
    cli.main()
