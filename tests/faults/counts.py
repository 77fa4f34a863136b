"""A round's counts, as Markdown."""

from collections import Counter

from tests.faults.plans import Style


def counts(checker):
    log = checker.log
    actions = [one for one in checker.ending.documents if "kind" in one]
    decisions = [one["decision"] for one in actions if one["decision"]]
    by_policy = sum(one["decided_by"]["type"] == "policy" for one in decisions)
    faults = Counter(one.fault for one in log.recovered)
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
        "requests answered": log.endings["answered"],
        "requests refused with 503, and sent again": log.endings["503"],
        "requests that got no answer, and were sent again": log.endings["lost"],
        "of those, answers dropped by the proxy": log.endings["dropped"],
        "faults": faults.total(),
        **{f"fault: {name}": count for name, count in sorted(faults.items())},
        "slowest recovery once a fault was lifted, ms": round(
            1000 * max((one.seconds for one in log.recovered), default=0)
        ),
    }


def table(checker, violations):
    rows = counts(checker) | {f"**{name}**": len(found) for name, found in violations.items()}
    return "\n".join(["| | count |", "| --- | ---: |", *(f"| {name} | {n:,} |" for name, n in rows.items())])
