import secrets
from argparse import Namespace

from django.conf import settings
from django.core.management import execute_from_command_line
from django.core.management.base import CommandParser, handle_default_options

from hitl.commands import prepare
from hitl.settings import environment

_NEED_NO_TABLES = {"help", "--help", "-h", "check", "makemigrations", "migrate", "showmigrations", "version"}


def manage(options: Namespace) -> None:
    _choose_settings(options.rest)
    if options.rest and options.rest[0] not in _NEED_NO_TABLES:
        prepare()
    elif not environment.secret_key():
        settings.SECRET_KEY = secrets.token_urlsafe(48)  # Django's checks want one, and nothing is signed
    execute_from_command_line(["hitl manage", *options.rest])


def _choose_settings(words: list[str]) -> None:
    """As Django does, but before the settings are first read."""
    parser = CommandParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--settings")
    parser.add_argument("--pythonpath")
    handle_default_options(parser.parse_known_args(words)[0])
