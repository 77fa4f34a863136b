"""The record of what Django's own commands do to an account."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import post_save

from approvals.audit.append import record_configuration
from approvals.config import new_password, people
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.events import ConfigEvent


@contextmanager
def recorded() -> Iterator[None]:
    """By a signal, since a transaction around the command would hold up writers while it prompts."""
    post_save.connect(_saved, sender=User)
    try:
        yield
    finally:
        post_save.disconnect(_saved, sender=User)


def _saved(instance: User, created: bool, **kwargs: Any) -> None:
    event_type = ConfigEvent.USER_CREATED if created else ConfigEvent.USER_PASSWORD_SET
    after = people.describe_user(instance) if created else None
    record_configuration(event_type, actor=COMMAND_LINE, name=instance.username, after=after)
    new_password.end_devices_and_link(instance, actor=COMMAND_LINE)
