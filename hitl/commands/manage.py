from argparse import Namespace

from django.core.management import execute_from_command_line

from hitl.commands import prepare

_NEED_NO_TABLES = {"help", "--help", "-h", "check", "makemigrations", "migrate", "showmigrations", "version"}


def manage(options: Namespace) -> None:
    if options.rest and options.rest[0] not in _NEED_NO_TABLES:
        prepare()
    execute_from_command_line(["hitl manage", *options.rest])
