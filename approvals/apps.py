from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ApprovalsConfig(AppConfig):
    name = "approvals"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals.config import people, standing
        from approvals.lifecycle import votes
        from approvals.realtime import new_seals, revocations
        from approvals.web.accounts import sign_ins

        post_migrate.connect(people.create_built_in_teams, sender=self)
        revocations.connect()
        new_seals.connect()
        standing.connect()
        votes.connect()
        sign_ins.connect()
