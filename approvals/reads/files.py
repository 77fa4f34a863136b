"""Who may read a file, and its bytes."""

import hashlib
from io import BytesIO

from approvals.domain.actors import Actor
from approvals.errors import InternalError, NotFound
from approvals.models import Action, File
from approvals.reads.queries import Id, parse_id
from approvals.security import access

_NO_SUCH_FILE = "There is no such file."


def get(actor: Actor, file_id: Id) -> File:
    """For its agent, and for whoever may see an action that it is attached to."""
    file = File.objects.filter(id=parse_id(File, file_id)).first()
    if not (file and _may_read(actor, file)):
        raise NotFound(_NO_SUCH_FILE)
    return file


def content(file: File) -> bytes:
    """Nobody is given bytes other than those whose digest the action names."""
    buffer = BytesIO()  # joining the parts would hold them twice
    buffer.writelines(file.stored_bytes())
    data = buffer.getvalue()
    if hashlib.sha256(data).hexdigest() == file.sha256:
        return data
    if not File.objects.filter(id=file.id).exists():  # it was erased meanwhile
        raise NotFound(_NO_SUCH_FILE)
    raise InternalError("This file's stored bytes were altered. An admin should run hitl audit verify.")


def _may_read(actor: Actor, file: File) -> bool:
    if actor.is_agent:
        return file.agent_id == actor.name
    actions = Action.objects.filter(id__in=file.attachments.values("action"))
    return (actions if _sees_the_admin(actor) else access.visible(actor, actions)).exists()


def _sees_the_admin(actor: Actor) -> bool:
    """An auditor sees every action there, and none through the API."""
    return actor.channel == "web" and access.may_read_history(actor)
