import threading
from datetime import timedelta
from zlib import compress

import pytest
from django.db import connection
from django.utils import timezone

from approvals.audit import seals, verify
from approvals.db import batches
from approvals.domain.policies import Rule
from approvals.models import (
    CONFIGURATION_CHAIN,
    Action,
    Audience,
    Checkpoint,
    ConfigurationChain,
    Content,
    Event,
    Run,
    Seal,
    UnsealedEvent,
)
from tests.integration.audit.history import RandomHistory, faults, fresh
from tests.integration.audit.support import events, tampering


def remove(rows):
    rows._raw_delete("default")


def rehash(subject):
    """What a careful forger does next: makes the chain agree with itself again."""
    head = ""
    for event in events(subject):
        head = event.hash_after(head)
        Event.objects.filter(id=event.id).update(hash=head)
    type(subject).objects.filter(id=subject.id).update(chain_head=head, chain_length=events(subject).count())


def assert_found(*words):
    found = faults()
    assert any(all(str(word) in fault for word in words) for fault in found), found


@pytest.mark.slow
@pytest.mark.one_database
def test_a_random_history_verifies(cast, time_machine, monkeypatch):
    time_machine.move_to(timezone.now())
    RandomHistory(cast, time_machine, seed=2).play(400)
    monkeypatch.setattr(batches, "_PAGE_ROWS", 7)  # so that chains straddle pages
    seen = []

    assert faults(advance=seen.append) == []
    assert sum(seen) == 2 * Event.objects.count() - UnsealedEvent.objects.count()
    types = set(Event.objects.values_list("type", flat=True))
    rare = {"escalated", "edited", "extended", "outcome_unknown", "late_result", "erased"}
    assert types >= {"run.stalled", "run.erased", *(f"action.{what}" for what in rare)}


@pytest.mark.slow
def test_every_altered_column_of_an_event_is_found(record):
    approval = events(record.done).filter(position=3)
    [stored] = approval.values()
    changes = {
        "type": "action.rejected",
        "at": stored["at"] + timedelta(microseconds=1),
        "actor_type": "policy",
        "actor_name": "someone",
        "channel": "api",
        "data": "not even JSON",
        "content_digest": "0" * 64,
        "content_id": record.done.ask_id,
        "hash": "0" * 64,
        "action_id": record.pending.id,
        "run_id": record.run.id,
    }
    assert set(stored) - set(changes) == {"id", "chain", "position"}
    for column, value in changes.items():
        with tampering():
            approval.update(**{column: value})
        assert_found(f"Action {record.done.id}", "event 3")
        with tampering():
            approval.update(**{column: stored[column]})
    assert faults() == []


@pytest.mark.parametrize("position", [1, 2, 4])
def test_a_removed_event_is_found(record, position):
    event_id = events(record.done).get(position=position).id
    with tampering():
        remove(Event.objects.filter(id=event_id))
    assert_found(record.done.id, f"event {position} was removed")
    assert_found("Seal", f"were removed: {event_id}.")


def test_reordered_events_are_found(record):
    with tampering():
        for old, new in [(2, 9), (3, 2), (9, 3)]:
            events(record.done).filter(position=old).update(position=new)
    assert_found(record.done.id, "event 2 (action.approved", "moved")


def test_an_event_moved_in_the_order_of_ids_is_found(record):
    with tampering():
        events(record.done).filter(position=2).update(id=10**9)
    assert_found(record.done.id, "event 3", "was moved")
    assert_found("neither sealed nor waiting", 10**9)


def test_a_chain_rewritten_with_fresh_hashes_is_found_by_its_seal(record):
    with tampering():
        events(record.done).filter(position=3).update(actor_name="someone")
        Action.objects.filter(id=record.done.id).update(decided_by_name="someone")
        rehash(record.done)
    [fault] = faults()
    assert fault.startswith("Seal 2:")
    assert "rewritten" in fault


@pytest.mark.parametrize("column", ["body", "context", "salt"])
def test_altered_content_is_found(record, column):
    with tampering():
        Content.objects.filter(id=record.done.ask_id).update(**{column: "{}"})
    assert_found(record.done.id, "content of event 1", "altered")


def test_removed_content_is_found(record):
    with tampering():
        remove(Content.objects.filter(id=record.done.decision_id))
    assert_found(record.done.id, "content of event 3", "removed")


def test_content_emptied_without_an_erasure_is_found(record):
    Content.objects.filter(id=record.done.decision_id).update(salt=None, body=None, search_text=None)
    Action.objects.filter(id=record.done.id).update(erased_at=timezone.now())
    assert_found(record.done.id, "event 3", "no erasure is recorded")
    assert_found(record.done.id, "erased_at")


def test_content_put_back_after_its_erasure_is_found(record, do):
    [stored] = Content.objects.filter(id=record.done.ask_id).values()
    do.erase(record.done)
    with tampering():
        Content.objects.filter(id=record.done.ask_id).update(**stored)
    assert_found(record.done.id, "still there after its erasure")


def test_an_altered_or_removed_checkpoint_is_found(record):
    for forged in [compress(b'{"step":2}'), b"not compressed"]:
        Checkpoint.objects.update(compressed=forged)
        assert faults() == [f"Run {record.run.id}: its checkpoint was altered."]
    Checkpoint.objects.all().delete()
    assert faults() == [f"Run {record.run.id}: its checkpoint was removed."]


