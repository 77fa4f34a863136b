from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from approvals.web.accounts.commands import recorded


class Command(createsuperuser.Command):
    def handle(self, *args: Any, **options: Any) -> Any:
        with recorded():
            return super().handle(*args, **options)
