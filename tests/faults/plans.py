"""What each agent will ask, and what is to become of it. The seed decides both."""

import random
import secrets
from dataclasses import dataclass
from enum import StrEnum, auto

DEADLINE_S = 2
ESCALATION_S = 1
CUT_LEASE_S = 1

POLICIES = f"""
[[policy]]
name = "Two people"
kind = "pair"
approvals = 2

[[policy]]
name = "No by default"
kind = "default_no"
timeout = "{DEADLINE_S}s"
on_timeout = "reject"

[[policy]]
name = "Yes by default"
kind = "default_yes"
timeout = "{DEADLINE_S}s"
on_timeout = "apply_recommendation"

[[policy]]
name = "Up to the leads"
kind = "escalate"
timeout = "{ESCALATION_S}s"
escalate = [{{ team = "Leads", timeout = "1h" }}]

[[policy]]
name = "Up to the leads, briefly"
kind = "escalate_in_vain"
timeout = "{ESCALATION_S}s"
escalate = [{{ team = "Leads", timeout = "{DEADLINE_S - ESCALATION_S}s" }}]

[[policy]]
name = "Yes in an hour"
kind = "aside"
timeout = "1h"
on_timeout = "apply_recommendation"
"""


class Fate(StrEnum):
    APPROVE = auto()
    EDIT = auto()
    REJECT = auto()
    CONTEST = auto()  # one approves while another rejects
    PAIR = auto()  # it takes two approvals
    ESCALATE = auto()  # a lead approves once it reaches them
    RACE = auto()  # approved just as its deadline passes
    EXPIRE = auto()
    ESCALATE_IN_VAIN = auto()
    DEFAULT_NO = auto()
    DEFAULT_YES = auto()


LEFT_ALONE = {
    Fate.EXPIRE: "action.expired",
    Fate.ESCALATE_IN_VAIN: "action.expired",
    Fate.DEFAULT_NO: "action.rejected",
    Fate.DEFAULT_YES: "action.approved",
}
TIMED = {*LEFT_ALONE, Fate.ESCALATE, Fate.RACE}
ESCALATING = {Fate.ESCALATE, Fate.ESCALATE_IN_VAIN}
_PROMPT = [Fate.APPROVE] * 18 + [Fate.EDIT] * 10 + [Fate.REJECT] * 6 + [Fate.CONTEST] * 4 + [Fate.PAIR] * 2
_ANY = _PROMPT + sorted(TIMED)


class Style(StrEnum):
    WAIT = auto()  # the agent waits, claims and acts
    WEBHOOK = auto()  # likewise, and its webhook receiver races it for the claim
    DISPATCH = auto()
    RUN = auto()


AGENTS = {Style.WAIT: "waiter", Style.WEBHOOK: "waiter", Style.DISPATCH: "dispatcher", Style.RUN: "runner"}
BYSTANDERS = ["probe", "bait", "flood"]  # agents that serve the faults, and have no jobs


def aside(title, **fields):
    """A bystander's ask. It would be approved by default after an hour."""
    ask = {"kind": "aside", "title": title, "preview": title, "recommendation": {"verdict": "approve"}}
    return ask | {"idempotency_key": secrets.token_hex(12)} | fields


@dataclass(frozen=True)
class Step:
    """One action. Its name is its title."""

    name: str
    fate: Fate
    amount: int

    @property
    def payload(self):
        return {"step": self.name, "amount": self.amount}

    def ask(self):
        return {
            "kind": self.fate,
            "title": self.name,
            "preview": f"Pay {self.amount} EUR.",
            "payload": self.payload,
            "editable": ["payload.amount"],
            "recommendation": {"verdict": "approve"},
            "expires_in": DEADLINE_S if self.fate in {Fate.EXPIRE, Fate.RACE} else None,
        }


@dataclass(frozen=True)
class Job:
    name: str
    style: Style
    parks: list[list[Step]]
    idempotent: bool
    called_back: bool
    crash: str | None  # its first claimant vanishes "before" or "after" acting

    @property
    def steps(self):
        return [step for park in self.parks for step in park]

    def checkpoint(self, park):
        return {"job": self.name, "park": park, "amounts": [step.amount for step in self.steps]}


def plan(seed, actions):
    """Jobs that hold exactly that many actions."""
    chance, jobs = random.Random(seed), []
    while actions > 0:
        name, style = f"job-{len(jobs)}", chance.choices(list(Style), [3, 2, 3, 2])[0]
        sizes = chance.choice([[1], [2], [3], [1, 1], [2, 1]]) if style == Style.RUN else [1]
        sizes = sizes if sum(sizes) <= actions else [1]
        parks = []
        for number, size in enumerate(sizes, 1):
            fates = _ANY if number == len(sizes) else _PROMPT  # or the run might never reach its last park
            names = [f"{name}.{number}.{place}" for place in range(size)]
            parks.append([Step(one, chance.choice(fates), chance.randrange(100, 1000)) for one in names])
        crashes = style in {Style.DISPATCH, Style.RUN} and chance.random() < 0.15
        called_back = style == Style.WEBHOOK or (style != Style.WAIT and chance.random() < 0.25)
        crash = chance.choice(["before", "after"]) if crashes else None
        jobs.append(Job(name, style, parks, chance.random() < 0.4, called_back, crash))
        actions -= sum(sizes)
    return jobs
