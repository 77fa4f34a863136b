"""Moving a database to this process's secret key. It is one transaction, so it happens whole or not at all.

The caller lets in one process at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Model

from approvals import keyring
from approvals.audit import key_changes, seals
from approvals.audit.append import lock_configuration
from approvals.config.secret_key import fit
from approvals.config.secret_key.fit import Keys, Unclear
from approvals.db import timeouts
from approvals.db.batches import pages
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.errors import Conflict
from approvals.models import Agent, DatabaseKey, StoredSecret
from approvals.models.ciphertexts import CiphertextField


@dataclass(frozen=True)
class Plan:
    keys: Keys
    event: ConfigEvent
    old_key_id: str | None  # None if it is not known
    readers: Sequence[str | None]  # the keys whose work is taken over; None is this process's own

    @property
    def has_old_key(self) -> bool:
        return self.old_key_id == keyring.key_id() or bool(self.keys.other(self.old_key_id))

    def signers(self) -> key_changes.Signers:
        """As the record stands before the change."""
        with keyring.using(self.old_secret()):
            signers = key_changes.Signers.read()
        for secret in self.readers:
            with keyring.using(secret):
                signers.accept_key_in_use()
        return signers

    def old_secret(self) -> str | None:
        other = self.keys.other(self.old_key_id)
        return other.secret if other else None


@dataclass(frozen=True)
class Outcome:
    place: str  # of the new key
    unchecked_seals: int
    changed_webhook_secrets: int
    ended_sessions: int
    unreadable: Counter[type[Model]]  # how many values of each model no key could decrypt


def plan_rotation(keys: Keys, found: str | Unclear) -> Plan:
    """`found` is the database's key, which does not fit."""
    if found is Unclear.NO_TRACE and keys.others:
        if len(keys.others) > 1:
            raise Conflict(
                "Nothing in this database shows which of the earlier keys is its own. Keep only that one, "
                "in HITL_SECRET_KEY_FALLBACKS or in the data folder's file, and run this command again."
            )
        found = keyring.id_of(keys.others[0].secret)
    plan = _plan(keys, ConfigEvent.SECRET_ROTATED, found)
    if not plan.has_old_key:
        raise Conflict(
            f"This database's secret key is neither in {keys.place} nor in HITL_SECRET_KEY_FALLBACKS. Put "
            "it in HITL_SECRET_KEY_FALLBACKS. If it is lost, see `hitl secret reset`."
        )
    return plan


def plan_reset(keys: Keys, found: str | Unclear) -> Plan:
    if fit.fits(keys, found):
        raise Conflict("No secret key is lost: this database works with the one that it was given.")
    if other := keys.other(found):
        raise Conflict(
            f"This database's secret key is not lost: it is in {other.place}. `hitl secret rotate` changes "
            "it, and loses nothing."
        )
    return _plan(keys, ConfigEvent.SECRET_RESET, found)


def _plan(keys: Keys, event: ConfigEvent, found: str | Unclear) -> Plan:
    fit.require_not_replaced(keys)
    signers = fit.outer_signers()
    # 0.1.0 served with any key, so the first change takes over the work of all. Later, a fallback other
    # than the database's key is one that was replaced, and whatever it has made since is forged. A first
    # seal under another key shows that there was a change, even if its event has been removed.
    is_first = not key_changes.recorded() and (found is Unclear.SEVERAL or signers in ([], [found]))
    if found is Unclear.SEVERAL:
        given = [keyring.key_id(), *filter(keys.other, signers)]
        found = next((one for one in given if one in signers), signers[0])
    earlier = [one.secret for one in keys.others if is_first or one is keys.other(found)]
    return Plan(keys, event, found if isinstance(found, str) else None, [*earlier, None])


@timeouts.lifted()
def apply(plan: Plan, *, actor: Actor, dry_run: bool = False) -> Outcome:
    with write_transaction():
        # Whatever seals or encrypts takes this lock, and then finds that its key is no longer the database's.
        lock_configuration()
        if plan.keys.store and not dry_run:
            plan.keys.store()  # before anything depends on it
        signers = plan.signers()
        _keep_webhook_secrets(plan)
        unreadable = Counter(_encrypt_again(plan))
        ended_sessions, _ = Session.objects.all().delete()
        unchecked = key_changes.record(plan.event, signers, actor=actor, old_key_id=plan.old_key_id)
        seals.seal_everything()
        changed = 0 if plan.has_old_key else Agent.objects.count()
        transaction.set_rollback(dry_run)
    return Outcome(plan.keys.place, unchecked, changed, ended_sessions, unreadable)


def _keep_webhook_secrets(plan: Plan) -> None:
    """They were derived from the old key, so from now on they are stored. Without it, they are new."""
    for agent in chain.from_iterable(pages(Agent.objects.all())):
        seeds = filter(None, [agent.secret_seed, agent.previous_secret_seed])
        with keyring.using(plan.old_secret()):
            secrets = {seed: agent.webhook_secret_of(seed) for seed in seeds}
        Agent.objects.filter(pk=agent.pk).update(encrypted_secrets=keyring.encrypt_table(secrets))


def _encrypt_again(plan: Plan) -> Iterator[type[Model]]:
    """Gives the model of each value that cannot be read."""
    for model, column in _ciphertext_columns():
        rows = model._base_manager.filter(**{f"{column}__gt": ""})
        for key, ciphertext in chain.from_iterable(pages(rows.values_list("pk", column))):
            if (text := _decrypt(ciphertext, plan)) is not None:
                rows.filter(pk=key).update(**{column: keyring.encrypt(text)})
                continue
            yield model
            if model is StoredSecret:  # its owner makes a new one
                rows.filter(pk=key).delete()


def _ciphertext_columns() -> list[tuple[type[Model], str]]:
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if isinstance(field, CiphertextField) and model is not DatabaseKey  # which is written anew
    ]


def _decrypt(ciphertext: str, plan: Plan) -> str | None:
    for secret in plan.readers:
        with keyring.using(secret):
            if (text := keyring.decrypt(ciphertext)) is not None:
                return text
    return None
