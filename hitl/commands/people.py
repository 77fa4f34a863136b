import sys
from argparse import Namespace
from datetime import timedelta
from getpass import getpass

from django.core.management import CommandError

from approvals import clock
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.policies import DEFAULT_TEAM
from approvals.formats import durations
from hitl.commands import prepare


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


def add_key(options: Namespace) -> None:
    try:
        lifetime = options.expires_in and timedelta(seconds=durations.parse(options.expires_in))
    except ValueError as error:
        raise CommandError(f"--expires-in: {error}") from None
    prepare()
    from django.contrib.auth.models import User

    from approvals.config import people

    if options.user is None:
        owner = people.ensure_agent(options.agent, actor=COMMAND_LINE)
    elif not (owner := User.objects.filter(username=options.user, is_active=True).first()):  # type: ignore[assignment]
        raise CommandError(f"There is no active person called {options.user}. `hitl user add` makes one.")
    _, token = people.issue_key(
        owner, actor=COMMAND_LINE, expires_at=clock.now() + lifetime if lifetime else None
    )
    print(token)
    if not owner.is_active:
        print(f"Warning: {owner} is not active, so its keys are refused.", file=sys.stderr)


def _password(*, from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not sys.stdin or not sys.stdin.isatty():
        return None
    password = getpass("Password (empty for none): ")
    if password and password != getpass("Again: "):
        raise CommandError("The passwords differ.")
    return password or None
