import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from django.core.management import CommandError

from approvals.domain.actors import COMMAND_LINE
from hitl.commands import migration_lock, prepare

if TYPE_CHECKING:
    from approvals.config.secret_key.change import Outcome

_AFTER_A_LEAK = (
    "If the old key leaked together with the database or a backup, so did the webhook secrets, the channels' "
    "URLs and any API key that the empty queue showed. Replace those in the admin."
)


def rotate(options: Namespace) -> None:
    prepare(any_key=True)
    from approvals.config.secret_key import change, fit
    from approvals.db import batches
    from approvals.db.transactions import empty_write_ahead_log, is_postgresql
    from hitl.commands import audit, given_keys

    with migration_lock():
        keys = given_keys.read()
        if fit.fits(keys, found := fit.database_key(keys)):
            fit.require(keys)
            _note(f"This database has the secret key in {keys.place} already, so nothing was changed.")
            return
        plan = change.plan_rotation(keys, found)
        if keys.store and is_postgresql():  # the data folder may not outlast this command, as in a container
            raise CommandError(f"There is no new key. Set HITL_SECRET_KEY, or write one to {keys.place}.")
        with batches.snapshot():
            faults = audit.print_faults(plan.signers())
        if faults and not options.despite_faults:
            raise CommandError(
                f"The record does not verify, so the key was not changed. Faults found: {faults:,}. Restore "
                "a sound backup, or pass --despite-faults: `hitl audit verify` will go on reporting them."
            )
        outcome = change.apply(plan, actor=COMMAND_LINE)
    empty_write_ahead_log()  # it holds what the old key can decrypt
    report(outcome)
    _note("Start every process with the new key, and without the old. One that is still running stops.")
    _note("Earlier backups still need the old key: keep it, and give it to `hitl restore` in the fallbacks.")
    _note(_AFTER_A_LEAK)


def reset(options: Namespace) -> None:
    prepare(any_key=True)
    from approvals.config.secret_key import change, fit
    from hitl.commands import given_keys

    with migration_lock():
        keys = given_keys.read()
        plan = change.plan_reset(keys, fit.database_key(keys))
        outcome = change.apply(plan, actor=COMMAND_LINE, dry_run=not options.lost)
    if not options.lost:
        _note("Going on without this database's secret key would cost:", *_costs(outcome))
        raise CommandError("Nothing was changed. If the key is lost for good, add --lost.")
    report(outcome)
    _note("Earlier backups need the lost key, or `hitl restore --key-lost`. Make a new one now.")


def report(outcome: "Outcome") -> None:
    _note(f"The database's secret key is now the one in {outcome.place}. The record says so.")
    _note("How things stand:", *_costs(outcome))


def _costs(outcome: "Outcome") -> list[str]:
    from approvals.models import Channel, StoredSecret

    labels = {
        Channel: "Channels that need their URL entered again",
        StoredSecret: "Secrets of the server's own that are made anew",
    }
    counts = {
        "Seals whose signatures can no longer be checked": outcome.unchecked_seals,
        "Agents whose webhook secret changes, with no overlap": outcome.changed_webhook_secrets,
        **{
            labels.get(model, f"Unreadable {model._meta.verbose_name_plural}, to be set up again"): count
            for model, count in outcome.unreadable.items()
        },
        "Sign-ins that end": outcome.ended_sessions,
    }
    lines = [f"{label}: {count:,}." for label, count in counts.items() if count]
    lines.append("Unused invitations and password links end.")
    lines.append("Receipts are signed with a new key, so update any service that was given the old one.")
    return [f"  {line}" for line in lines]


def _note(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
