import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.core.management import CommandError
from django.db import transaction

from approvals.config import policy_file
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.policies import Rule
from hitl.commands import prepare


def import_file(options: Namespace) -> None:
    data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    if not data.strip():  # what a failed `hitl policy export > FILE` leaves
        raise CommandError(f"{options.file} is empty. To remove every policy, import `policy = []`.")
    rules = policy_file.read(data)
    prepare()
    from approvals.config import policies
    from approvals.db.transactions import write_transaction
    from approvals.reads import queries
    from approvals.security.deciders import Roster
    from approvals.web.admin.policies import flags

    # Checked after writing, when each team has its stored spelling. A dry run then undoes the writing.
    with write_transaction():
        before = queries.published_rules()
        policies.replace_all(rules, actor=COMMAND_LINE)
        after = queries.published_rules()
        warnings = flags.of_all(after, Roster.read())
        transaction.set_rollback(options.dry_run)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    changes = list(_changes(before, after))
    if options.dry_run:
        print("\n".join(changes) or "Nothing would change.")
        return
    unchanged = "" if changes else " Nothing was changed."
    print(f"Imported {len(rules)} {'policy' if len(rules) == 1 else 'policies'}.{unchanged}", file=sys.stderr)


def _changes(before: Sequence[Rule], after: Sequence[Rule]) -> Iterator[str]:
    old, new = ({rule.name: rule.version for rule in rules} for rules in (before, after))
    yield from (f"Would remove “{name}”." for name in old if name not in new)
    for name, version in new.items():
        if version != old.get(name):
            yield f"Would {'change' if name in old else 'add'} “{name}”."
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield "Would change the order."


def export(options: Namespace) -> None:
    prepare()
    from approvals.reads import queries

    sys.stdout.buffer.write(policy_file.write(queries.published_rules()).encode())
