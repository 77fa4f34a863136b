import sys
from argparse import Namespace
from pathlib import Path

from django.core.management import CommandError

from approvals.rules import policy_file
from approvals.rules.actors import COMMAND_LINE
from hitl.commands import prepare


def import_file(options: Namespace) -> None:
    data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    if not data.strip():  # what a failed `hitl policy export > FILE` leaves
        raise CommandError(f"{options.file} is empty. To remove every policy, import `policy = []`.")
    rules = policy_file.read(data)
    prepare()
    from approvals.lifecycle import policies

    policies.replace_all(rules, actor=COMMAND_LINE)
    print(f"Imported {len(rules)} {'policy' if len(rules) == 1 else 'policies'}.", file=sys.stderr)


def export(options: Namespace) -> None:
    prepare()
    from approvals import queries

    sys.stdout.buffer.write(policy_file.write(queries.published_rules()).encode())
