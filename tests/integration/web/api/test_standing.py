"""Listing and revoking standing approvals, and listing actions by agent and team."""

from uuid import uuid4

from django.urls import reverse

from tests.harness.cast import set_policies
from tests.integration.allowances import covered, grant
from tests.integration.web.api.test_django_client import client_of, post


def ids(member, name, **query):
    return [one["id"] for one in client_of(member).get(reverse(f"api:{name}"), query).json()["items"]]


def test_a_team_sees_its_live_ones_in_pages_and_revokes_them(cast):
    older, newer = (str(grant(cast, one, total=1000, of="payload.amount").standing_id) for one in "ab")
    covered(cast, "b")
    first = client_of(cast.teammate).get("/v1/standing?limit=1").json()
    assert [(one["id"], one["used"], one["spent"]) for one in first["items"]] == [(newer, 1, 249.5)]
    assert ids(cast.teammate, "list_standing", cursor=first["next_cursor"]) == [older]
    assert (ids(cast.admin, "list_standing"), ids(cast.outsider, "list_standing")) == ([newer, older], [])
    assert client_of(cast.agent).get("/v1/standing").status_code == 403

    for who, which, status in [
        (cast.agent, newer, 403),
        (cast.outsider, newer, 404),
        (cast.admin, uuid4(), 404),
    ]:
        assert post(who, "revoke_standing", which).status_code == status
    revoked, again = (post(cast.teammate, "revoke_standing", newer).json() for _ in range(2))
    assert (revoked["ending"], revoked) == ("revoked", again)
    assert (ids(cast.teammate, "list_standing"), covered(cast, "b").status) == ([older], "pending")


def test_filters_by_agent_and_team_narrow_what_the_caller_may_see(cast):
    set_policies('[[policy]]\nname = "Up"\nkind = "up"\nteam = "Leads"')
    ours, up, theirs = (
        str(one.id) for one in (cast.agent.park(), cast.agent.park(kind="up"), cast.other_agent.park())
    )
    assert ids(cast.admin, "list_actions", agent="billing-bot") == [up, ours]
    assert ids(cast.admin, "list_actions", team="Reviewers") == [theirs, ours]
    assert ids(cast.admin, "list_actions", agent="billing-bot", team="Leads") == [up]
    assert ids(cast.agent, "list_actions", agent="other-bot") == []
    assert (
        ids(cast.reviewer, "list_actions", team="Leads") == ids(cast.admin, "list_actions", team="\0") == []
    )
