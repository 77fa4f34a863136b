from itertools import count

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection
from django.test import Client
from standardwebhooks import Webhook

from approvals import keyring
from approvals.audit import seals
from approvals.config import devices, password_links, people, push_key
from approvals.delivery import outbox
from approvals.delivery.concurrency import Limiter
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import WrongKey
from approvals.models import Agent, Channel, Device, Event, Seal, StoredSecret, UnsealedEvent
from tests.harness.cast import PASSWORD
from tests.harness.push import Subscription
from tests.integration.audit.support import stored_anywhere, tampering
from tests.integration.config.secret_key.support import NEW, OLD, THIRD, add_channel, rewrite, sign_again
from tests.integration.devices import add_device
from tests.integration.operations.backup.copying import every_row


@pytest.fixture
def action(hitl, cast):
    """In the first of two seals."""
    action = cast.agent.park()
    for _ in range(2):
        seals.seal_everything()
        cast.agent.park()
    return action


def test_webhooks_are_signed_with_both_secrets_as_before(hitl, cast, receiver, start_engine):
    agent, hook = cast.agent.agent, receiver()
    previous = agent.webhook_secret
    people.rotate_webhook_secret(agent, actor=COMMAND_LINE)
    secrets = [previous, agent.webhook_secret]
    said = hitl.rotate() + hitl.rotate(NEW, THIRD)
    cast.reviewer.approve(cast.agent.park(callback_url=hook.url))
    start_engine()
    [request] = hook.wait_for()
    assert all(Webhook(secret).verify(request.body, request.headers) for secret in secrets)
    assert [one for one in (*secrets, OLD, NEW, THIRD) if stored_anywhere(one)] == []
    assert all(words in said for words in ("Earlier backups still need the old key", "leaked"))

    people.rotate_webhook_secret(agent := Agent.objects.get(), actor=COMMAND_LINE)
    assert agent.webhook_secret == keyring.webhook_secret(agent.secret_seed) not in secrets


def test_push_devices_go_on_working_and_a_damaged_one_is_named(hitl, cast):
    subscription = Subscription("http://127.0.0.1:1")  # no engine runs here, so nothing is sent
    whole, damaged = (
        add_device(cast.reviewer, one) for one in (subscription, Subscription("http://127.0.0.1:1"))
    )
    Device.objects.filter(id=damaged.id).update(encrypted_subscription="é, damaged")
    assert "Unreadable devices, to be set up again: 1." in hitl.rotate()
    whole.refresh_from_db()
    assert devices.subscription_of(whole, push_key.current()).endpoint == subscription.endpoint
    assert devices.stopped(cast.reviewer.user) == [damaged]


@pytest.mark.slow
@pytest.mark.one_database
def test_sessions_and_links_of_the_old_key_are_refused_even_while_it_is_a_fallback(hitl, cast):
    browser, user = Client(headers={"host": "localhost"}), cast.admin.user
    browser.force_login(user)
    session, token = Session.objects.get(), password_links.link(user, "").partition("token=")[2]
    assert (browser.get("/").status_code, password_links.holder_of(token)) == (200, user)
    assert "Sign-ins that end: 1." in hitl.rotate()
    session.save()  # as one who has the old key and the database could
    assert (browser.get("/").status_code, password_links.holder_of(token)) == (302, None)

    browser.force_login(user)
    event = Event.objects.get(type="secret.rotated")
    assert "The secret key was replaced." in browser.get(f"/admin/approvals/event/{event.id}/change/").text


@pytest.mark.slow
def test_a_process_that_still_has_the_old_key_makes_nothing_with_it(hitl, cast):
    name, agent = cast.reviewer.name, cast.agent
    hitl.rotate()
    hitl.use(OLD)
    agent.park()
    before = every_row()
    for attempt in (
        seals.seal_everything,
        add_channel,
        lambda: StoredSecret.objects.create(name="a", encrypted=keyring.encrypt("a")),
        lambda: people.issue_key(agent.agent, actor=COMMAND_LINE),
        lambda: outbox.take(Limiter([])),
    ):
        with pytest.raises(WrongKey):
            attempt()
    assert every_row() == before
    browser = Client(headers={"host": "localhost"})
    assert browser.post("/login/", {"username": name, "password": PASSWORD}).status_code == 503
    assert browser.get("/").status_code == 302


