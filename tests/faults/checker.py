"""Holds the clients' logs against each other, and against what the server says at the end."""

from collections import Counter, defaultdict
from math import inf

from tests.faults.log import Promise
from tests.faults.plans import (
    CUT_LEASE_S,
    DEADLINE_S,
    ESCALATING,
    ESCALATION_S,
    LEFT_ALONE,
    TIMED,
    Fate,
    Style,
)

WAKING_S = 3  # a change this long before a wait ran out should have ended it
ANSWERING_S = 4  # for a healthy server, on a machine that the round keeps busy
FINISHED = {"executed", "execute_failed", "rejected", "expired", "completed", "abandoned"}
_SETTLING = {"action.approved", "action.rejected", "action.expired"}
_LAPSING = {"action.outcome_unknown", "run.stalled"}


def allowed_s(promise, database_timeout_s):
    """What hitl's own limits come to, and then the time to answer."""
    return ANSWERING_S + {
        Promise.LOCK_WAIT: database_timeout_s / 2 + 1,
        Promise.LOCKS_FREED: database_timeout_s,
        Promise.SILENCE: 2 * database_timeout_s + 5,
        Promise.WAKE_UP: WAKING_S,
    }.get(promise, 0)


def _grouped(entries):
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.name].append(entry)
    return groups


