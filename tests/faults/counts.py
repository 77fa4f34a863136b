"""A round's counts, as Markdown."""

from collections import Counter
from itertools import accumulate
from math import ceil

from tests.faults.bounds.checker import Bound
from tests.faults.log import Promise
from tests.faults.plans import Style


def counts(checker):
    log = checker.log
    actions = [one for one in checker.ending.documents if "kind" in one]
    decisions = [one["decision"] for one in actions if one["decision"]]
    by_policy = sum(one["decided_by"]["type"] == "policy" for one in decisions)
    faults = Counter(name for one in log.recovered for name in one.faults)
    return {
        "actions": len(actions),
        "runs": sum(job.style == Style.RUN and job.name in checker.final for job in log.jobs),
        "decided by people": len(decisions) - by_policy,
        "of those, edited": sum(bool(one["edited"]) for one in decisions),
        "timed out": by_policy + sum(one["closed_reason"] == "timeout" for one in actions),
        "escalated": sum("action.escalated" in events for events in checker.ending.histories.values()),
        "executed": len({one.name for one in log.ran}),
        "claims deserted by their holder": len(log.deserted),
        "idempotent actions run again after that": len(log.ran) - len({one.name for one in log.ran}),
        "waits ended by the change": len(checker.woken()),
        "webhooks delivered": len({one.webhook_id for one in log.hooked}),
        "events read from the feed": len(log.collected),
        "of those, after one with a higher id": _overtaken([one.id for one in log.collected]),
        "requests answered": log.endings["answered"],
        "requests refused with 503, and sent again": log.endings["503"],
        "requests that got no answer, and were sent again": log.endings["lost"],
        "of those, answers dropped by the proxy": log.endings["dropped"],
        "deadlines and leases held against the true clock": len(checker.ending.fired),
        "further actions, which pressed on bounds": checker.ending.crowds_actions,
        **{f"bound reached: {one}": checker.ending.bounds_reached[one] for one in Bound},
        "faults": len(log.recovered),
        "of those, two at once": sum(len(one.faults) > 1 for one in log.recovered),
        **{f"fault: {name}": count for name, count in sorted(faults.items())},
        **dict(sorted(log.bites.items())),
        **_timings(log),
        "slowest recovery once a fault was lifted, ms": round(
            1000 * max((one.seconds for one in log.recovered), default=0)
        ),
    }


def _overtaken(ids):
    return sum(one < highest for one, highest in zip(ids, accumulate(ids, max), strict=True))


def _timings(log):
    rows = {}
    for promise in Promise:
        seconds = [one.seconds for one in log.took if one.promise == promise]
        rows[f"{promise}: times"] = len(seconds)
        rows[f"{promise}: slowest, ms"] = ceil(1000 * max(seconds, default=0))
    return rows


def table(checker, violations):
    rows = counts(checker) | {f"**{name}**": len(found) for name, found in violations.items()}
    return "\n".join(["| | count |", "| --- | ---: |", *(f"| {name} | {n:,} |" for name, n in rows.items())])
