"""Adding and removing a person's passkeys. Each change is recorded, and mailed to them."""

from collections.abc import Sequence

from django.contrib.auth.models import User

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import devices
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.statements import Statement
from approvals.errors import Conflict, Forbidden
from approvals.formats.exact_json import Json
from approvals.models import Delivery, Device, Event, Passkey
from approvals.realtime import wakeups
from approvals.realtime.revocations import user_topic
from approvals.security import access, passkeys, sessions
from approvals.security.passkeys import Proof

_MOST = 20  # for one person


def adding(user: User) -> Statement:
    return Statement("add", user.username)


def removing(passkey: Passkey) -> Statement:
    return Statement("remove", passkey.user.username, (str(passkey.id),))


def why_not_addable(user: User) -> str | None:
    if Passkey.objects.filter(user=user).count() >= _MOST:
        return f"You have {_MOST} passkeys, which is the most. Remove one to add another."
    return passkeys.why_unavailable()


def add(
    user: User, *, name: str, new: Proof, existing: Proof | None, session_key: str | None = None
) -> Passkey:
    """The caller has seen to it that they signed in a moment ago, as for `remove`."""
    made = passkeys.created(adding(user), new, now=clock.now())
    with write_transaction():
        _require_existing(user, adding(user), existing)
        if session_key and not sessions.signed_in(session_key):  # by a reset that this request waited for
            raise Forbidden("Nothing was changed, since you were signed out.")
        if why_not := why_not_addable(user):
            raise Conflict(why_not)
        if Passkey.objects.filter(credential_id=made.id).exists():
            raise Conflict("That passkey has been added already.")
        passkey = Passkey.objects.create(
            user=user,
            name=name,
            host=passkeys.host(),
            credential_id=made.id,
            public_key=made.public_key,
            sign_count=made.sign_count,
        )
        what, actor = ConfigEvent.USER_PASSKEY_ADDED, access.person(user)
        _mail(user, [record_configuration(what, actor=actor, name=user.username, after=_describe(passkey))])
    return passkey


def remove(passkey: Passkey, *, existing: Proof | None) -> None:
    """Any of their passkeys can confirm it, so a lost one is removed with another."""
    user = passkey.user
    with write_transaction():
        _require_existing(user, removing(passkey), existing)
        _delete(user, list(Passkey.objects.filter(id=passkey.id)), access.person(user))


def why_not_resettable(user: User, actor: Actor) -> str | None:
    if actor.user_id == user.pk:  # or whoever stole an admin's session could swap their passkey for another
        return (
            "You cannot reset your own passkeys. Ask another admin, "
            f"or run `hitl user reset-passkeys {user.username}` on the server."
        )
    return None


def reset(user: User, *, actor: Actor) -> int:
    """For someone who has lost theirs, perhaps with a device that is signed in. Returns how many went."""
    access.require_admin(actor, "reset passkeys")
    if why_not := why_not_resettable(user, actor):
        raise Forbidden(why_not)
    with write_transaction():
        passkeys.lock(user.pk)
        lock_configuration()
        _delete(user, theirs := list(Passkey.objects.filter(user=user)), actor)
        devices.remove(Device.objects.filter(user=user), devices.Removal.PASSKEYS_RESET, actor=actor)
        if sessions.end_all(user):
            record_configuration(ConfigEvent.USER_SIGNED_OUT, actor=actor, name=user.username)
            wakeups.publish([wakeups.Hint(user_topic(user.pk))])
    return len(theirs)


def _require_existing(user: User, statement: Statement, proof: Proof | None) -> None:
    passkeys.lock(user.pk)
    lock_configuration()  # so that two passkeys cannot both be the first
    if passkeys.usable().filter(user=user).exists():
        passkeys.confirm(user.pk, statement, proof, now=clock.now())


def _delete(user: User, unwanted: Sequence[Passkey], actor: Actor) -> None:
    what, recorded = ConfigEvent.USER_PASSKEY_REMOVED, []
    for passkey in unwanted:
        recorded.append(
            record_configuration(what, actor=actor, name=user.username, before=_describe(passkey))
        )
        passkey.delete()
    _mail(user, recorded)


def _describe(passkey: Passkey) -> dict[str, Json]:
    return {"name": passkey.name, "host": passkey.host, "public_key": passkey.public_key}


def _mail(user: User, recorded: Sequence[Event]) -> None:
    """Queued even if this process has no mail server, since a command may lack the worker's settings."""
    if not (user.email and recorded):
        return
    Delivery.objects.create(
        medium=Delivery.Medium.EMAIL,
        event_type=Delivery.PASSKEYS_CHANGED,
        user=user,
        mentions=[[event.pk, event.type] for event in recorded],
        created_at=recorded[-1].at,
        due_at=recorded[-1].at,
    )
    wakeups.publish([wakeups.Hint("deliveries")])
