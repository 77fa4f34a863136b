from typing import Any

from django.contrib.auth.management.commands import changepassword

from approvals.web.accounts.commands import recorded


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> Any:
        with recorded():
            return super().handle(*args, **options)
