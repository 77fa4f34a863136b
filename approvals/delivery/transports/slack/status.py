"""Whether any process is connected to Slack. Each says so now and then, and one that dies falls silent."""

from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from approvals import clock
from approvals.db import timeouts
from approvals.db.transactions import write_transaction
from approvals.models import SlackListener

REPORT_S = 10

_SILENCE = timedelta(seconds=3 * REPORT_S)
_NOBODY = "No running worker has Slack's tokens"


class Status(NamedTuple):
    connected: int  # how many processes are
    errors: list[str]  # why others are not, or why none is


def read() -> Status:
    said = list(SlackListener.objects.filter(at__gt=clock.now() - _SILENCE).values_list("error", flat=True))
    return Status(said.count(""), sorted(set(said) - {""}) if said else [_NOBODY])


def report(listener_id: UUID, error: str) -> None:
    with timeouts.short_lock_waits(), write_transaction():
        SlackListener.objects.update_or_create(id=listener_id, defaults={"at": clock.now(), "error": error})
        SlackListener.objects.filter(at__lt=clock.now() - _SILENCE).delete()


def forget(listener_id: UUID) -> None:
    with timeouts.short_lock_waits(), write_transaction():
        SlackListener.objects.filter(id=listener_id).delete()
