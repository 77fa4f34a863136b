from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ApprovalsConfig(AppConfig):
    name = "approvals"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals.accounts import sign_ins
        from approvals.lifecycle import people
        from approvals.wakeups import revocations

        post_migrate.connect(people.create_built_in_teams, sender=self)
        revocations.connect()
        sign_ins.connect()
