"""Checking that the stored files are those that the asks describe."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from approvals.db.batches import pages
from approvals.models import Action, Attachment, File


def faults() -> Iterator[str]:
    """Each file is read once, however many actions name it."""
    for file in chain.from_iterable(pages(File.objects.all())):
        if not file.is_intact():
            yield f"File {file.id}: its bytes were altered or removed."
        if not (file.unattached_since or file.attachments.exists()):
            yield f"File {file.id}: it is still there, though no action has it."

    links = Attachment.objects.select_related("action__ask").only("file", "action__ask__body")
    for link in chain.from_iterable(pages(links, bulky=["action__ask__body"])):
        if str(link.file_id) not in {one["id"] for one in link.action.attachments}:
            yield f"File {link.file_id}: it is attached to action {link.action_id}, which does not name it."


def faults_of(action: Action, named: Sequence[dict[str, Any]]) -> Iterator[str]:
    """`named` is what its recorded ask says of its files."""
    stored = {str(file.id): file.described() for file in File.objects.filter(attachments__action=action)}
    for one in named:
        if one["id"] not in stored:
            yield f"its file {one['id']} was removed."
        elif stored[one["id"]] != one:
            yield f"its file {one['id']} is not the one that was attached."
