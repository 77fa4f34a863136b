"""tests/acceptance/security tries one on every route."""

import pytest
from django.test import Client

from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.security import access
from approvals.security.teams import available_members
from tests.harness.records import refused


def test_it_says_what_it_is_and_leaves_its_owners_other_keys_alone(cast):
    action = cast.agent.park()
    keys = (cast.reviewer.read_only_key, cast.reviewer.key)
    limited, full = (Client(headers={"Authorization": f"Bearer {key}"}) for key in keys)
    assert limited.get("/v1/me").json() == full.get("/v1/me").json() | {"read_only": True}
    assert limited.head(f"/v1/actions/{action.id}").status_code == 200

    approval = (f"/v1/actions/{action.id}/decision", {"verdict": "approve"}, "application/json")
    assert limited.post(*approval).json() == {"error": "forbidden", "message": "This key is read-only."}
    assert full.post(*approval).json()["status"] == "approved"


@pytest.mark.one_database
def test_it_downloads_the_files_of_what_its_owner_sees_and_uploads_none(cast):
    attached, unattached = (cast.agent.upload(data, "a.txt") for data in (b"Pay", b"Draft"))
    cast.agent.park(attachments=[attached])
    limited = Client(headers={"Authorization": f"Bearer {cast.reviewer.read_only_key}"})
    assert limited.get(f"/v1/files/{attached}").content == b"Pay"
    assert limited.get(f"/v1/files/{unattached}").status_code == 404
    upload = limited.post("/v1/files?name=a.txt", b"Mine", "application/octet-stream")
    assert (upload.status_code, upload.json()["message"]) == (403, "This key is read-only.")


@pytest.mark.one_database
@pytest.mark.parametrize("said", [{}, {"method": "PUT"}, {"method": "DELETE"}])
def test_an_entry_point_that_does_not_say_that_it_reads_refuses_it(cast, said):
    with refused(403, saying="read-only"):
        access.authenticate(f"Bearer {cast.admin.read_only_key}", **said)


def test_it_does_not_make_its_owner_someone_who_could_have_decided(database):
    """Or a timeout could approve what nobody was able to look at and refuse."""
    user = people.add_user("dashboard", actor=COMMAND_LINE)
    people.issue_key(user, actor=COMMAND_LINE, read_only=True)
    assert available_members() == {}
    people.issue_key(user, actor=COMMAND_LINE)
    assert available_members() == {"Reviewers": {user.pk}}
