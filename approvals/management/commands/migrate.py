from typing import Any

from django.core.management.commands import migrate

from approvals.db import timeouts


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> Any:
        with timeouts.lifted():
            return super().handle(*args, **options)
