"""Agents that ask for more than they may have, people who decide, and an admin who keeps changing things."""

import secrets
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from operator import call
from random import Random
from typing import NamedTuple

from tests.faults.bounds import plans
from tests.faults.bounds.plans import COUNTED, PLAIN, SAMPLED, STANDING, SUMMED
from tests.faults.crew import Crew

_KINDS = {COUNTED: 3, SUMMED: 3, SAMPLED: 5, STANDING: 2, PLAIN: 1}
_AGENTS = {"eager": 4, "steady": 2, "modest": 1}
_STEPS_A_BEAT = 8  # of each asker
_LONGEST_BEAT_S = 15
_ECHO = "Another payment"
_LEASE_S = 3600
_REFUSALS = (409, 429)


class Shown(NamedTuple):
    """An action, as an answer had it."""

    id: str
    key: str | None
    review_reason: str | None
    approved_by: str | None  # a type of actor
    standing: str | None


@dataclass
class Told:
    shown: list[Shown] = field(default_factory=list)
    claimed: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)
    repeats: list[str] = field(default_factory=list)  # the keys that found their action
    refusals: list[tuple[str, str]] = field(default_factory=list)  # what was tried, and the error's code

    def so_far(self):
        return Told(*(entries.copy() for entries in vars(self).values()))

    @property
    def refused(self):
        return Counter(self.refusals)


