"""A file's life: uploaded, attached, and removed when no action names it.

Whoever attaches or removes a file locks its row first, as the last lock of the transaction. So a park either
keeps a file or is refused.
"""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import timedelta
from uuid import UUID

from django.db.models import Count, QuerySet, Sum

from approvals import clock, limits
from approvals.db import named_locks
from approvals.db.transactions import empty_write_ahead_log, write_transaction
from approvals.domain.actors import Actor
from approvals.domain.asks import Ask
from approvals.errors import Conflict, Invalid
from approvals.formats.files import media_types
from approvals.lifecycle.change import Change
from approvals.models import Action, Attachment, File, FilePart
from approvals.security import access

_KEPT_UNATTACHED = timedelta(days=1)
_BATCH = 5
_NO_SUCH_FILE = "is not a file of this agent's. One that no action names is removed after a day"


def upload_file(*, actor: Actor, name: str, data: bytes) -> File:
    """A repeat of an upload that is still unattached gives the same file, so retries use up no room."""
    access.require_agent(actor, "upload a file")
    sha256, media_type = hashlib.sha256(data).hexdigest(), media_types.of(data)
    unattached = File.objects.filter(agent=actor.name, unattached_since__isnull=False)
    with write_transaction():
        named_locks.uploads_of_agent(actor.name)
        if file := unattached.filter(name=name, sha256=sha256).select_for_update().first():
            file.unattached_since = clock.now()
            file.save(update_fields=["unattached_since"])
            return file
        _require_room(unattached, len(data))
        file = File.objects.create(
            agent_id=actor.name,
            name=name,
            size=len(data),
            sha256=sha256,
            media_type=media_type,
            unattached_since=clock.now(),
        )
        for number, start in enumerate(range(0, len(data), FilePart.BYTES)):
            FilePart.objects.create(file=file, number=number, data=data[start : start + FilePart.BYTES])
    return file


def described(actor: Actor, ask: Ask, *, at: str = "") -> Ask:
    """The ask with all that is known of each file in place of its bare id, as it is stored."""
    if not ask.attachments:
        return ask
    ids = [one["id"] for one in ask.attachments]
    found = {str(file.id): file.described() for file in File.objects.filter(agent=actor.name, id__in=ids)}
    for index, file_id in enumerate(ids):
        if file_id not in found:
            raise Invalid.at(f"{at}attachments.{index}", _NO_SUCH_FILE)
    return ask.model_copy(update={"attachments": [found[file_id] for file_id in ids]})


def attach(change: Change, actions: Iterable[Action]) -> None:
    """For new actions."""
    links = {(action.id, UUID(one["id"])) for action in actions for one in action.terms.attachments or ()}
    if not (ids := {file_id for _, file_id in links}):
        return
    files = File.objects.filter(id__in=ids)
    if gone := ids - {file.id for file in _locked(files)}:  # since `described` saw it
        raise Invalid.at("attachments", f"{min(gone)} {_NO_SUCH_FILE}")
    files.filter(unattached_since__isnull=False).update(unattached_since=None)
    for action_id, file_id in links:
        change.insert(Attachment(action_id=action_id, file_id=file_id))


def erase_of(action_ids: Sequence[UUID]) -> None:
    """Erases each file of these actions that no other action names."""
    links = Attachment.objects.filter(action__in=action_ids)
    if files := _locked(File.objects.filter(id__in=links.values("file"))):
        links.delete()
        _delete([file for file in files if not file.attachments.exists()])


def remove_unattached_files() -> bool:
    """Removes a batch of those that no action has named for a day. True if more may be waiting."""
    due = File.objects.filter(unattached_since__lt=clock.now() - _KEPT_UNATTACHED)
    if not due.exists():
        return False
    with write_transaction():
        files = list(due.select_for_update(skip_locked=True)[:_BATCH])
        _delete(files)
    empty_write_ahead_log()
    return len(files) == _BATCH


def _require_room(unattached: QuerySet[File], size: int) -> None:
    held = unattached.aggregate(count=Count("id"), size=Sum("size", default=0))
    if held["count"] >= limits.UNATTACHED_FILES or held["size"] + size > limits.UNATTACHED_BYTES:
        most = f"{limits.UNATTACHED_FILES:,} files, of {limits.UNATTACHED_BYTES // limits.MIB:,} MiB in all,"
        way = "Attach those, or wait: each is removed after a day."
        raise Conflict(f"An agent may have {most} that no action names. {way}", code="too_many_files")


def _locked(files: QuerySet[File]) -> list[File]:
    return list(files.order_by("id").select_for_update())


def _delete(files: list[File]) -> None:
    for file in files:  # a statement for each, so that none meets its time limit
        file.delete()
