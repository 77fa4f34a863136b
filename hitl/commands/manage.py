import secrets
from argparse import Namespace

from django.conf import settings
from django.core.management import execute_from_command_line

from hitl.commands import prepare
from hitl.settings import environment

_NEED_NO_TABLES = {"help", "--help", "-h", "check", "makemigrations", "migrate", "showmigrations", "version"}


def manage(options: Namespace) -> None:
    if options.rest and options.rest[0] not in _NEED_NO_TABLES:
        prepare()
    elif not environment.secret_key():
        settings.SECRET_KEY = secrets.token_urlsafe(48)  # Django's checks want one, and nothing is signed
    execute_from_command_line(["hitl manage", *options.rest])
