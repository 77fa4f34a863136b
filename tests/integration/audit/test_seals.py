import hashlib
import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from django.conf import settings as configured
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.audit import seals, verify
from approvals.db.transactions import unit_of_work
from approvals.errors import WrongKey
from approvals.models import Event, Seal, UnsealedEvent
from tests.integration.audit.history import faults
from tests.integration.audit.support import event_ids, sealed_ids


def test_new_events_are_sealed_in_linked_batches(cast, monkeypatch):
    monkeypatch.setattr(seals, "MOST_EVENTS", 2)
    assert seals.latest_document() is None
    cast.agent.park_run()

    assert [seals.seal_new_events() for _ in range(3)] == [True, False, False]
    first, second = Seal.objects.order_by("number")
    assert (first.previous, second.previous) == ("", first.signature)
    assert sealed_ids() == event_ids()


def test_a_seal_is_signed_as_the_documentation_says(cast):
    cast.agent.park()
    seals.seal_new_events()
    seal = seals.latest_document()
    signature = seal.pop("signature")
    key = hashlib.sha256(b"hitl.seal" + configured.SECRET_KEY.encode()).digest()
    signed = json.dumps(list(seal.values()), separators=(",", ":")).encode()
    lines = "".join(f"{event.id} {event.hash}\n" for event in Event.objects.order_by("id"))

    assert signature == hmac.new(key, signed, "sha256").hexdigest()
    assert seal["digest"] == hashlib.sha256(lines.encode()).hexdigest()


def test_an_idle_sealer_reads_only_the_empty_list_of_what_waits(cast):
    cast.agent.park()
    seals.seal_new_events()
    with CaptureQueriesContext(connection) as queries:
        assert seals.seal_new_events() is False
    [query] = queries
    assert "approvals_event" not in query["sql"]
    assert not UnsealedEvent.objects.exists()


def test_several_sealers_seal_each_event_once(cast, monkeypatch):
    monkeypatch.setattr(seals, "MOST_EVENTS", 2)
    for _ in range(20):
        cast.agent.park()

    def seal(_):
        with unit_of_work():
            while seals.seal_new_events():
                pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(seal, range(4)))
    assert sealed_ids() == event_ids()
    assert faults() == []


@pytest.mark.postgres_only
def test_an_event_that_commits_out_of_order_is_sealed_later(cast):
    cast.agent.park()
    written, may_commit = threading.Event(), threading.Event()

    def park_slowly():
        with unit_of_work(), transaction.atomic():
            cast.agent.park()
            written.set()
            may_commit.wait(60)

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(park_slowly)
        assert written.wait(60)
        with suppress(ZeroDivisionError), transaction.atomic():
            cast.agent.park()
            raise ZeroDivisionError  # its id stays a gap for ever
        cast.agent.park()
        seals.seal_new_events()
        may_commit.set()
        slow.result()
    assert faults() == []
    seals.seal_new_events()

    assert sealed_ids() != event_ids()
    assert sorted(sealed_ids()) == event_ids()
    assert faults() == []


def test_a_stray_secret_key_seals_nothing_and_says_so(cast, settings, caplog):
    cast.agent.park()
    seals.seal_new_events()
    cast.agent.park()
    settings.SECRET_KEY = "another"

    assert seals.seal_new_events() is False
    assert "HITL_SECRET_KEY" in caplog.text
    with pytest.raises(WrongKey):
        seals.seal_everything()
    assert Seal.objects.count() == 1


@pytest.mark.one_database
def test_a_seal_made_long_after_its_events_is_pointed_out(cast, time_machine):
    time_machine.move_to(timezone.now() - timedelta(days=3), tick=False)
    cast.agent.park()
    seals.seal_everything()
    cast.agent.park()
    time_machine.shift(timedelta(days=2))
    cast.agent.park()
    seals.seal_everything()
    assert verify.longest_wait() == (timedelta(days=2), 2)
