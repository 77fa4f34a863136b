import pytest

from approvals import keyring
from approvals.audit import seals
from approvals.models import Agent, Channel, DatabaseKey, Seal, StoredSecret
from tests.harness import databases
from tests.integration.audit.support import tampering
from tests.integration.config.secret_key.support import NEW, OLD, THIRD, add_channel, rewrite, sign_again
from tests.integration.operations.backup.copying import every_row


@pytest.fixture
def action(hitl, cast):
    action = cast.agent.park()
    add_channel()
    StoredSecret.objects.create(name="a", encrypted=keyring.encrypt("a"))
    seals.seal_everything()
    return action


def test_a_reset_lists_its_costs_first_and_the_record_tells_of_it_for_good(hitl, cast, action):
    cast.agent.park()
    kept, secret, before = hitl.keep_seal(), Agent.objects.get().webhook_secret, every_row()
    assert "No secret key is lost" in hitl.refused("secret reset --lost")
    assert "is not lost" in hitl.refused("secret reset --lost", key=NEW, fallbacks=[OLD])
    listed = hitl.refused("secret reset", key="")
    assert (every_row(), hitl.key_file.exists()) == (before, False)

    said = hitl.ok("secret reset --lost", key="")
    for cost in ("no longer be checked: 2.", "no overlap: 1.", "URL entered again: 1.", "made anew: 1."):
        assert (cost in listed, cost in said) == (True, True)
    assert (Channel.objects.get().url, StoredSecret.objects.count()) == (None, 0)
    assert Agent.objects.get().webhook_secret != secret

    hitl.ok("secret rotate", key=NEW)
    said = hitl.ok(f"audit verify --seal {kept}")
    for words in ("only in part", "because it was lost", "cannot be checked: 1 to 2.", "and its own events"):
        assert words in said


@pytest.mark.parametrize("forged_with", [OLD, THIRD])
def test_tampering_after_a_reset_is_found(hitl, action, forged_with):
    hitl.ok("secret reset --lost", key=NEW)
    signature = Seal.objects.get(number=1).signature
    rewrite(action)
    assert "rewritten after sealing" in hitl.refused("audit verify")
    hitl.use(forged_with)
    sign_again(1, 1)
    with tampering():
        Seal.objects.filter(number=1).update(signature=signature, key_id=keyring.id_of(OLD))
    assert "were altered since then" in hitl.refused("audit verify", key=NEW)


def test_a_reset_by_someone_who_has_only_the_database_is_noticed(hitl, action):
    rewrite(action)
    hitl.use(THIRD)
    sign_again(1)
    hitl.ok("secret reset --lost")
    assert "The key was last changed at" in hitl.refused("audit verify", key=OLD)

    DatabaseKey.objects.update(key_id=keyring.id_of(OLD))  # which is no secret
    assert "was not signed with the present key" in hitl.refused("audit verify")
    DatabaseKey.objects.all().delete()
    hitl.refused("audit verify")
    hitl.ok("secret reset --lost")
    assert "cannot be checked: 1 to 2." in hitl.ok("audit verify")


@pytest.mark.slow
def test_a_backup_whose_key_is_lost_or_whose_record_has_faults_needs_saying_so(hitl, action):
    rewrite(action)
    hitl.ok(f"backup {(file := hitl.folder / 'backup.hitl')}")
    databases.empty()
    assert "--key-lost" in hitl.refused(f"restore {file}", key="")
    assert "does not verify" in hitl.refused(f"restore {file}", key="", fallbacks=[OLD])
    assert (hitl.key_file.exists(), Seal.objects.count()) == (False, 0)
    assert "URL entered again: 1." in hitl.ok(f"restore {file} --key-lost", key="")
    assert "rewritten after sealing" in hitl.refused("audit verify")
