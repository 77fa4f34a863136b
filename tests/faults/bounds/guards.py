"""Ways to break a running server, for showing that the checker notices."""

from unittest.mock import patch


def _nothing(*arguments, **options):
    pass


def _as_it_is(rows):
    return rows


def _rounded(self, other):
    return type(self)(self.count + other.count, type(self.total)(float(self.total) + float(other.total)))


GUARDS = {
    "the turn's lock": ("approvals.db.named_locks.turn_of_agent", _nothing),
    "the agent's lock": ("approvals.db.named_locks.agent", _nothing),
    "the policy's lock": ("approvals.db.named_locks.policy_state", _nothing),
    "the standing approvals' row locks": ("approvals.lifecycle.standing.for_update", _as_it_is),
    "the window": ("approvals.lifecycle.usage.Window.add", _nothing),
    "exact sums": ("approvals.domain.allowances.Tally.__add__", _rounded),
    "earning trust": ("approvals.lifecycle.spot_checks._is_trusted", lambda *_: True),
    "losing trust": ("approvals.lifecycle.spot_checks.dropped", _nothing),
    "suspending": ("approvals.lifecycle.spot_checks.failed", _nothing),
    "likeness": ("approvals.domain.allowances.StandingTerms.likeness", lambda *_: "alike"),
    "holding deadlines": ("approvals.models.Agent.was_paused_since", lambda *_: False),
}


def take_out(name):
    patch(*GUARDS[name]).start()