class Crowd:
    """Each thread draws its steps from the seed, and rests between them for a share of a beat.

    A beat is the time that the agents take for a few steps each, and at least a second.
    """

    def __init__(self, wire, admin, log, *, seed, askers, rest_s):
        self.told = Told()
        self._wire, self._admin, self._seed = wire, admin, seed
        self._is_over, self._saw_suspension = threading.Event(), threading.Event()
        self._sent, self._actions, self._runs, self._granting = (deque(maxlen=8) for _ in range(4))
        self._to_decide = deque(maxlen=20)
        self._cues = deque(maxlen=4 * askers)  # steps that agents take next, to race what has just happened
        self._steps, self._numbers = count(), count()
        self._burst, self._step_times = 0, deque([time.monotonic()], maxlen=_STEPS_A_BEAT * askers)
        self._policies_beat_s = 1
        self._policies = {kind: plans.policy(kind, False, 1) for kind in plans.EDITED}
        self._import()
        roles = [
            *[(self._ask, lambda: rest_s)] * askers,
            *[(self._review, lambda: 0.02)] * (askers // 2),
            (self._pause, lambda: 1.2 * self._beat_s),
            (self._edit, lambda: 0.2 * self._beat_s),
            (self._leave_and_return, lambda: 2 * self._beat_s),
        ]
        self._crew, self._surprises = Crew(len(roles) + 1, log), log.surprises
        for number, (step, rest) in enumerate(roles):
            self._crew.submit(self._repeat, step, rest, Random(f"{seed} {number}"))

    def race_each_lock(self):
        """Adds steps that are sure to meet: parks at the moment of a pause, and on a single use."""

        def all_at_once(*steps):
            with ThreadPoolExecutor(len(steps)) as pool:
                list(pool.map(call, steps))

        def collide(chance):
            if given := self._approve_with_standing(chance, "steady", uses=1):
                all_at_once(*[partial(self._echo, chance, given)] * 4)
            parks = [partial(self._park_run, chance, (agent, PLAIN)) for agent in ["steady", "modest"] * 3]
            all_at_once(partial(self._insist, "set_paused", "steady", True), *parks)
            self._insist("set_paused", "steady", False)

        self._crew.submit(self._repeat, collide, lambda: 0.05, Random(self._seed))

    def stop(self):
        self._is_over.set()

    def close(self):
        self.stop()
        self._crew.close()

    @property
    def _beat_s(self):
        return min(max(round(self._step_times[-1] - self._step_times[0]), 1), _LONGEST_BEAT_S)

    def _rest(self, beats):
        self._is_over.wait(beats * self._beat_s)

    def _repeat(self, step, rest_s, chance):
        while not self._is_over.wait(chance.uniform(0, 2 * rest_s())):
            try:
                step(chance)
            except AssertionError as error:
                self._surprises.append(f"{step.__name__}: {error}")

    def _post(self, what, who, path, body, *, refusals=_REFUSALS):
        """The answer, unless it is a refusal."""
        answer = self._wire.post(who, path, body, expect=(200, 201, *refusals))
        if answer.status in refusals:
            self.told.refusals.append((what, answer.body["error"]))
            return None
        return answer

    # Agents

    def _ask(self, chance):
        self._step_times.append(time.monotonic())
        self._burst = next(self._steps) // 12
        steps = {self._park: 10, self._park_run: 3, self._park_twice: 2, self._revise: 1, self._withdraw: 1}
        steps |= {self._echo: 2, self._execute: 2, self._resume_run: 2}
        cue = _take(self._cues) if chance.random() < 0.6 else None
        (cue or _draw(chance, steps))(chance)

    def _aim(self, chance):
        """An agent and a kind. For a moment most threads choose alike, so that they race."""
        source = Random(f"{self._seed} burst {self._burst}") if chance.random() < 0.6 else chance
        return _draw(source, _AGENTS), _draw(source, _KINDS)

    def _park(self, chance):
        agent, kind = self._aim(chance)
        self._send(chance, agent, _an_ask(chance, kind) | {"session": _a_session(chance)})

    def _echo(self, chance, model=None):
        """Asks for the like of an action that gave a standing approval, or nearly."""
        if model := model or _recent(chance, self._granting):
            ask = _an_ask(chance, STANDING) | {
                "title": _ECHO,
                "session": _a_session(chance, model["session"]),
            }
            if chance.random() < 0.9:
                ask["payload"]["to"] = model["payload"]["to"]
            self._send(chance, model["agent"], ask)

    def _cue_echoes(self):
        self._cues.extendleft([partial(self._echo, model=one) for one in list(self._granting.copy())[-4:]])

    def _park_twice(self, chance):
        if sent := _recent(chance, self._sent):
            self._send(chance, *sent)

    def _revise(self, chance):
        if (earlier := _recent(chance, self._actions)) and not earlier["run_id"]:
            fields = {"session": earlier["session"], "revises": earlier["id"]}
            self._send(chance, earlier["agent"], _an_ask(chance, earlier["kind"]) | fields)

    def _send(self, chance, agent, ask):
        self._sent.append((agent, ask))  # first, so that its twin can overtake it
        if answer := self._post("park", agent, "/actions", ask):
            if answer.status == 200:
                self.told.repeats.append(ask["idempotency_key"])
            self._parked(chance, [answer.body])

    def _park_run(self, chance, aim=None):
        agent, kind = aim or self._aim(chance)
        run = {"workflow": "bounded", "session": _a_session(chance), "idempotency_key": secrets.token_hex(12)}
        if answer := self._post("park", agent, "/runs", run | _a_park(chance, kind)):
            self._runs.append(answer.body)
            self._parked(chance, answer.body["actions"])

    def _resume_run(self, chance):
        """Takes whichever run is ready, and parks it again a little later, when a pause may have begun."""
        agent, kind = self._aim(chance)
        claim = _a_claim()
        resumed = self._wire.post(agent, "/runs/resume", claim | {"workflow": "bounded"}, expect=(200, 204))
        if run := resumed.body:
            self._rest(chance.uniform(0, 0.2))
            body = {"claim_id": claim["claim_id"], **_a_park(chance, kind)}
            self._parked(chance, self._wire.post(agent, f"/runs/{run['id']}/park", body).body["actions"])

    def _withdraw(self, chance):
        noun, recent = chance.choice([("actions", self._actions)] * 3 + [("runs", self._runs)])
        if one := _recent(chance, recent):
            self._post("withdraw", one["agent"], f"/{noun}/{one['id']}/cancel", {}, refusals=(409,))

    def _execute(self, chance, action=None):
        action = action or _recent(chance, self._actions)
        if action and action["decision"] and not action["run_id"]:
            agent, path, claim = action["agent"], f"/actions/{action['id']}", _a_claim()
            if self._post("claim", agent, f"{path}/claim", claim):
                self.told.claimed.append(action["id"])
                self._wire.post(
                    agent, f"{path}/result", {"status": "executed", "claim_id": claim["claim_id"]}
                )

    def _parked(self, chance, actions):
        for action in actions:
            self._note(action)
            if action["review_reason"] == "suspended":
                self._saw_suspension.set()
            may_give = action["kind"] == STANDING and action["title"] != _ECHO
            is_wanted = may_give or action["review_reason"] == "spot_check"
            if action["status"] == "pending" and chance.random() < (0.97 if is_wanted else 0.15):
                self._to_decide.append(action)

    def _note(self, action):
        decision = action["decision"] or {}
        approved_by = decision["decided_by"]["type"] if decision.get("verdict") == "approve" else None
        standing = (decision.get("standing") or {}).get("id")
        key = action["idempotency_key"]
        self.told.shown.append(Shown(action["id"], key, action["review_reason"], approved_by, standing))
        self._actions.append(action)

    # People. One who is out of the team finds nothing, and may do nothing.

    def _review(self, chance):
        if not (action := _take(self._to_decide)):
            return
        who, decision = chance.choice(plans.PEOPLE), _a_decision(chance, action, self._policies_beat_s)
        if (decided := self._decide(who, action, **decision)) and (
            standing := decided["decision"]["standing"]
        ):
            self._granting.append(decided)
            self._cues.extendleft([partial(self._echo, model=decided)] * 4)
            if chance.random() < 0.2:
                self._revoke(who, standing["id"])

    def _decide(self, who, action, **decision):
        path = f"/actions/{action['id']}/decision"
        if answer := self._post(decision["verdict"], who, path, decision, refusals=(403, 404, 409, 422)):
            self._note(answer.body)
        return answer and answer.body

    def _revoke(self, who, standing):
        answer = self._post("revoke", who, f"/standing/{standing}/revoke", {}, refusals=(403, 404))
        if answer and answer.body["ending"] == "revoked":
            self.told.revoked.append(standing)

    # The admin

    def _pause(self, chance):
        agent = _draw(chance, _AGENTS)
        given = self._approve_with_standing(chance, agent)
        self._insist("set_paused", agent, True)
        self._execute(chance, given)
        self._rest(chance.choice([0.05, 0.2, 0.6]))
        self._insist("set_paused", agent, False)
        self._echo(chance, given)

    def _approve_with_standing(self, chance, agent, uses=50):
        """So that a pause has a claim to refuse, and a standing approval to end."""
        if parked := self._post("park", agent, "/actions", _an_ask(chance, STANDING) | {"session": "monday"}):
            standing = {"for_s": plans.LONGEST_BEATS * self._policies_beat_s, "uses": uses}
            return self._decide(
                chance.choice(plans.PEOPLE), parked.body, verdict="approve", standing=standing
            )
        return None

    def _edit(self, chance):
        """Agents press on the policy just before and just after."""
        if not 0.5 <= self._beat_s / self._policies_beat_s <= 1.5:
            self._policies_beat_s = self._beat_s
            self._policies = {kind: plans.policy(kind, False, self._policies_beat_s) for kind in plans.EDITED}
            self._import()
        is_suspended = self._saw_suspension.is_set()
        kind = _draw(chance, {COUNTED: 3, SUMMED: 3, STANDING: 1, SAMPLED: 6 if is_suspended else 0.5})
        pressing = [partial(self._park_run, aim=("eager", kind))] * 2
        self._cues.extendleft(pressing)
        self._rest(0.1)
        match chance.choice(["edit", "rename", "remove"]):
            case "edit":
                self._policies[kind] = plans.policy(kind, chance.random() < 0.5, self._policies_beat_s)
                self._import()
            case "rename":
                self._insist("rename", kind, f"{kind} {next(self._numbers)}")
            case "remove":
                self._import(without=kind)
                self._import()
        self._cues.extendleft(pressing)
        if kind == STANDING:
            self._cue_echoes()
        if is_suspended:
            self._rest(0.2)
            self._insist("resume_policy", SAMPLED)
            self._saw_suspension.clear()

    def _import(self, without=None):
        self._insist("import_policies", [one for kind, one in self._policies.items() if kind != without])

    def _leave_and_return(self, chance):
        who = chance.choice(plans.PEOPLE)
        self._insist("set_member", who, False)
        self._insist("set_member", who, True)
        self._cue_echoes()

    def _insist(self, *order):
        while not self._admin(*order):
            self._wire.pause(0.2)


def _draw(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


def _take(entries):
    with suppress(IndexError):
        return entries.popleft()


def _recent(chance, entries):
    # Others append meanwhile, but nobody removes.
    return entries[-1 - chance.randrange(len(entries))] if entries else None


def _an_amount(chance):
    """Mostly tenths, which floats do not add up exactly."""
    return _draw(chance, {0.1: 8, 0.2: 8, 0.3: 4, 0.4: 4, -0.5: 1, "0.1": 1})


def _a_session(chance, usual="monday"):
    return _draw(chance, {usual: 14, secrets.token_hex(4): 1, None: 1})


def _a_claim():
    return {"claim_id": secrets.token_hex(12), "lease_s": _LEASE_S}


def _an_ask(chance, kind):
    payload = {"to": f"payee {chance.getrandbits(32)}", "amount": _an_amount(chance)}
    if kind == SUMMED:
        payload["fees"] = [_an_amount(chance) for _ in range(chance.choice([1, 1, 2]))]
    return {
        "kind": kind,
        "title": "A payment",
        "preview": f"Pay {payload['amount']} EUR.",
        "payload": payload,
        "editable": ["payload.to"],
        "recommendation": {"verdict": "approve"},
        "expires_in": 1 if chance.random() < 0.1 else None,
        "idempotency_key": secrets.token_hex(12),
    }


def _a_park(chance, kind):
    return {"actions": [_an_ask(chance, kind) for _ in range(chance.randint(1, 4))]}


def _a_decision(chance, action, beat_s):
    how = _draw(chance, {"approve": 22, "edit": 1, "reject": 1})
    decision = {"verdict": "reject" if how == "reject" else "approve"}
    if how == "edit":
        decision["edited"] = {"payload.to": f"payee {chance.getrandbits(32)}"}
    if how != "reject" and action["kind"] == STANDING and action["title"] != _ECHO:
        bounds = [
            {"uses": chance.randint(1, 2)},
            {"total": chance.choice([0.3, 0.4]), "of": "payload.amount"},
            {"when": [{"path": "payload.amount", "op": "lte", "value": 0.1}]},
            {},
        ]
        for_s = chance.choice([1, 3 * beat_s, 3 * beat_s, plans.LONGEST_BEATS * beat_s])
        decision["standing"] = {"for_s": for_s, "uses": 50} | chance.choice(bounds)
    return decision
