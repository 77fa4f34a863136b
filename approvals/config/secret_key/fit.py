"""Whether a process has its database's secret key, and what to tell it if not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session

from approvals import keyring
from approvals.audit import key_changes, seals
from approvals.db.transactions import background_pass
from approvals.errors import WrongKey
from approvals.models import Channel, DatabaseKey, Event, Key, Seal

_IF_LOST = "If it is lost, `hitl secret reset` lists what going on without it costs."


@dataclass(frozen=True)
class OtherKey:
    secret: str = field(repr=False)
    place: str


@dataclass(frozen=True)
class Keys:
    """What a process was given. Its own key is the one that `keyring` uses."""

    place: str  # where its own key is, or was looked for
    others: tuple[OtherKey, ...] = ()
    store: Callable[[], None] | None = None  # if there was none, and its own is a new one, not yet stored
    is_also_fallback: bool = False  # which is how an operator says that the database has had it all along

    def other(self, key_id: object) -> OtherKey | None:
        return next((one for one in self.others if keyring.id_of(one.secret) == key_id), None)


class Unclear(Enum):
    """Why a database from before `DatabaseKey` cannot name its key."""

    UNUSED = auto()
    NO_TRACE = auto()  # it has data, but nothing that was made with a key
    NONE_GIVEN = auto()  # it has something made with a key, but not with one of those given
    SEVERAL = auto()  # its first and latest seals have different keys


def is_known_to_fit() -> bool:
    return DatabaseKey.current() == keyring.key_id()


def require(keys: Keys) -> None:
    """Raises `WrongKey`, or has the database learn its key. The caller lets in one process at a time."""
    found = database_key(keys)
    if not fits(keys, found):
        raise _refusal(keys, found)
    if keys.store:
        keys.store()
    if found is not Unclear.NO_TRACE or keys.is_also_fallback:  # else a guess, until it has made something
        learn()


def fits(keys: Keys, found: str | Unclear) -> bool:
    if found is Unclear.NO_TRACE:  # it had a key, so a new one is wrong, and of two either may be
        return keys.is_also_fallback or not (keys.store or keys.others or _has_served())
    return found in {Unclear.UNUSED, keyring.key_id()}


def learn() -> None:
    DatabaseKey.objects.get_or_create(defaults={"key_id": keyring.key_id()})


def database_key(keys: Keys) -> str | Unclear:
    """The id of the database's key, by the best evidence that it holds."""
    if known := DatabaseKey.current():
        return known
    if signers := outer_signers():
        return signers[0] if len(signers) == 1 else Unclear.SEVERAL
    if not (was_made_with := _oldest_trace()):
        return Unclear.NO_TRACE if Event.objects.exists() else Unclear.UNUSED
    for secret in (None, *(one.secret for one in keys.others)):
        with keyring.using(secret):
            if was_made_with():
                return keyring.key_id()
    return Unclear.NONE_GIVEN


def outer_signers() -> list[str]:
    """The ids of the keys of the latest seal and the first."""
    key_ids = Seal.objects.order_by("number").values_list("key_id", flat=True)
    return list(dict.fromkeys(filter(None, [key_ids.last(), key_ids.first()])))


def refusal_while_running() -> WrongKey | None:
    """None also while the database is out of reach."""
    with background_pass("key"):
        if seals.record_key_id() != keyring.key_id():
            return WrongKey(
                "The database has another secret key now. Start this process again with that key."
            )
    return None


def require_not_replaced(keys: Keys) -> None:
    """A key may have been replaced because it leaked, so it never comes back."""
    if at := key_changes.replaced_at(keyring.key_id()):
        raise WrongKey(
            f"The secret key in {keys.place} was replaced on {at:%Y-%m-%d}, and cannot be used again. "
            "Set HITL_SECRET_KEY to the key that this database has now."
        )


def _refusal(keys: Keys, found: str | Unclear) -> WrongKey:
    require_not_replaced(keys)
    if found is Unclear.SEVERAL:
        return WrongKey(
            "This database's first and latest seals were signed with different secret keys. Unless it has "
            "just come from 0.1.0, it was tampered with. If it has, put the key to keep in HITL_SECRET_KEY "
            "and the other in HITL_SECRET_KEY_FALLBACKS, and run "
            f"`hitl secret rotate`. {_IF_LOST}"
        )
    if found is Unclear.NO_TRACE and keys.others:
        return WrongKey(
            f"Nothing in this database shows whether its secret key is the one in {keys.others[0].place}. "
            "If it is, run `hitl secret rotate` to change it. If not, remove that one."
        )
    if found is Unclear.NO_TRACE and not keys.store:
        return WrongKey(
            f"Nothing in this database shows whether its secret key is the one in {keys.place}, and agents "
            "may hold webhook secrets that depend on it. If it is the key that its server had, run `hitl "
            f"audit seal` once with the same key also in HITL_SECRET_KEY_FALLBACKS. {_IF_LOST}"
        )
    wrong = (
        f"This database has a secret key, but HITL_SECRET_KEY is not set and there is no file {keys.place}."
        if keys.store
        else f"The secret key in {keys.place} is not this database's."
    )
    if other := keys.other(found):
        return WrongKey(
            f"{wrong} Its key is still the one in {other.place}: use that, or run `hitl secret rotate`."
        )
    changes = key_changes.recorded()
    history = f" The key was last changed at {changes[-1].at:%Y-%m-%d %H:%M} UTC." if changes else ""
    return WrongKey(
        f"{wrong}{history} Set HITL_SECRET_KEY to the right key. If it was never set there, the key is in "
        f"the file secret_key in the data folder that the server had. {_IF_LOST}"
    )


def _oldest_trace() -> Callable[[], bool] | None:
    """Tests the key in use. The oldest counts, since 0.1.0 would serve with a stray key later on."""
    if channel := Channel.objects.order_by("id").first():
        return lambda: channel.url is not None
    if session := Session.objects.order_by("expire_date").first():
        return partial(keyring.has_signed_session, session.session_data)
    return None


def _has_served() -> bool:
    """Until then, nobody was given anything that depends on the key."""
    return Key.objects.exclude(last_used_at=None).exists() or User.objects.exclude(last_login=None).exists()
