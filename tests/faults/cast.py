"""Run as a module, this migrates the database, fills it, and prints everyone's key."""

import json

from hitl.commands import prepare
from tests.faults.bounds.plans import MOST_PENDING, PEOPLE, TEAM
from tests.faults.plans import AGENTS, BYSTANDERS, POLICIES

if __name__ == "__main__":
    prepare()
    from approvals.config import people
    from approvals.domain.actors import COMMAND_LINE
    from approvals.models import Agent
    from tests.harness.cast import Person, set_policies

    agents = {*AGENTS.values(), *BYSTANDERS, *MOST_PENDING}
    owners = {name: people.ensure_agent(name, actor=COMMAND_LINE) for name in agents}
    for name, most in MOST_PENDING.items():
        Agent.objects.filter(name=name).update(most_pending=most)
    teams = {"ann": "Reviewers", "bo": "Reviewers", "lead": "Leads"} | dict.fromkeys(PEOPLE, TEAM)
    for name, team in teams.items():
        owners[name] = people.add_user(name, actor=COMMAND_LINE, teams=[team])
    set_policies(POLICIES)
    keys = {name: people.issue_key(one, actor=COMMAND_LINE)[1] for name, one in owners.items()}
    print(json.dumps(keys | {"collector": Person("collector", "Auditors").read_only_key}))
