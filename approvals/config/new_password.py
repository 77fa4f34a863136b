"""What a new password ends besides sessions, since whoever knew the old one may have set it up."""

from django.contrib.auth.models import User

from approvals.config import devices, slack
from approvals.config.devices import Removal
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.models import Device


def end_devices_and_link(user: User, *, actor: Actor, kept_device: str = "") -> list[str]:
    """`kept_device` is a digest. Returns what to tell the person."""
    others, why = Device.objects.filter(user=user).exclude(digest=kept_device), Removal.NEW_PASSWORD
    with write_transaction():
        had_devices = devices.remove(others, why, actor=actor)
        had_link = slack.unlink(user, actor=actor, cause=why.value)
    which = "other devices" if kept_device else "devices"
    return [
        *[f"Notifications to your {which} have stopped. Turn them on again there."] * had_devices,
        *["Your Slack link was removed. To decide there, link it again under Slack in the menu."] * had_link,
    ]
