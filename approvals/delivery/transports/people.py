"""Which people are told, by email and on their devices alike."""

from collections.abc import Collection

from django.contrib.auth.models import User
from django.db.models import QuerySet

from approvals.delivery.transports.addressees import Recipient
from approvals.models import Notice
from approvals.security.teams import deciding_memberships

FOR_ADMINS = (Notice.Reason.SUSPENDED,)  # only they can act on it, so it goes to them and not to the team
_FOR_MEMBERS = [reason for reason in Notice.Reason if reason not in FOR_ADMINS]


def people_to_tell(teams: Collection[str], *, among: QuerySet[User]) -> list[Recipient]:
    members = deciding_memberships(teams).filter(user__in=among)
    admins = among.filter(is_superuser=True, is_active=True)
    return [
        Recipient(user_id, team, [*(muted or ()), *FOR_ADMINS], is_person=True)
        for user_id, team, muted in members.values_list("user", "group__name", "user__preference__muted")
    ] + [
        Recipient(user_id, None, [*(muted or ()), *_FOR_MEMBERS], is_person=True)
        for user_id, muted in admins.values_list("id", "preference__muted")
    ]
