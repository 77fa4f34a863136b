"""Which key a database takes for its own, and what another is told."""

import pytest
from django.test import Client

from approvals import keyring
from approvals.audit import seals
from approvals.models import Agent, DatabaseKey
from tests.integration.config.secret_key.support import NEW, OLD, THIRD, add_channel, forget_key, sign_again
from tests.integration.operations.backup.copying import every_row
from tests.integration.web.api.test_django_client import client_of

COMMANDS = [
    *("backup {folder}/backup.hitl", "user add sam", "key add --agent bot", "agent pause --all"),
    *("audit seal", "audit verify", "config export", "manage clearsessions"),
]


@pytest.mark.parametrize("key", [NEW, ""], ids=["another key", "no key"])
def test_a_command_without_the_key_changes_nothing_and_says_where_it_looked(hitl, cast, key):
    cast.agent.park()
    before = every_row()
    for words in COMMANDS:
        said = hitl.refused(words.format(folder=hitl.folder), key=key)
        assert ("key in HITL_SECRET_KEY is not" if key else f"no file {hitl.key_file}") in said
    assert (every_row(), list(hitl.folder.iterdir())) == (before, [])
    assert "action.created" in hitl.ok("audit export", key=key)


@pytest.mark.one_database
def test_a_fallback_or_the_file_does_not_stand_in_for_the_key(hitl):
    assert "in HITL_SECRET_KEY_FALLBACKS: use that, or run `hitl secret rotate`" in hitl.refused(
        "audit seal", key=NEW, fallbacks=[OLD]
    )
    hitl.key_file.write_text(OLD)
    assert f"still the one in {hitl.key_file}" in hitl.refused("audit seal", key=NEW)
    hitl.key_file.write_text(NEW)
    assert f"key in {hitl.key_file} is not" in hitl.refused("audit seal", key="")


TRACES = {
    "a seal": lambda cast: seals.seal_everything(),
    "a channel": lambda cast: add_channel(),
    "a session": lambda cast: Client().force_login(cast.admin.user),
}


@pytest.mark.parametrize("trace", TRACES)
def test_an_older_database_learns_only_the_key_that_it_shows(hitl, cast, trace):
    forget_key()
    cast.agent.park()
    TRACES[trace](cast)
    for key in (NEW, ""):
        hitl.refused("audit seal", key=key)
    assert "run `hitl secret rotate`" in hitl.refused("audit seal", key=NEW, fallbacks=[OLD])
    assert (DatabaseKey.current(), hitl.key_file.exists()) == (None, False)
    hitl.ok("policy export", key=OLD)
    assert DatabaseKey.current() == keyring.id_of(OLD)


def test_an_older_database_that_shows_no_key_takes_no_new_one_and_no_guess(hitl, cast):
    forget_key()
    secret = cast.agent.agent.webhook_secret
    assert "no file" in hitl.refused("user add sam", key="")
    hitl.ok("user add sam", key=THIRD)
    assert (DatabaseKey.current(), hitl.key_file.exists()) == (None, False)

    assert "Nothing in this database shows" in hitl.refused("audit seal", key=NEW, fallbacks=[OLD])
    assert "which of the earlier" in hitl.refused("secret rotate", key=NEW, fallbacks=[THIRD, OLD])
    hitl.rotate()
    assert Agent.objects.get().webhook_secret == secret


@pytest.mark.parametrize("way_on", ["naming it", "rotating it"])
@pytest.mark.parametrize("caller", ["an agent", "a person"])
def test_one_that_has_served_and_shows_no_key_waits_to_be_told(hitl, cast, caller, way_on):
    forget_key()
    secret = cast.agent.agent.webhook_secret
    if caller == "an agent":
        assert client_of(cast.agent).get("/v1/me").json()["webhook_secret"] == secret
    else:
        (browser := Client()).force_login(cast.admin.user)
        browser.logout()
    for key in (THIRD, OLD):
        assert "also in HITL_SECRET_KEY_FALLBACKS" in hitl.refused("audit seal", key=key)
    hitl.refused("secret rotate", key=THIRD)
    assert DatabaseKey.current() is None

    if way_on == "naming it":
        hitl.ok("policy export", key=OLD, fallbacks=[OLD])
    else:
        hitl.rotate()
    hitl.ok("audit verify")
    assert Agent.objects.get().webhook_secret == secret
    hitl.refused("audit seal", key=THIRD, fallbacks=[THIRD])


@pytest.fixture
def two_keys(hitl, cast):
    """Seal 1 and a channel are OLD's. Seal 2 and another channel are THIRD's."""
    forget_key()
    for key in (OLD, THIRD):
        cast.agent.park()
        seals.seal_everything()
        hitl.use(key)
        channel = add_channel(key)
        hitl.use(OLD)
    secret = cast.agent.agent.webhook_secret
    hitl.use(THIRD)
    sign_again(2)
    return secret, channel


def test_seals_under_two_keys_are_brought_under_the_chosen_one(hitl, two_keys):
    secret, channel = two_keys
    for key in (OLD, THIRD, NEW):
        assert "different secret keys" in hitl.refused("audit seal", key=key)
    assert "another secret key: 1 of 2" in hitl.refused("secret rotate", key=OLD)
    hitl.rotate(THIRD, OLD)
    channel.refresh_from_db()
    assert (Agent.objects.get().webhook_secret, bool(channel.url)) == (secret, True)
    assert "The record verifies." in hitl.ok("audit verify")


def test_a_key_that_signed_only_for_a_while_is_not_learned_but_can_be_vouched_for(hitl, cast, two_keys):
    cast.agent.park()
    seals.seal_everything()
    hitl.use(OLD)
    sign_again(3)
    assert "is not this database's" in hitl.refused("audit seal", key=THIRD)
    assert "another secret key: 1 of 3" in hitl.refused("audit verify", key=OLD)
    hitl.ok("secret rotate", key=NEW, fallbacks=[THIRD, OLD])
    assert ("verifies." in hitl.ok("audit verify"), Agent.objects.get().webhook_secret) == (True, two_keys[0])


def test_losing_one_of_two_keys_costs_only_what_that_one_made(hitl, two_keys):
    said = hitl.ok("secret reset --lost", key=OLD)
    assert "no longer be checked: 1." in said
    assert "URL entered again: 1." in said
    assert ("webhook" in said, Agent.objects.get().webhook_secret) == (False, two_keys[0])
    assert "cannot be checked: 2." in hitl.ok("audit verify")
