import sys
from argparse import Namespace
from datetime import timedelta
from getpass import getpass
from typing import TYPE_CHECKING

from django.core.management import CommandError

from approvals import clock
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.policies import DEFAULT_TEAM
from approvals.formats import durations
from approvals.formats.text import counted, printable
from hitl.commands import prepare

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from approvals.models import Agent


def add_user(options: Namespace) -> None:
    prepare()
    from approvals.config import people
    from approvals.security.teams import team_names

    password = _password(from_stdin=options.password_stdin)
    user = people.add_user(
        options.name,
        actor=COMMAND_LINE,
        teams=options.team or [DEFAULT_TEAM],
        email=options.email,
        password=password,
        is_admin=options.admin,
    )
    teams = ", ".join(team_names(user))
    print(f"Added {user.username} to {teams}{'' if password else ', with no password yet'}.", file=sys.stderr)


def reset_passkeys(options: Namespace) -> None:
    prepare()
    from approvals.config import passkeys, people

    everyone = people.everyone()
    if not (user := everyone.find(options.name, field="NAME")):
        raise CommandError(
            printable(f"There is no person called “{options.name}”{everyone.hint(options.name)}")
        )
    removed = passkeys.reset(user, actor=COMMAND_LINE)
    print(printable(f"Removed {counted(removed, 'passkey')} of {user}, who is signed out."), file=sys.stderr)


def add_key(options: Namespace) -> None:
    try:
        lifetime = options.expires_in and timedelta(seconds=durations.parse(options.expires_in))
    except ValueError as error:
        raise CommandError(f"--expires-in: {error}") from None
    if options.owner is not None and options.agent is None:
        raise CommandError("--owner goes with --agent: only an agent has an owner.")
    if options.read_only and options.user is None:
        raise CommandError("--read-only goes with --user: only a person's key can be read-only.")
    prepare()
    from approvals.config import people
    from approvals.db.transactions import write_transaction

    with write_transaction():
        owner = None if options.owner is None else _owner(options.owner)
        holder = _key_holder(options, owner)
        expires_at = clock.now() + lifetime if lifetime else None
        _, token = people.issue_key(
            holder, actor=COMMAND_LINE, expires_at=expires_at, read_only=options.read_only
        )
    print(token)
    if owner:
        remark = "" if owner.is_active else ", who is not active"
        print(printable(f"The owner of {holder} is {owner}{remark}."), file=sys.stderr)
    if not holder.is_active:
        print(f"Warning: {holder} is not active, so its keys are refused.", file=sys.stderr)


def _key_holder(options: Namespace, owner: "User | None") -> "Agent | User":
    from django.contrib.auth.models import User

    from approvals.config import people

    if owner:
        return people.save_agent(options.agent, actor=COMMAND_LINE, owner=owner)
    if options.user is None:
        return people.ensure_agent(options.agent, actor=COMMAND_LINE)
    if not (user := User.objects.filter(username=options.user, is_active=True).first()):
        raise CommandError(f"There is no active person called {options.user}. `hitl user add` makes one.")
    return user


def _owner(name: str) -> "User":
    from approvals.config import people

    everyone = people.everyone()
    if not (owner := everyone.find(name, field="--owner")):
        missing = f"--owner: there is no person called “{name}”{everyone.hint(name)}"
        raise CommandError(printable(f"{missing} `hitl user add` makes one."))
    return owner


def _password(*, from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not sys.stdin or not sys.stdin.isatty():
        return None
    password = getpass("Password (empty for none): ")
    if password and password != getpass("Again: "):
        raise CommandError("The passwords differ.")
    return password or None
