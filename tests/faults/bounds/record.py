"""The audit record, read with SQL alone. It needs PostgreSQL's `track_commit_timestamp`."""

import json
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from tests.faults.bounds.plans import MOST_PENDING

AGENTS = ", ".join(f"'{name}'" for name in MOST_PENDING)  # as SQL


class Event(NamedTuple):
    subject: str
    agent: str | None  # None in the configuration's chain
    type: str
    at: datetime  # what hitl went by
    committed: datetime  # of two transactions, the one that waited for the other or saw it is the later
    actor_type: str
    actor_name: str
    facts: dict
    content: dict


def read(deployment):
    """Every change of configuration, and all that befell the crowd's actions and runs, by commit."""
    rows = deployment.query(f"""
        SELECT chain::text, agent_id, type, at, pg_xact_commit_timestamp(event.xmin) AS committed,
            actor_type, actor_name, data, coalesce(body, '{{}}')
        FROM approvals_event AS event
        LEFT JOIN approvals_content AS content ON content.id = content_id
        LEFT JOIN (
            SELECT id, agent_id FROM approvals_action UNION ALL SELECT id, agent_id FROM approvals_run
        ) AS subject ON subject.id = chain
        WHERE agent_id IS NULL OR agent_id IN ({AGENTS})
        ORDER BY committed, chain, position
    """)
    return [Event(*row[:-2], *(json.loads(text, parse_float=Fraction) for text in row[-2:])) for row in rows]


@dataclass(eq=False)
class Action:
    events: list[Event]
    session: str | None

    def __str__(self):
        return f"{self.created.subject} ({self.agent}, {self.created.facts['kind']})"

    @property
    def created(self):
        return self.events[0]

    @property
    def agent(self):
        return self.created.agent

    @property
    def ask(self):
        return self.created.content

    @property
    def policy(self):
        return self.created.facts["policy"]

    @property
    def review_reason(self):
        return self.created.facts.get("review_reason")

    @property
    def is_new_work(self):
        """False for what a running run parks."""
        return self.created.facts["park"] in {None, 1}

    @cached_property
    def settled(self):
        endings = {"action.approved", "action.rejected", "action.expired"}
        return next((one for one in self.events if one.type in endings), None)

    @property
    def approval(self):
        return self.settled if self.settled and self.settled.type == "action.approved" else None

    @property
    def is_approved_unasked(self):
        return bool(self.approval and self.approval.actor_type != "reviewer" and not timed_out(self.approval))

    @property
    def standing(self):
        """The id of the standing approval that it gave, or that covered it."""
        return self.approval and self.approval.facts.get("standing")


def timed_out(event):
    return event.facts.get("timed_out") or event.facts.get("closed_reason") == "timeout"


def actions_in(events):
    parks = {(one.subject, one.facts["park"]): one.content for one in events if one.type == "run.parked"}
    actions = {}
    for one in events:
        if one.type == "action.created":
            park = parks.get((one.facts["run_id"], one.facts["park"]), {})
            actions[one.subject] = Action([], one.content.get("session") or park.get("session"))
        if one.type.startswith("action."):
            actions[one.subject].events.append(one)
    return actions
