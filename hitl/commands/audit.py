import re
import sys
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from django.core.management import CommandError
from tqdm import tqdm

from approvals.domain.actors import COMMAND_LINE
from approvals.errors import Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.text import decode
from hitl.commands import prepare
from hitl.commands.progress import progress

if TYPE_CHECKING:
    from approvals.audit.key_changes import Signers

_LARGEST_SEAL_BYTES = 2**20
_USUAL_WAIT = timedelta(minutes=10)  # for a seal, with room for a restart


def verify(options: Namespace) -> None:
    prepare()
    from approvals.audit import key_changes, seals, verify
    from approvals.db import batches
    from approvals.models import Event, UnsealedEvent

    kept = None if options.seal is None else _read_seal(options.seal)
    with batches.snapshot():
        events, waiting, latest = Event.objects.count(), UnsealedEvent.objects.count(), seals.latest()
        signers = key_changes.Signers.read()
        found = print_faults(signers, kept)
        if missing := verify.missing_triggers():
            print(f"Warning: the database lacks these triggers: {', '.join(missing)}.", file=sys.stderr)
        if found:
            raise CommandError(f"The record does not verify. Faults found: {found:,}.")
        wait, late_seal = verify.longest_wait()
    verdict = "The record verifies, but only in part" if signers.unchecked else "The record verifies"
    print(f"{verdict}. Events: {events:,}, of which not yet sealed: {waiting:,}.")
    for change in signers.changes:
        how = "reset, because it was lost," if change.is_reset else "rotated"
        print(f"The secret key was {how} at {change.at:%Y-%m-%d %H:%M:%S} UTC.")
    if signers.unchecked:
        print(
            f"The signatures of these seals cannot be checked: {verify.listed(signers.unchecked)}. Their "
            "events are as they were when the key was changed, but may have been rewritten before that."
        )
    if latest:
        print(f"The latest seal is number {latest.number}, of {latest.at:%Y-%m-%d %H:%M:%S} UTC.")
    if wait > _USUAL_WAIT:
        print(
            f"Seal {late_seal} was made {timedelta(seconds=int(wait.total_seconds()))} after an event in it. "
            "Either no worker ran then, or seals were deleted and made again."
        )
    if kept:
        is_weakened = signers.unchecked and signers.unchecked[0][0] < kept["number"] <= signers.last_vouched
        reach = "its own events" if is_weakened else "all that it vouches for"
        print(f"The record holds the kept seal, number {kept['number']}, and {reach}.")


def print_faults(signers: "Signers", kept: dict[str, Json] | None = None) -> int:
    """Returns how many there were."""
    from approvals.audit import verify
    from approvals.models import Event, UnsealedEvent

    found = 0
    with progress("Verifying", lambda: 2 * Event.objects.count() - UnsealedEvent.objects.count()) as advance:
        for fault in verify.faults(signers=signers, kept_seal=kept, advance=advance):
            found += 1
            tqdm.write(_printable(fault))
    sys.stdout.flush()
    return found


def seal(options: Namespace) -> None:
    prepare()
    from approvals.audit import seals

    seals.seal_everything()
    if not (document := seals.latest_document()):
        raise CommandError("The record is empty, so there is no seal yet.")
    print(exact_json.dumps(document))


def export(options: Namespace) -> None:
    since, until = _span("--since", options.since)[0], _span("--until", options.until)[1]
    if since and until and until < since:
        raise CommandError("--until is earlier than --since.")
    wanted = {
        "at__gte": since,
        "at__lte": until,
        "actor_name": options.actor and exact_json.storable(options.actor),
    }
    subject_id = None if options.id is None else _uuid(options.id)
    prepare(any_key=True)
    from approvals.audit import event_types, export
    from approvals.models import Action, Event

    events = Event.objects.filter(**{name: value for name, value in wanted.items() if value is not None})
    if options.type is not None:
        try:
            events = events.filter(event_types.matching(options.type))
        except ValueError as error:
            raise CommandError(error) from None
    if subject_id:
        if not Event.objects.filter(chain=subject_id).exists():
            raise CommandError(f"There is no action or run with the id {subject_id}.")
        of_run = Action.objects.filter(run=subject_id).values_list("id", flat=True)
        events = events.filter(chain__in=[subject_id, *of_run])
    if not events.exists():
        print("No event matches.", file=sys.stderr)
    with progress("Exporting", lambda: events.count() + (options.format == "csv")) as advance:
        for line in export.lines(events, options.format):
            sys.stdout.buffer.write(line.encode())
            advance(1)
    sys.stdout.buffer.flush()


def erase(options: Namespace) -> None:
    ids = list(dict.fromkeys(map(_uuid, options.ids)))
    prepare()
    from approvals import lifecycle
    from approvals.db.transactions import write_transaction
    from approvals.models import Action, Run

    with write_transaction():  # all or none
        runs = set(Run.objects.filter(id__in=ids).values_list("id", flat=True))
        actions = set(Action.objects.filter(id__in=ids).values_list("id", flat=True))
        if unknown := [one for one in ids if one not in runs | actions]:
            raise CommandError(f"There is no action or run with the id {unknown[0]}.")
        for run_id in sorted(runs):  # first, since their actions go with them
            lifecycle.erase_content(Run, actor=COMMAND_LINE, subject_id=run_id)
        for action_id in sorted(actions):
            lifecycle.erase_content(Action, actor=COMMAND_LINE, subject_id=action_id)
    for one in ids:
        print(f"Erased {'run' if one in runs else 'action'} {one}.", file=sys.stderr)


def _read_seal(name: str) -> dict[str, Json]:
    from approvals.audit import seals

    with Path(name).open("rb") as file, suppress(Invalid):
        kept = exact_json.parse(decode(file.read(_LARGEST_SEAL_BYTES)))
        if isinstance(kept, dict) and set(kept) == {*seals.SIGNED, "signature"}:
            return kept
    raise CommandError(f"{name} is not a seal. `hitl audit seal` prints one.")


def _span(flag: str, text: str | None) -> tuple[datetime | None, datetime | None]:
    """The first and last instant. A date stands for its whole day, and 09:00 for its whole minute."""
    if text is None:
        return None, None
    with suppress(ValueError):
        day = date.fromisoformat(text)
        return datetime.combine(day, time.min, UTC), datetime.combine(day, time.max, UTC)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        is_minute = re.search(r"[T ]\d\d:\d\d(?!:)", text)
        return moment, moment.replace(second=59, microsecond=999_999) if is_minute else moment
    raise CommandError(f"{flag} must be like 2027-01-31 or 2027-01-31T09:00:00+01:00, not {text!r}.")


def _uuid(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise CommandError(f"{text!r} is not the id of an action or a run.") from None


def _printable(fault: str) -> str:
    """A fault quotes rows that were tampered with, so its control characters are escaped."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in fault)
