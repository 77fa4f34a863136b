"""Run as a module, this is `hitl`, taking orders: to shift its clock, or to stop or die at a commit."""

import os
import random
import signal
import threading
import time
from datetime import timedelta

from django.db.backends.base.base import BaseDatabaseWrapper

from hitl import cli
from tests.faults.bounds.guards import take_out
from tests.faults.orders import obey

_commit = BaseDatabaseWrapper.commit
_traps = {}  # by signal, a query that is true inside the transaction to catch
_travels = []
_dawdle_s = 0


def shift_clock(seconds):
    import time_machine  # slow to import

    if _travels:
        _travels.pop().stop()
    if seconds:
        _travels.append(time_machine.travel(timedelta(seconds=seconds)))
        _travels[0].start()


def dawdle_before_commits(longest_s):
    """Widens every race."""
    global _dawdle_s
    _dawdle_s = longest_s


def stop_before_commit(condition):
    _traps[signal.SIGSTOP] = condition


def die_after_commit(condition):
    _traps[signal.SIGKILL] = condition


def _is_caught(database, trap):
    if not (condition := _traps.get(trap)):
        return False
    with database.wrap_database_errors:
        [is_met] = database.connection.execute(condition).fetchone()
    return is_met and _traps.pop(trap, None)


def _commit_unless_caught(database):
    if _dawdle_s:
        time.sleep(_dawdle_s * random.random() ** 2)
    if _is_caught(database, signal.SIGSTOP):
        signal.raise_signal(signal.SIGSTOP)
    is_last = _is_caught(database, signal.SIGKILL)
    _commit(database)
    if is_last:
        signal.raise_signal(signal.SIGKILL)


def main():
    BaseDatabaseWrapper.commit = _commit_unless_caught
    orders = [os.environ["FAULTS_ORDERS"], shift_clock, stop_before_commit, die_after_commit]
    orders += [dawdle_before_commits, take_out]
    threading.Thread(target=obey, args=orders, daemon=True).start()
    cli.main()


if __name__ == "__main__":
    main()