@pytest.mark.parametrize(
    ("first", "last", "fault"),
    [(1, 2, "were altered since then"), (1, 3, "another secret key: 1 of 4"), (4, 4, "another secret key")],
    ids=["before the change", "and the change's own seal", "after it"],
)
def test_a_seal_that_the_old_key_signs_later_is_refused(hitl, action, first, last, fault):
    hitl.rotate()
    people.ensure_agent("another", actor=COMMAND_LINE)
    seals.seal_everything()
    hitl.use(OLD)
    if first == 1:
        rewrite(action)
    sign_again(first, last)
    assert fault in hitl.refused("audit verify", key=NEW, fallbacks=[OLD])
    assert fault in hitl.refused("secret rotate", key=THIRD, fallbacks=[NEW, OLD])


def test_the_old_key_cannot_seal_a_rewritten_record_in_place_of_the_change(hitl, action):
    hitl.rotate()
    hitl.use(OLD)
    rewrite(action)
    with tampering():
        Seal.objects.filter(number=3)._raw_delete("default")
    UnsealedEvent.objects.bulk_create(
        UnsealedEvent(pk=event.id) for event in Event.objects.order_by("-id")[:2]
    )
    sign_again(1)
    hitl.ok("audit seal", key=NEW)
    [fault, _] = hitl.refused("audit verify").splitlines()
    assert "were altered since then" in fault


def test_removing_the_change_does_not_get_the_old_key_trusted_by_the_next(hitl, action):
    hitl.rotate()
    with tampering():
        Event.objects.filter(type="secret.rotated").update(type="team.changed")
    assert "another secret key: 2 of 3" in hitl.refused("secret rotate", key=THIRD, fallbacks=[NEW, OLD])


def test_a_seal_kept_earlier_still_binds_a_forger_who_has_the_new_key(hitl, action):
    kept = hitl.keep_seal()
    hitl.rotate()
    assert "and all that it vouches for" in hitl.ok(f"audit verify --seal {kept}")
    rewrite(action)
    with tampering():
        Seal.objects.filter(number=1).update(digest=seals.digest(seals.hashes_of([1])))
    assert "Seal 1 was altered or forged" in hitl.refused(f"audit verify --seal {kept}")


def test_a_record_with_faults_is_not_vouched_for_and_keeps_them(hitl, action):
    rewrite(action)
    with tampering():
        Seal.objects.filter(number=2).update(signature="0")
    before = every_row()
    assert "--despite-faults" in hitl.refused("secret rotate", key=NEW, fallbacks=[OLD])
    assert every_row() == before
    hitl.ok("secret rotate --despite-faults", key=NEW, fallbacks=[OLD])
    said = hitl.refused("audit verify")
    assert "Seal 1: an event among" in said
    assert "Seal 2 was altered or forged" in said


@pytest.mark.one_database
def test_rotating_needs_the_old_key_and_never_goes_back_to_it(hitl, action):
    assert "nothing was changed" in hitl.ok("secret rotate")
    assert "Put it in HITL_SECRET_KEY_FALLBACKS" in hitl.refused("secret rotate", key=NEW, fallbacks=[THIRD])
    hitl.rotate(OLD, with_comma := "a key, with a comma")
    assert "nothing was changed" in hitl.rotate(OLD, with_comma)
    for words in ("secret rotate", "audit seal"):
        assert "cannot be used again" in hitl.refused(words, key=OLD, fallbacks=[with_comma])
    assert "cannot be used again" in hitl.refused("secret reset --lost", key=OLD)
    hitl.rotate(with_comma, NEW)
    assert Event.objects.filter(type="secret.rotated").count() == 2


def test_the_key_may_have_been_in_the_file_and_may_stay_there(hitl, action):
    hitl.key_file.write_text(f"{OLD}\n")
    hitl.ok("secret rotate", key=NEW)
    hitl.key_file.unlink()
    hitl.refused("secret rotate", key="", fallbacks=[THIRD])
    assert not hitl.key_file.exists()
    if connection.vendor == "postgresql":
        assert "no new key" in hitl.refused("secret rotate", key="", fallbacks=[NEW])
        hitl.key_file.write_text(THIRD)
    assert f"now the one in {hitl.key_file}" in hitl.rotate(NEW, "")
    hitl.ok("audit verify")


@pytest.mark.slow
def test_a_fault_at_any_write_changes_nothing(hitl, action):
    add_channel()
    StoredSecret.objects.create(name="a", encrypted=keyring.encrypt("a"))
    before = every_row()
    for step in count():
        writes = count()

        def fail(execute, sql, *rest, step=step, writes=writes):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == step:
                raise OperationalError("cut off")
            return execute(sql, *rest)

        with connection.execute_wrapper(fail):
            succeeded, _ = hitl.run("secret rotate", key=NEW, fallbacks=[OLD])
        if succeeded:
            break
        assert every_row() == before
    assert step > 10
    assert (Channel.objects.get().url, keyring.decrypt(StoredSecret.objects.get().encrypted)) == (
        "json://127.0.0.1:9/chat",
        "a",
    )
