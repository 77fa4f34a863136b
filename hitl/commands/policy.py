import sys
from argparse import Namespace
from pathlib import Path

from django.core.management import CommandError

from approvals.rules import policy_file
from approvals.rules.actors import COMMAND_LINE
from approvals.rules.policies import Rule
from hitl.commands import prepare


def import_file(options: Namespace) -> None:
    data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    if not data.strip():  # what a failed `hitl policy export > FILE` leaves
        raise CommandError(f"{options.file} is empty. To remove every policy, import `policy = []`.")
    rules = policy_file.read(data)
    prepare()
    from approvals import queries
    from approvals.admin.policies import flags
    from approvals.deciders import Roster
    from approvals.lifecycle import policies

    before = list(map(Rule.freeze, queries.published_rules()))
    policies.replace_all(rules, actor=COMMAND_LINE)
    after = queries.published_rules()
    unchanged = " Nothing was changed." if list(map(Rule.freeze, after)) == before else ""
    print(f"Imported {len(rules)} {'policy' if len(rules) == 1 else 'policies'}.{unchanged}", file=sys.stderr)
    for flag in flags.of_all(after, Roster.read()):
        print(f"Warning: {flag}", file=sys.stderr)


def export(options: Namespace) -> None:
    prepare()
    from approvals import queries

    sys.stdout.buffer.write(policy_file.write(queries.published_rules()).encode())
