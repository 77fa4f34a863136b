"""200 people in 10 teams, and two admins, each at a desk that does what the browser's script does."""

import asyncio
import re
import time
from itertools import count
from statistics import mean, median

from tests.benchmarks.rig import Line, Row, percentile
from tests.harness.api import an_ask
from tests.harness.desks import Desk, until
from tests.harness.processes import hitl
from tests.harness.waits import at_once

_TEAMS = 10
_WAITING, _SETTLED = 60, 60  # in each team, so that every page is full
_PAUSE_S = 0.3  # between parks
_REST_S = 2

# What the 20 people of a team look at, and whether a new action of theirs belongs in it.
_VIEWS = [
    *[("", True)] * 10,
    *[("kind=work.{team}", True)] * 2,
    ("agent=bench", True),
    ("team=Team-{team}", True),
    ("q=arrival", True),
    *[("view=mine", False)] * 2,
    ("view=attention", False),
    *[("view=history", False)] * 2,
]
_ADMINS_VIEWS = [("", True), ("view=attention", False)]

_POLICIES = "".join(
    f'[[policy]]\nname = "{n}"\nkind = "work.{n}"\nteam = "Team-{n}"\n' for n in range(_TEAMS)
)
_FORM_TEAMS = f"""
from django.contrib.auth.models import Group, User
from approvals.config import policies, policy_file
from approvals.domain.actors import COMMAND_LINE
teams = [Group.objects.create(name=f"Team-{{number}}") for number in range({_TEAMS})]
for number, user in enumerate(User.objects.filter(is_superuser=False).order_by("id")):
    user.groups.set([teams[number % len(teams)]])
policies.replace_all(policy_file.read({_POLICIES.encode()!r}), actor=COMMAND_LINE)
"""


def _park(line, gate, team, **fields):
    return line.call("/actions", gate.agent, an_ask(kind=f"work.{team}", **fields))["id"]


def _park_for_all(gate, server, each, *, cancel=False):
    def share(team):
        with Line(server.port) as line:
            for _ in range(each):
                action_id = _park(line, gate, team)
                if cancel:
                    line.call(f"/actions/{action_id}/cancel", gate.agent, {})

    at_once([lambda team=team: share(team) for team in range(_TEAMS)])


class _Office:
    def __init__(self, gate, server):
        self.gate, self.server = gate, server
        self.desks = []
        self._counting = [[] for _ in range(_TEAMS)]  # for each team, the desks that count its actions
        self._listing = [[] for _ in range(_TEAMS)]  # and those of them that list a new one
        for number, cookie in enumerate(gate.team):
            seat, team = divmod(number, _TEAMS)
            self._seat(cookie, *_VIEWS[seat], teams=[team])
        for view in _ADMINS_VIEWS:
            self._seat(gate.browser, *view, teams=range(_TEAMS))
        self._arrivals = count()

    def _seat(self, cookie, selection, shows_arrivals, *, teams):
        desk = Desk(self.server.port, cookie, selection.format(team=teams[0]))
        self.desks.append(desk)
        for team in teams:
            self._counting[team].append(desk)
            if shows_arrivals:
                self._listing[team].append(desk)

    async def park(self, team):
        """Milliseconds from sending the park until its row is at each desk whose list it belongs in."""
        number = next(self._arrivals)
        title = f"Arrival {number}."
        # Each is due sooner than the last, so that it is on the first page however many came before.
        pressing = {"priority": "high", "expires_in": 48 * 3600 - 60 * number}
        with Line(self.server.port) as line:
            began = time.perf_counter()
            await asyncio.to_thread(_park, line, self.gate, team, title=title, **pressing)
        await until(lambda: all(desk.saw(title) for desk in self._listing[team]), 60)
        return [(desk.saw(title) - began) * 1000 for desk in self._listing[team]]

    async def one_at_a_time(self):
        waits = []
        for team in range(_TEAMS):
            await asyncio.sleep(_PAUSE_S)
            waits += await self.park(team)
        return waits

    async def all_at_once(self):
        await asyncio.sleep(_REST_S)
        return [wait for waits in await asyncio.gather(*map(self.park, range(_TEAMS))) for wait in waits]

    async def burst(self):
        """How many fetches and how many pushed updates 1,000 parks cost each desk, on average."""
        await asyncio.sleep(_REST_S)
        before = [(desk.fetches, desk.pushes, _waiting(desk)) for desk in self.desks]
        await asyncio.to_thread(_park_for_all, self.gate, self.server, 1000 // _TEAMS)
        for desk, (*_, waiting) in zip(self.desks, before, strict=True):
            expected = waiting + sum(desk in desks for desks in self._counting) * 1000 // _TEAMS
            await until(lambda desk=desk, expected=expected: _waiting(desk) == expected, 60)
        await asyncio.sleep(_REST_S)
        fetches = mean(desk.fetches for desk in self.desks) - mean(one[0] for one in before)
        return fetches, mean(desk.pushes for desk in self.desks) - mean(one[1] for one in before)


def _waiting(desk):
    return int(re.search(r'data-waiting="(\d+)"', desk.tabs)[1])


async def _measure(gate, server, rounds):
    office = _Office(gate, server)
    for desk in office.desks:
        await desk.connect()
    await until(lambda: all(desk.heard for desk in office.desks), 120)
    await asyncio.sleep(_REST_S)
    singly = [wait for _ in range(rounds) for wait in await office.one_at_a_time()]
    together = [wait for _ in range(rounds) for wait in await office.all_at_once()]
    fetches, pushes = await office.burst()
    await asyncio.gather(*(desk.disconnect() for desk in office.desks))
    return singly, together, fetches, pushes


def queue(rig):
    gate = rig.deployment(teammates=_TEAMS * len(_VIEWS))
    hitl("manage", "shell", "--no-imports", "-c", _FORM_TEAMS, env=gate.environment)
    with gate.serving("--processes", 2) as server:
        _park_for_all(gate, server, _SETTLED, cancel=True)
        _park_for_all(gate, server, _WAITING)
        singly, together, fetches, pushes = asyncio.run(_measure(gate, server, rig.rounds))

    def spread(waits):
        return f"p95 {percentile(waits, 0.95):.0f} ms; median {median(waits):.0f} ms"

    yield Row(
        "Park to visible, 200 reviewers across 10 teams and several views",
        "p95 under 250 ms",
        spread(singly),
        percentile(singly, 0.95) < 250,
    )
    yield Row("The same, when all 10 teams get a park at one moment", "", spread(together))
    yield Row(
        "A burst of 1,000 parks",
        "no storm",
        f"{fetches:.1f} fetches and {pushes:.1f} pushed updates for each reviewer",
        fetches < 10 and pushes < 50,
    )
