"""When things really happened. PostgreSQL notes each commit's time, by the same clock as the suite's."""

from tests.faults.bounds.record import AGENTS
from tests.faults.log import Fired

_COMMITTED_AT = "date_part('epoch', pg_xact_commit_timestamp(event.xmin))"
_LONGEST_TRANSACTION_S = 60


def fired(deployment):
    """Apart from the crowd's, which `bounds.checker` follows through their pauses."""
    rows = deployment.query(f"""
        SELECT subject.title, event.type, {_COMMITTED_AT}
        FROM approvals_event AS event JOIN (
            SELECT id, title FROM approvals_action WHERE agent_id NOT IN ('bait', {AGENTS})
            UNION ALL SELECT id, title FROM approvals_run WHERE agent_id NOT IN ({AGENTS})
        ) AS subject ON subject.id = event.chain
        WHERE event.type IN ('action.escalated', 'action.outcome_unknown', 'run.stalled')
            OR event.type IN ('action.approved', 'action.rejected') AND event.actor_type = 'policy'
            OR event.type = 'action.expired' AND event.data::json ->> 'closed_reason' = 'timeout'
    """)
    return [Fired(*row) for row in rows]


def misdated(deployment):
    return deployment.query(f"""
        SELECT type, ahead
        FROM approvals_event AS event, LATERAL (SELECT date_part('epoch', at) - {_COMMITTED_AT}) AS _ (ahead)
        WHERE ahead NOT BETWEEN -{_LONGEST_TRANSACTION_S} AND 1
    """)
