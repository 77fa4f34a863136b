"""What the clients saw and did, in their own words. Actions go by their step's name, runs by their job's."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from tests.faults.plans import Job


class Decided(NamedTuple):
    """A decision that the server acknowledged."""

    name: str
    by: str
    verdict: str
    payload: dict  # what the reviewer was shown, with their edit
    decision: dict | None  # as answered; None while it needs another approval
    sent_at: float


class Ran(NamedTuple):
    name: str
    payload: dict
    claim_id: str


class Resumed(NamedTuple):
    name: str
    park: int
    checkpoint: dict
    claim_id: str


class Reported(NamedTuple):
    """A result that the server acknowledged."""

    name: str
    status: str
    claim_id: str  # also sent as the result's detail


class Waited(NamedTuple):
    names: list[str]  # of the actions in the answer
    began: float
    ended: float
    ran_out: bool
    server: int = 0


class Hooked(NamedTuple):
    """A webhook that its receiver accepted."""

    name: str
    type: str
    webhook_id: str
    is_signed: bool


class Recorded(NamedTuple):
    """An event of the audit record."""

    id: int
    chain: str
    position: int
    hash: str


class Recovered(NamedTuple):
    faults: tuple[str, ...]  # that struck together
    seconds: float


class Stalled(NamedTuple):
    """A server was paused, or its connections were silent."""

    server: int
    began: float
    ended: float


class Promise(StrEnum):
    """What must not take long, whatever else is wrong."""

    READ = "a healthy server answers a read"
    WRITE = "a healthy server answers a write"
    LOCK_WAIT = "a request for a locked row is answered"
    LOCKS_FREED = "a paused process's locks are freed"
    SILENCE = "silent connections are given up"
    WAKE_UP = "a dead server's wake-up arrives"


class Took(NamedTuple):
    promise: Promise
    seconds: float
    during: str


class Fired(NamedTuple):
    """A timeout, an escalation or a lapsed lease."""

    name: str
    type: str  # of its event
    committed_at: float  # by the machine's clock, which no fault shifts


@dataclass
class Log:
    """Many threads write here. Appending to a list is atomic."""

    jobs: list[Job]
    database_timeout_s: int = 0
    asked_at: dict[str, float] = field(default_factory=dict)  # by name, just before it was first sent
    parked_at: dict[str, float] = field(default_factory=dict)  # and once that was acknowledged
    parked: list[tuple[str, str]] = field(default_factory=list)  # each name with its acknowledged id
    decided: list[Decided] = field(default_factory=list)
    told: list[tuple[str, dict]] = field(default_factory=list)  # each decision that an agent was told of
    ran: list[Ran] = field(default_factory=list)
    resumed: list[Resumed] = field(default_factory=list)
    deserted: dict[str, str] = field(default_factory=dict)  # by name, the claim whose holder vanished
    deserted_at: dict[str, float] = field(default_factory=dict)  # just before its lease was cut
    reported: list[Reported] = field(default_factory=list)
    waited: list[Waited] = field(default_factory=list)
    hooked: list[Hooked] = field(default_factory=list)
    collected: list[Recorded] = field(default_factory=list)  # from the event feed, in its order
    recovered: list[Recovered] = field(default_factory=list)
    stalled: list[Stalled] = field(default_factory=list)
    took: list[Took] = field(default_factory=list)
    bites: Counter[str] = field(default_factory=Counter)  # evidence that the faults had their effect
    attempts: list[str] = field(default_factory=list)  # how each request ended
    surprises: list[str] = field(default_factory=list)

    @property
    def endings(self):
        return Counter(self.attempts)


@dataclass
class Ending:
    """What the server says once all is quiet."""

    documents: list[dict]  # every action and run
    histories: dict[str, list[str]]  # the types of event, for each action that had a deadline to meet
    fired: list[Fired] = field(default_factory=list)
    misdated: list[tuple[str, float]] = field(
        default_factory=list
    )  # event types, and seconds off their commit
    recorded: list[Recorded] = field(default_factory=list)  # all that the feed's reader was owed
    crowds_actions: int = 0
    past_bounds: dict[str, list[str]] = field(default_factory=dict)  # as `bounds.checker` found them
    bounds_reached: Counter[str] = field(default_factory=Counter)
    audit_failure: str | None = None
