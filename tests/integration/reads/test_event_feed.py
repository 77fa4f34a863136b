"""GET /v1/events: every event once, whatever the order of commits, the size of pages or a restore."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import limits
from approvals.audit import export, seals
from approvals.db.transactions import unit_of_work
from approvals.formats import exact_json
from approvals.models import Event
from approvals.reads import event_feed
from tests.benchmarks.test_growth import instructions
from tests.harness import databases
from tests.integration.audit.conftest import do  # noqa: F401
from tests.integration.audit.support import event_ids, tampering
from tests.integration.audit.test_events import every_event  # noqa: F401
from tests.integration.operations.backup.copying import back_up, restore
from tests.integration.web.api.test_django_client import client_of


class Reader:
    def __init__(self, person):
        self.client, self.cursor, self.rows = client_of(person), "", []

    @property
    def ids(self):
        return [row["id"] for row in self.rows]

    def ask(self, **query):
        return self.client.get("/v1/events", {"after": self.cursor} | query)

    def read(self, **query):
        answer = self.ask(**query)
        assert answer.status_code == 200, answer.text
        page = exact_json.loads(answer.text)
        assert list(page) == ["items", "next_cursor"]
        self.rows += page["items"]
        self.cursor = page["next_cursor"]
        return page["items"]

    def catch_up(self, **query):
        seals.seal_everything()
        while self.read(**query):
            pass


@pytest.fixture
def reader(cast):
    return Reader(cast.auditor)


@pytest.mark.slow
@pytest.mark.usefixtures("every_event")
def test_the_rows_are_the_exports(reader, cast):
    cast.agent.park(payload={"amount": 1, "text": "\0\ud83d\u2028" * 100, "big": 10**40})
    reader.catch_up(limit=30)
    exported = [exact_json.loads(line) for line in export.lines(Event.objects.all(), "jsonl")]
    assert exact_json.same(reader.rows, exported)


@pytest.mark.slow
def test_any_order_of_writing_sealing_and_reading_gives_each_event_once(reader, cast, monkeypatch):
    chance = random.Random(1)
    monkeypatch.setattr(seals, "MOST_EVENTS", 7)
    for _ in range(120):
        match chance.choice(["park", "park", "seal", "read", "lose the answer"]):
            case "park":
                cast.agent.park()
            case "seal":
                seals.seal_new_events()
            case "read":
                limit = chance.choice([1, 2, 3, 7, 100])
                assert len(reader.read(limit=limit)) <= limit
            case "lose the answer":
                reader.ask()
    reader.catch_up(limit=5)
    assert reader.ids == event_ids()


def test_a_cursor_at_the_start_or_the_end_stays_good(reader, cast):
    assert reader.read() == reader.read() == []  # nothing is sealed yet
    reader.catch_up()
    end = reader.cursor
    assert (reader.read(), reader.cursor) == ([], end)
    cast.agent.park()
    reader.catch_up()
    assert reader.ids == event_ids()


@pytest.mark.postgres_only
def test_an_event_that_commits_after_a_later_one_was_read_is_not_missed(reader, cast):
    cast.agent.park()
    written, may_commit = threading.Event(), threading.Event()

    def park_slowly():
        with unit_of_work(), transaction.atomic():
            action = cast.agent.park()
            written.set()
            may_commit.wait(60)
        return action

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(park_slowly)
        assert written.wait(60)
        quick = cast.agent.park()
        try:
            reader.catch_up()
        finally:
            may_commit.set()
    reader.catch_up()

    assert [row["action_id"] for row in reader.rows[-2:]] == [str(quick.id), str(slow.result().id)]
    assert reader.ids != sorted(reader.ids) == event_ids()


def test_a_page_ends_at_its_bytes_and_always_has_one_event(reader, cast, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_BYTES", 50_000)
    assert cast.agent
    reader.catch_up()
    for size in (20_000, 20_000, 20_000, 90_000, 10):
        cast.agent.park(preview="x" * size)
    seals.seal_everything()
    assert [len(reader.read()) for _ in range(5)] == [2, 1, 1, 1, 0]
    assert reader.ids == event_ids()


def test_a_cursor_with_any_character_changed_or_missing_is_refused(reader, cast, monkeypatch):
    monkeypatch.setattr(seals, "MOST_EVENTS", 2)
    cast.agent.park_run()
    seals.seal_everything()
    reader.read(limit=1)
    good = reader.cursor
    for at, character in enumerate(good):
        for other in ("", "2" if character != "2" else "1"):
            answer = reader.ask(after=good[:at] + other + good[at + 1 :])
            assert (answer.status_code, answer.json()["error"]) in {
                (400, "invalid_request"),
                (409, "unknown_cursor"),
            }
    for garbled in ("7", "null", "\0", "٣-1-" + "a" * 16, "9" * 30 + "-1-" + "a" * 16):
        assert reader.ask(after=garbled).json()["message"].startswith("after: must be the next_cursor")


@pytest.mark.slow
def test_after_a_restore_only_a_cursor_from_before_the_backup_goes_on(cast, tmp_path):
    behind, ahead = Reader(cast.auditor), Reader(cast.auditor)
    cast.agent.park()
    behind.catch_up()
    back_up(tmp_path / "backup.hitl")
    cast.agent.park()
    ahead.catch_up()
    databases.empty()
    restore(tmp_path / "backup.hitl")

    for _ in range(3):  # its seal is missing at first, and then is another of the same number
        refusal = ahead.ask()
        assert (refusal.status_code, refusal.json()["error"]) == (409, "unknown_cursor")
        cast.agent.park()
        behind.catch_up()
    assert behind.ids == event_ids()


def test_a_deleted_event_does_not_stop_the_feed(reader, cast):
    cast.agent.park_run()
    seals.seal_everything()
    with tampering():
        Event.objects.filter(id=event_ids()[1])._raw_delete(connection.alias)
    for _ in range(10):
        reader.read(limit=1)
    assert reader.ids == event_ids()


@pytest.mark.slow
def test_a_page_costs_the_same_at_either_end_of_a_longer_record(reader, cast, monkeypatch):
    monkeypatch.setattr(seals, "MOST_EVENTS", 2)
    actor = cast.auditor.actor

    def cost(cursor):
        """Queries and, on SQLite, which counts its work exactly, instructions."""
        pages = (len(event_feed.page(actor, after=cursor, limit=4).rows) for _ in range(1))
        with CaptureQueriesContext(connection) as queries:
            [work] = instructions(pages).values() if connection.vendor == "sqlite" else pages
        return len(queries), work

    def costs_after(parks):
        for _ in range(parks):
            cast.agent.park()
        reader.catch_up(limit=100)
        recent = reader.cursor
        for _ in range(12):
            cast.agent.park()
        reader.catch_up()
        return [cost(cursor) for cursor in (None, recent, reader.cursor)]

    for (queries, work), (later_queries, later_work) in zip(costs_after(2), costs_after(150), strict=True):
        assert later_queries == queries <= 5
        assert later_work <= work + 20
