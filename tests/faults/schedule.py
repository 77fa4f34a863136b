"""Every kind of fault, and the order in which they come."""

import random
from functools import partial
from itertools import count, islice

from tests.faults import database_faults as database
from tests.faults import process_faults as process
from tests.faults.deployment import SERVERS, WORKER
from tests.faults.flood import flood

# Of two at once, one is of these. It strikes first, since aiming it may need a working database.
_TO_A_PROCESS = {
    "server killed": partial(process.kill, SERVERS),
    "server stopped with SIGTERM": process.stop_a_server,
    "worker killed": partial(process.kill, [WORKER]),
    "server paused": partial(process.pause, SERVERS),
    "worker paused": partial(process.pause, [WORKER]),
    "connections silent for a moment": database.silence,
    "clock two hours fast": partial(process.shift_a_clock, 7200),
    "clock ten minutes slow": partial(process.shift_a_clock, -600),
}
# And the other is of these.
_TO_ALL = {
    "PostgreSQL stopped (fast)": partial(database.restart, "fast"),
    "PostgreSQL stopped (immediate)": partial(database.restart, "immediate"),
    "PostgreSQL read-only": database.make_read_only,
    "PostgreSQL's disk full": database.fill_the_disk,
    "listening connections cut": database.cut_the_listeners,
    "burst of responses dropped": process.drop_responses,
    "flood from one agent": flood,
}
_ALONE = {"server killed between a commit and its wake-up": process.kill_after_a_commit}
_LONG = {
    "process paused past the time limit": partial(process.pause, [*SERVERS, WORKER], past_the_limit=True),
    "connections silent for good": partial(database.silence, for_good=True),
}
FAULTS = _TO_A_PROCESS | _TO_ALL | _ALONE | _LONG

_PAIRS = 3
_LONG_EVERY = 3
ONE_OF_EACH = len(FAULTS) + _PAIRS


def schedule(seed, strikes):
    """For each strike, the names of its faults."""
    return list(islice(_shuffled(random.Random(seed)), strikes))


def _shuffled(chance):
    for number in count():
        deck = [(name,) for name in FAULTS if name not in _LONG or number % _LONG_EVERY == 0]
        deck += [(chance.choice([*_TO_A_PROCESS]), chance.choice([*_TO_ALL])) for _ in range(_PAIRS)]
        yield from chance.sample(deck, len(deck))
