import hashlib
import threading
from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import clock as server_clock
from approvals import lifecycle, limits
from approvals.domain.inputs import Cancellation
from approvals.errors import Invalid
from approvals.lifecycle import files as life
from approvals.models import Action, Attachment, File, FilePart, Run
from approvals.reads import files
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.databases import unguarded
from tests.harness.records import refused, shown
from tests.harness.waits import eventually
from tests.integration.allowances import grant
from tests.integration.audit.history import faults
from tests.integration.operations.backup.copying import lose_and_restore
from tests.integration.people import set_people_policies

LARGE = Random(1).randbytes(FilePart.BYTES + 1000)


def read(who, file_id):
    return files.content(files.get(who.actor, file_id))


def erase(cast, action):
    cast.reviewer.reject(action)
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=action.id)


def age_by_a_day():
    long_ago = server_clock.now() - timedelta(days=1, seconds=1)
    File.objects.exclude(unattached_since=None).update(unattached_since=long_ago)


def test_an_action_returns_its_files_and_only_its_agents_will_do(cast):
    file_id = cast.agent.upload(b"Pay 5.", "a.txt")
    facts = {"name": "a.txt", "size": 6, "sha256": hashlib.sha256(b"Pay 5.").hexdigest()}
    action = cast.agent.park(attachments=[file_id.upper()])
    assert shown(action)["attachments"] == [{"id": file_id, **facts, "media_type": "text/plain"}]

    with refused(400, saying="attachments.0: is not a file of this agent's"):
        cast.other_agent.park(attachments=[file_id])
    with refused(400, saying="actions.1.attachments.0: is not a file"):
        cast.other_agent.park_run(an_ask(), an_ask(attachments=[file_id]))
    with refused(400, saying="attachments.0: must be the id"):
        cast.agent.park(attachments=[{"id": file_id, "name": "another"}])
    with refused(400, saying="at most 20"):
        cast.agent.park(attachments=[file_id] * 21)


def test_an_ask_without_files_is_stored_as_before_and_reads_none(cast):
    first = cast.agent.park(idempotency_key="k")
    with CaptureQueriesContext(connection) as queries:
        action = cast.agent.park(attachments=[])
    assert not [one for one in queries if "approvals_file" in one["sql"]]
    assert ("attachments" in action.ask.body, shown(action)["attachments"]) == (False, [])
    assert cast.agent.park(idempotency_key="k", attachments=[]).id == first.id


@pytest.mark.parametrize("in_a_run", [False, True])
def test_the_same_bytes_uploaded_again_are_the_same_ask(cast, in_a_run):
    def park(*file):
        ask = an_ask(attachments=[cast.agent.upload(*file)])
        return (
            cast.agent.park_run(ask, idempotency_key="k")
            if in_a_run
            else cast.agent.park(**ask, idempotency_key="k")
        )

    assert park(b"one", "a").id == park(b"one", "a").id == park(b"one", "a").id
    assert File.objects.count() == 2  # the repeats share one, which is unattached
    for other in [(b"two", "a"), (b"one", "b")]:
        with refused(409, "idempotency_conflict"):
            park(*other)


def test_a_standing_approval_covers_only_the_same_files_unless_they_may_vary(cast):
    def status(*contents, kind="alike"):
        ids = list(map(cast.agent.upload, contents))
        return cast.agent.park(kind=kind, session="chat-1", attachments=ids).status

    grant(cast, ask={"attachments": [cast.agent.upload(b"one")]})
    assert [status(b"one"), status(b"two"), status(), status(b"one", b"two")] == [
        "approved",
        *["pending"] * 3,
    ]

    set_policies('[[policy]]\nname = "Any"\nstanding = { longest = "1h", vary = ["attachments"] }')
    given = cast.agent.park(kind="any", session="chat-1", attachments=[cast.agent.upload(b"one")])
    cast.reviewer.approve(given, standing={"for_s": 600, "uses": 5})
    assert [status(b"two", kind="any"), status(kind="any")] == ["approved", "pending"]


def test_a_file_of_one_persons_action_is_kept_from_their_team(cast):
    assert all([cast.reviewer, cast.teammate, cast.outsider])
    set_people_policies()
    file_id = cast.agent.upload(b"Private")
    for person in (cast.reviewer, cast.admin):  # until it is attached
        with refused(404):
            read(person, file_id)
    cast.agent.park(kind="only", requested_by="reviewer", attachments=[file_id])
    assert read(cast.reviewer, file_id) == b"Private"
    with refused(404):
        read(cast.teammate, file_id)


@pytest.mark.parametrize(("limit", "most"), [("UNATTACHED_FILES", 2), ("UNATTACHED_BYTES", 10)])
def test_what_an_agent_leaves_unattached_is_bounded(cast, monkeypatch, limit, most):
    monkeypatch.setattr(limits, limit, most)
    first, _ = cast.agent.upload(b"first"), cast.agent.upload(b"other")
    with refused(409, "too_many_files"):
        cast.agent.upload(b"third")
    assert cast.agent.upload(b"first") == first
    cast.other_agent.upload(b"third")
    cast.agent.park(attachments=[first])
    cast.agent.upload(b"third")


