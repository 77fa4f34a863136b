"""The secret keys that the environment and the data folder give this process."""

import secrets
from contextlib import suppress
from functools import partial

from django.conf import settings

from approvals.config.secret_key.fit import Keys, OtherKey
from hitl.settings import environment

_FALLBACKS = "HITL_SECRET_KEY_FALLBACKS"


def read() -> Keys:
    """Call under `migration_lock`, so that processes starting together agree on one new key."""
    own = environment.secret_key()
    settings.SECRET_KEY = key = own or secrets.token_urlsafe(48)
    # Django's SECRET_KEY_FALLBACKS stays empty, or a replaced key could still sign sessions and links.
    # The whole value counts too, since one key may hold a comma.
    places = dict.fromkeys([*environment.listed(_FALLBACKS), environment.text(_FALLBACKS)], _FALLBACKS)
    with suppress(PermissionError):  # with HITL_SECRET_KEY and PostgreSQL, the data folder is not needed
        places.setdefault(environment.stored_secret_key(), str(environment.secret_key_file()))
    return Keys(
        place=place(),
        others=tuple(OtherKey(secret, where) for secret, where in places.items() if secret not in {"", key}),
        store=None if own else partial(environment.store_secret_key, key),
        is_also_fallback=key == environment.text(_FALLBACKS),
    )


def place() -> str:
    return "HITL_SECRET_KEY" if environment.text("HITL_SECRET_KEY") else str(environment.secret_key_file())
