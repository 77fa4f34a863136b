import time
from contextlib import contextmanager, nullcontext
from itertools import cycle, islice
from statistics import median

from tests.benchmarks.rig import Line, Row, percentile
from tests.harness.api import an_ask
from tests.harness.processes import hitl
from tests.harness.push import PushService, subscribe_people
from tests.harness.slack import Slack
from tests.harness.waits import eventually

_TEAMS = 10  # Slack takes one message a second in each conversation, so they take turns
_PAUSE_S = 0.13
_PARKS = 60
_PEOPLE = 50


def _configuration(number):
    name = f"team-{number}"
    team = f'[[team]]\nname = "{name}"\nslack = "C1{number:08}"\n'
    return f'{team}[[policy]]\nname = "{name}"\nkind = "{name}"\nteam = "{name}"\nchat = true\n'


def _member(number):
    return f'[[person]]\nname = "reviewer-{number}"\nteams = {[f"team-{one}" for one in range(_TEAMS)]}\n'


def _parks_to_slack(gate, server, slack):
    """From sending each park to the stand-in holding its message: the p95, in milliseconds."""
    began = {}
    with Line(server.port) as line:
        for number in islice(cycle(range(_TEAMS)), _PARKS):
            at = time.monotonic()
            action = line.call("/actions", gate.agent, an_ask(kind=f"team-{number}"))
            began[action["id"], f"C1{number:08}"] = at
            time.sleep(_PAUSE_S)
    times = [slack.message({"id": one}, channel).at - at for (one, channel), at in began.items()]
    return percentile(times, 0.95) * 1000


def _p95(rig, disturb=None):
    """`disturb(gate, server)` is a context manager for whatever else goes on meanwhile."""
    gate = rig.deployment(teammates=_PEOPLE)
    tables = [*map(_configuration, range(_TEAMS)), *map(_member, range(_PEOPLE))]
    hitl("config", "apply", "-", stdin="".join(tables), env=gate.environment)
    with Slack() as slack:
        slack.conversations = {f"C1{number:08}" for number in range(_TEAMS)}
        gate.environment |= slack.environment
        with gate.serving() as server, disturb(gate, server) if disturb else nullcontext():
            eventually(lambda: slack.sockets)
            result = median(_parks_to_slack(gate, server, slack) for _ in range(rig.rounds))
        assert not slack.faults, slack.faults
    return result


@contextmanager
def _hanging_pushes(gate, server):
    with PushService() as service:
        devices = subscribe_people(service, server.url, gate.team)
        yield
        assert all(device.pushes for device in devices)


def posts(rig):
    conditions = {"": None, f", while {_PEOPLE} people's push receivers hang": _hanging_pushes}
    for words, disturb in conditions.items():
        p95 = _p95(rig, disturb)
        yield Row(
            f"Park to its message in Slack's stand-in{words}",
            "p95 under 1 s",
            f"p95 {p95:.0f} ms",
            p95 < 1000,
        )