@pytest.mark.slow
def test_a_file_is_there_exactly_while_it_is_new_or_named_by_an_action_that_is_not_erased(cast):
    random, contents, new, live = Random(3), {}, set(), {}
    for _ in range(70):
        match random.choice(["upload", "upload", "park", "park", "erase", "erase", "a day"]):
            case "upload":
                file_id = cast.agent.upload(data := b"%d" % random.randrange(6))
                contents[file_id] = data
                new.add(file_id)
            case "park" if contents:
                ids = random.choices(list(contents)[-4:], k=2)
                if set(ids) <= new.union(*live.values()):
                    live[cast.agent.park(attachments=ids)] = ids
                    new -= set(ids)
                else:
                    with refused(400):
                        cast.agent.park(attachments=ids)
            case "erase" if live:
                erase(cast, action := random.choice(list(live)))
                del live[action]
            case "a day":
                age_by_a_day()
                while lifecycle.remove_unattached_files():
                    pass
                new.clear()
        lifecycle.remove_unattached_files()
        stored = {str(file.id): files.content(file) for file in File.objects.all()}
        assert stored == {one: contents[one] for one in new.union(*live.values())}
        assert FilePart.objects.count() == len(stored)
    assert faults() == []


def test_retention_erases_the_files_of_a_run(cast, settings):
    run = cast.agent.park_run(an_ask(attachments=[cast.agent.upload(LARGE)]))
    lifecycle.cancel_run(actor=cast.agent.actor, run_id=run.id, cancellation=Cancellation())
    for model in (Run, Action):
        model.objects.update(closed_at=server_clock.now() - timedelta(days=3))
    settings.HITL_RETENTION_DAYS = 2
    lifecycle.apply_retention()
    assert not any(model.objects.exists() for model in (File, FilePart, Attachment))


@pytest.mark.postgres_only
@pytest.mark.parametrize("remover", ["erasure", "clean-up"])
@pytest.mark.parametrize("first", ["park", "removal"])
def test_a_park_that_races_a_removal_keeps_its_file_or_is_refused(cast, monkeypatch, remover, first):
    file_id = cast.agent.upload()
    if remover == "erasure":
        old, admin = cast.reviewer.reject(cast.agent.park(attachments=[file_id])), cast.admin.actor
    age_by_a_day()

    def park():
        with suppress(Invalid):
            cast.agent.park(attachments=[file_id])

    def removal():
        if remover == "erasure":
            lifecycle.erase_content(Action, actor=admin, subject_id=old.id)
        lifecycle.remove_unattached_files()

    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    def other_side():
        (removal if first == "park" else park)()
        connection.close()

    other, name = threading.Thread(target=other_side), "attach" if first == "park" else "_delete"
    original = getattr(life, name)

    def then_let_the_other_try(*arguments):
        original(*arguments)
        other.start()
        eventually(lambda: is_blocked() or not other.is_alive())

    monkeypatch.setattr(life, name, then_let_the_other_try)
    (park if first == "park" else removal)()
    other.join()
    kept = first == "park"
    assert (Action.objects.filter(status="pending").exists(), File.objects.exists()) == (kept, kept)
    assert faults() == []


@pytest.mark.parametrize(
    ("statements", "fault"),
    [
        (["DELETE FROM approvals_filepart WHERE number = 1"], "its bytes were altered or removed"),
        (["UPDATE approvals_filepart SET number = 2 WHERE number = 0"], "its bytes were altered or removed"),
        (["UPDATE approvals_file SET media_type = 'image/png'"], "is not the one that was attached"),
        ([f"DELETE FROM approvals_{one}" for one in ("attachment", "filepart", "file")], "was removed"),
    ],
)
def test_verify_notices_a_file_that_was_tampered_with(cast, statements, fault):
    file_id = cast.agent.upload(LARGE)
    cast.agent.park(attachments=[file_id])
    assert faults() == []
    with unguarded() as cursor:
        for statement in statements:
            cursor.execute(statement)
    [found] = faults()
    assert fault in found
    assert file_id in found
    if "bytes" in fault:
        with refused(500, saying="altered"):
            read(cast.reviewer, file_id)


def test_verify_notices_a_file_that_was_opened_to_another_action(cast):
    file_id = cast.agent.upload()
    cast.agent.park(attachments=[file_id])
    Attachment.objects.create(action=cast.agent.park(), file_id=file_id)
    [found] = faults()
    assert "does not name it" in found


@pytest.mark.slow
def test_a_restore_brings_files_back_byte_for_byte(cast, tmp_path):
    contents = {cast.agent.upload(data): data for data in (LARGE, b"", bytes(range(256)))}
    cast.agent.park(attachments=list(contents)[:2])
    assert cast.reviewer
    lose_and_restore(tmp_path / "backup")
    assert {one: read(cast.agent, one) for one in contents} == contents
    assert read(cast.reviewer, next(iter(contents))) == LARGE
    assert cast.agent.upload(LARGE + b"!")
    assert faults() == []
