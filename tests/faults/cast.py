"""Run as a module, this migrates the database, fills it, and prints everyone's key."""

import json

from hitl.commands import prepare
from tests.faults.plans import AGENTS, BYSTANDERS, POLICIES

if __name__ == "__main__":
    prepare()
    from approvals.config import people
    from approvals.domain.actors import COMMAND_LINE
    from tests.harness.cast import set_policies

    owners = {name: people.ensure_agent(name, actor=COMMAND_LINE) for name in {*AGENTS.values(), *BYSTANDERS}}
    for name, team in {"ann": "Reviewers", "bo": "Reviewers", "lead": "Leads"}.items():
        owners[name] = people.add_user(name, actor=COMMAND_LINE, teams=[team])
    set_policies(POLICIES)
    print(json.dumps({name: people.issue_key(one, actor=COMMAND_LINE)[1] for name, one in owners.items()}))