def test_a_removed_chain_is_found_with_or_without_its_row(record):
    [event] = events(record.pending)
    with tampering():
        remove(events(record.pending))
    assert_found(record.pending.id, "whole history was removed")
    with tampering():
        remove(Action.objects.filter(id=record.pending.id))
    assert faults() == [f"Seal 3: the events with these ids were removed: {event.id}."]


def test_a_chain_removed_before_its_seal_is_found_then_and_later(cast):
    action = cast.agent.park()
    [event] = events(action)
    with tampering():
        remove(events(action))
        remove(Action.objects.all())
    assert_found("removed before sealing", event.id)
    seals.seal_new_events()
    assert_found("Seal 1", f"were removed: {event.id}.")


def test_a_removed_row_is_found(record):
    with tampering():
        remove(Action.objects.filter(id=record.done.id))
    assert_found(record.done.id, "its row was removed")


def test_a_shortened_chain_of_configuration_is_found(record):
    length = ConfigurationChain.objects.get().chain_length
    with tampering():
        remove(Event.objects.filter(chain=CONFIGURATION_CHAIN, position=length))
    assert_found("Configuration", f"event {length} was removed")


@pytest.mark.slow
def test_a_row_that_disagrees_with_its_history_is_found(record):
    done, pending, run = record.done, record.pending, record.run
    other_team, now = Audience.ensure(["Finance"]), timezone.now()
    forgeries = [
        (pending, "status", {"status": "approved", "verdict": "approve", "decision_id": done.decision_id}),
        (pending, "ask_id", {"ask_id": done.ask_id}),
        (pending, "title", {"title": "Something harmless"}),
        (pending, "kind", {"kind": "other"}),
        (pending, "teams", {"audience_id": other_team}),
        (pending, "frozen_policy", {"frozen_policy": Rule(name="Lax").freeze()}),
        (pending, "approvers", {"votes": [{"name": "lead", "verdict": "approve"}]}),
        (pending, "proposal_id", {"proposal_id": done.decision_id}),
        (pending, "on_timeout", {"on_timeout": "apply_recommendation"}),
        (pending, "expires_at", {"expires_at": now}),
        (pending, "callback_url", {"callback_url": "https://example.com/"}),
        (pending, "idempotent", {"idempotent": True}),
        (pending, "dispatch", {"dispatch": True}),
        (pending, "closed_at", {"closed_at": now}),
        (pending, "where its row says", {"chain_head": "0" * 64}),
        (done, "status", {"status": "approved"}),
        (done, "decision_id", {"decision_id": pending.ask_id}),
        (done, "decided_by_name", {"decided_by_name": "someone"}),
        (done, "channel", {"channel": "api"}),
        (done, "settled_at", {"settled_at": now}),
        (done, "was_edited", {"was_edited": False}),
        (done, "result_id", {"result_id": None}),
        (done, "another action or run", {"run_id": run.id, "park": 1}),
        (run.actions.get(), "park", {"park": 2}),
        (run, "status", {"status": "ready"}),
        (run, "version", {"version": "v2"}),
        (run, "workflow", {"workflow": "other"}),
        (run, "teams", {"audience_id": other_team}),
    ]
    for subject, named, columns in forgeries:
        row = type(subject).objects.filter(id=subject.id)
        [before] = row.values(*columns)
        row.update(**columns)
        assert_found(f"{subject.noun.title()} {subject.id}", named)
        row.update(**before)
    assert faults() == []


@pytest.mark.slow
def test_every_altered_column_of_a_seal_is_found(record):
    second = Seal.objects.filter(number=2)
    [stored] = second.values()
    changes = {"at": timezone.now(), "event_count": 1, "event_ids": f"[[1,{10**15}]]"}
    for column, value in (changes | dict.fromkeys(["digest", "previous", "signature"], "0")).items():
        with tampering():
            second.update(**{column: value})
        assert_found("Seal 2 was altered or forged")
        with tampering():
            second.update(**{column: stored[column]})
    with tampering():
        second.update(event_ids="nonsense")
    assert_found("seals", "cannot be read")


@pytest.mark.parametrize(
    ("number", "words"), [(2, "Seals were removed: 2."), (3, "neither sealed nor waiting")]
)
def test_a_removed_seal_is_found(record, number, words):
    with tampering():
        remove(Seal.objects.filter(number=number))
    assert_found(words)


def test_a_wrong_secret_key_is_named_once(record, settings):
    settings.SECRET_KEY = "another"
    [fault] = faults()
    assert "another secret key: 3 of 3" in fault


def test_only_a_kept_seal_finds_a_database_rolled_back(record, cast):
    kept = seals.latest_document()
    with tampering():
        remove(Seal.objects.filter(number=3))
        remove(Event.objects.filter(id__gte=kept["event_ids"][0][0]))
        remove(Checkpoint.objects.all())
        remove(Action.objects.exclude(id=record.done.id))
        remove(Run.objects.all())
    assert faults() == []
    [fault] = faults(kept_seal=kept)
    assert "truncated or rolled back" in fault

    cast.agent.park()
    seals.seal_new_events()
    [fault] = faults(kept_seal=kept)
    assert "rolled back or rewritten" in fault
    [fault] = faults(kept_seal=seals.latest_document() | {"number": 2})
    assert "signature is wrong" in fault


def test_verifying_sees_one_instant_and_holds_up_no_writer(record, cast):
    def write():
        cast.reviewer.approve(record.pending)
        seals.seal_new_events()
        connection.close()

    with batches.snapshot():
        before = Event.objects.count()
        writer = threading.Thread(target=write)
        writer.start()
        writer.join()
        assert Event.objects.count() == before
        assert list(verify.faults()) == []
    assert fresh(record.pending).status == "approved"
