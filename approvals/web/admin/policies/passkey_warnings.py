"""For the admin's index: who could be asked for a passkey, and could not give one."""

from django.contrib.auth.models import User

from approvals.models import Policy
from approvals.reads import queries
from approvals.security import passkeys
from approvals.security.deciders import Roster
from approvals.web.admin.base import AdminLink, list_url
from approvals.web.admin.policies.staffing import without_passkey
from approvals.web.admin.wording import listed

_MOST_NAMED = 10


def for_index() -> list[AdminLink]:
    if not (teams := passkeys.teams_asked(queries.published_rules())):
        return []
    if why_not := passkeys.why_unavailable():
        return [AdminLink(f"A policy asks for passkeys. {why_not}", list_url(Policy))]
    people = User.objects.filter(id__in=without_passkey(teams, Roster.read(teams)))
    if not (names := list(people.order_by("username").values_list("username", flat=True))):
        return []
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1:,} others"]
    text = f"{listed(names)} could be asked for a passkey, and must first add one at {passkeys.page_url()}"
    return [AdminLink(text, list_url(User))]
