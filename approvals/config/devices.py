"""Adding and removing the devices to which people's notifications are pushed, each with its audit event."""

import json
from enum import StrEnum
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from approvals import clock, keyring
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import people, push_key
from approvals.config.push_key import PushKey
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.subscriptions import Subscription
from approvals.errors import Conflict, Invalid
from approvals.models import Device
from approvals.security.targets import AllowedTargets

MOST_PER_PERSON = 10


class Removal(StrEnum):
    """Why a device was removed, as the audit record says it."""

    ASKED = "asked"
    REPLACED = "replaced"
    SIGNED_OUT = "signed_out"
    ANOTHER_SIGNED_IN = "another_signed_in"
    NEW_PASSWORD = "new_password"
    PASSKEYS_RESET = "passkeys_reset"
    GONE = "gone"  # its push service no longer knows it


def add(
    user: User, subscription: Subscription, *, actor: Actor, name: str, server_key: str, replacing: str = ""
) -> Device:
    """`replacing` is the digest of the device that this browser was until now, whoever's that was."""
    host = urlsplit(subscription.endpoint).hostname or ""
    if AllowedTargets(settings.HITL_ALLOWED_TARGETS).refuse_without_lookup(host):
        raise Invalid("Its push service is not at a public address, and is not in HITL_ALLOWED_TARGETS.")
    with write_transaction():
        lock_configuration()
        people.require_same_password(user)
        if not (key := push_key.current()) or key.public != server_key:
            raise Conflict("It subscribed with another key than this server's. Try again.")
        same_browser = Device.objects.filter(digest__in=[subscription.digest, replacing])
        remove(same_browser, Removal.REPLACED, actor=actor)
        if Device.objects.filter(user=user).count() >= MOST_PER_PERSON:
            raise Conflict(f"You have {MOST_PER_PERSON} devices, which is the most. Remove one first.")
        record_configuration(
            ConfigEvent.USER_DEVICE_ADDED, actor=actor, name=user.username, after={"device": name}
        )
        return Device.objects.create(
            user=user,
            name=name,
            encrypted_subscription=keyring.encrypt(json.dumps(subscription.given())),
            digest=subscription.digest,
            server_key=server_key,
            created_at=clock.now(),
        )


def remove(devices: QuerySet[Device], why: Removal, *, actor: Actor) -> bool:
    """False if there were none."""
    with write_transaction():
        lock_configuration()
        for device in (found := list(devices.select_related("user"))):
            before = {"device": device.name, "cause": why.value}
            record_configuration(
                ConfigEvent.USER_DEVICE_REMOVED, actor=actor, name=device.user.username, before=before
            )
            device.delete()
    return bool(found)


def subscription_of(device: Device, key: PushKey | None) -> Subscription | None:
    """None if the device has stopped, because the secret key or the push key is no longer the one it had."""
    if key and key.public == device.server_key and (text := keyring.decrypt(device.encrypted_subscription)):
        return Subscription.from_stored(json.loads(text))
    return None


def stopped(user: User) -> list[Device]:
    """Those that must subscribe again."""
    theirs = list(Device.objects.filter(user=user))
    key = push_key.current() if theirs else None
    return [device for device in theirs if not subscription_of(device, key)]
