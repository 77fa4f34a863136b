"""Wakes the event feed's readers when a seal is made. It is a signal because `audit` lies below this."""

from typing import Any

from django.db.models.signals import post_save

from approvals.models import Seal
from approvals.realtime.wakeups import Hint, publish

TOPIC = "seals"


def connect() -> None:
    post_save.connect(_sealed, sender=Seal)


def _sealed(**signal: Any) -> None:
    publish([Hint(TOPIC)])