class Checker:
    """Each check yields a sentence for each violation."""

    def __init__(self, log, ending):
        self.log, self.ending = log, ending
        self.final = {document["title"]: document for document in ending.documents}
        self.steps = {step.name: step for job in log.jobs for step in job.steps}
        self.job_of = {step.name: job for job in log.jobs for step in job.steps}
        self.decided, self.ran = _grouped(log.decided), _grouped(log.ran)

    def violations(self):
        checks = {
            "acknowledged, then lost or changed": self.lost_or_changed,
            "ran without approval": self.ran_unapproved,
            "ran twice": self.ran_twice,
            "ran other than as approved": self.ran_otherwise,
            "got past a limit, spot check, standing approval or pause": self.past_bounds,
            "deadlines missed or repeated": self.wrong_deadlines,
            "deadlines fired early": self.fired_early,
            "events recorded at the wrong time": self.misdated,
            "a healthy server did not answer": lambda: self.too_slow({Promise.READ, Promise.WRITE}),
            "waits that outlasted their limit": lambda: self.too_slow(
                {*Promise} - {Promise.READ, Promise.WRITE}
            ),
            "webhooks missing or wrong": self.wrong_webhooks,
            "waiters not woken": self.not_woken,
            "events missed, repeated or misordered in the feed": self.wrong_feed,
            "work left unfinished": self.unfinished,
            "audit record does not verify": lambda: filter(None, [self.ending.audit_failure]),
            "unexpected answers, crashes or failures to recover": lambda: self.log.surprises,
        }
        return {name: list(check()) for name, check in checks.items()}

    def lost_or_changed(self):
        for name, count in Counter(document["title"] for document in self.ending.documents).items():
            if count > 1:
                yield f"{name} was parked under one key, and exists {count} times"
        for name, acknowledged_id in self.log.parked:
            if self.final.get(name, {}).get("id") != acknowledged_id:
                yield f"{name} was parked, and is gone"
        for step, action in self._actions():
            if (action["original_payload"] or action["payload"]) != step.payload:
                yield f"{step.name} no longer holds what was asked"
        for name, decision in [*self.log.told, *((one.name, one.decision) for one in self.log.decided)]:
            if (
                decision
                and self.final.get(name, {}).get("decision") != decision
                and not self._withdrawn(name)
            ):
                yield f"the decision on {name} is not the one that was given out"
        for one in self.log.decided:
            if one.decision and one.decision["verdict"] != one.verdict:
                yield f"{one.by} said {one.verdict} to {one.name}, and was told that it stood"
        for one in self.log.reported:
            final = self.final.get(one.name, {})
            if (final.get("status"), final.get("result_detail")) != (one.status, one.claim_id):
                yield f"the result of {one.name} is not the one that was acknowledged"
        jobs = {job.name: job for job in self.log.jobs}
        for one in self.log.resumed:
            if one.checkpoint != jobs[one.name].checkpoint(one.park):
                yield f"{one.name} was resumed from another checkpoint"

    def ran_unapproved(self):
        for name in self.ran:
            fate, votes = self.steps[name].fate, self.decided[name]
            approvers = {vote.by for vote in votes if vote.verdict == "approve"}
            needed = {Fate.PAIR: 2, Fate.DEFAULT_YES: 0}.get(fate, 1)
            if len(approvers) < needed or any(vote.verdict == "reject" for vote in votes):
                yield f"{name} ran, with the votes {[(vote.by, vote.verdict) for vote in votes]}"

    def ran_twice(self):
        for name, runs in self.ran.items():
            # Only what is marked idempotent may run again, and only after its holder has vanished.
            excused = self.log.deserted.get(name) if self.job_of[name].idempotent else None
            if sum(one.claim_id != excused for one in runs) > 1:
                yield f"{name} ran {len(runs)} times"
        kept = (one for one in self.log.resumed if one.claim_id != self.log.deserted.get(one.name))
        for (name, park), count in Counter((one.name, one.park) for one in kept).items():
            if count > 1:
                yield f"{name} was resumed {count} times from park {park}"

    def ran_otherwise(self):
        for one in self.log.ran:
            approved = [vote.payload for vote in self.decided[one.name]] or [self.steps[one.name].payload]
            if any(payload != one.payload for payload in approved):
                yield f"{one.name} ran with {one.payload}, but {approved[0]} was approved"

    def past_bounds(self):
        return [sentence for found in self.ending.past_bounds.values() for sentence in found]

    def wrong_deadlines(self):
        for step, action in self._actions():
            if step.fate not in TIMED:
                continue
            events = self.ending.histories.get(step.name, [])
            escalations, settled = events.count("action.escalated"), self._settled_at(step.name)
            # A deserted action is approved again when it is retried.
            first_life = events[: events.index("action.claimed")] if "action.claimed" in events else events
            outcomes = [one for one in first_life if one in _SETTLING]
            if self._withdrawn(step.name):
                continue
            if settled is None:
                yield f"{step.name} ({step.fate}) was never settled"
            elif escalations != (step.fate in ESCALATING):
                yield f"{step.name} ({step.fate}) was escalated {escalations} times"
            elif len(outcomes) != 1 or outcomes[0] != LEFT_ALONE.get(step.fate, outcomes[0]):
                yield f"{step.name} ({step.fate}) came to {outcomes}"
            elif self.decided[step.name] and (settled > action["expires_at"] or self._was_sent_late(step)):
                yield f"{step.name} was decided after its deadline"

    def fired_early(self):
        for one in self.ending.fired:
            if (early := self._earliest(one) - one.committed_at) > 0:
                when = "though nothing was due" if early == inf else f"{early:.3f} s early"
                yield f"{one.name} came to {one.type}, {when}"
        lapses = Counter(one.name for one in self.ending.fired if one.type in _LAPSING)
        yield from (f"{name} lost {count} leases" for name, count in lapses.items() if count > 1)

    def misdated(self):
        for event_type, ahead in self.ending.misdated:
            yield f"an event ({event_type}) is dated {ahead:+.0f} s from its commit"

    def too_slow(self, promises):
        for one in self.log.took:
            if one.promise in promises and one.seconds > allowed_s(one.promise, self.log.database_timeout_s):
                yield f"it took {one.seconds:.1f} s or more until {one.promise} ({one.during})"

    def wrong_webhooks(self):
        hooked, resumed = _grouped(self.log.hooked), _grouped(self.log.resumed)
        for job in self.log.jobs:
            name = job.name if job.style == Style.RUN else job.steps[0].name
            owed = Counter()
            if job.called_back and job.style == Style.RUN:
                owed["run.ready"] = len(resumed[name])
                owed["run.abandoned"] = int(self.final.get(name, {}).get("status") == "abandoned")
            elif job.called_back:
                owed["action.settled"] = 1
            # A repeat is allowed, under the same id.
            got = Counter({one.webhook_id: one.type for one in hooked[name]}.values())
            if got != owed:
                yield f"{name} was owed {dict(+owed)}, and got {dict(got)}"
        yield from (
            f"a webhook for {one.name} was not signed" for one in self.log.hooked if not one.is_signed
        )

    def not_woken(self):
        for wait in (one for one in self.log.waited if one.ran_out):
            moments = [self._settled_at(name) for name in wait.names]
            # A server can tell nobody while it is paused, or hears nothing.
            moments += [
                one.ended for one in self.log.stalled if one.server == wait.server and one.began < wait.ended
            ]
            # The server's times are rounded down to the second.
            if all(moments) and (late := wait.ended - max(moments) - 1) > WAKING_S:
                yield f"a wait on {', '.join(wait.names)} ran out {late:.0f} s after the change"

    def wrong_feed(self):
        times = Counter(self.log.collected)
        for one in self.ending.recorded:
            if times[one] != 1:
                yield f"the event {one.id} came {times[one]} times"
        lengths = Counter()
        for one in times:
            if one.position != lengths[one.chain] + 1:
                yield f"the event {one.id} came out of its chain's order"
            lengths[one.chain] = one.position

    def unfinished(self):
        for name in self.steps.keys() - self.final.keys():
            yield f"{name} was never parked"
        for name, document in self.final.items():
            if document["status"] not in FINISHED:
                yield f"{name} is still {document['status']}"
            elif document["status"] == "executed" and name not in self.ran:
                yield f"{name} is recorded as executed, and never ran"

    def woken(self):
        """The waits that were open before their change, and were ended by it."""

        def changed_at(name):
            sent = [vote.sent_at for vote in self.decided[name] if vote.decision]
            return min(sent, default=self._settled_at(name) or 0)

        early = (wait for wait in self.log.waited if not wait.ran_out)
        return [wait for wait in early if wait.began < max(map(changed_at, wait.names)) <= wait.ended]

    def _earliest(self, fired):
        """By the suite's clock. Every other deadline and lease is an hour or more away."""
        if fired.type in _LAPSING:
            return self.log.deserted_at.get(fired.name, inf) + CUT_LEASE_S
        fate = self.steps[fired.name].fate if fired.name in self.steps else None
        if fired.type == "action.escalated":
            return self.log.asked_at[fired.name] + ESCALATION_S if fate in ESCALATING else inf
        return self.log.asked_at[fired.name] + DEADLINE_S if fate in {*LEFT_ALONE, Fate.RACE} else inf

    def _was_sent_late(self, step):
        deadline = self.log.parked_at[step.name] + DEADLINE_S
        return step.fate == Fate.RACE and any(vote.sent_at > deadline for vote in self.decided[step.name])

    def _actions(self):
        return [(step, self.final[name]) for name, step in self.steps.items() if name in self.final]

    def _settled_at(self, name):
        if not (action := self.final.get(name)) or action["status"] == "pending":
            return None
        return action["decision"]["decided_at"] if action["decision"] else action["updated_at"]

    def _withdrawn(self, name):
        """With its run, because another of the run's actions timed out."""
        reasons = {
            one.name: self.final.get(one.name, {}).get("closed_reason") for one in self.job_of[name].steps
        }
        return reasons[name] == "run_closed" and "timeout" in reasons.values()
