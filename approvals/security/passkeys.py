"""Where passkeys work, and whether one of a person's has just signed a statement.

No challenge is stored. The browser gets a signed ticket with a nonce and an expiry, and the challenge is
derived from those and the statement. So it is derived again from how things stand when the answer comes.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.core.signing import BadSignature
from django.db.models import QuerySet

from approvals import clock, keyring
from approvals.db.transactions import for_update
from approvals.domain.policies import Rule
from approvals.domain.statements import Statement
from approvals.errors import Forbidden
from approvals.formats.exact_json import Json
from approvals.models import Passkey
from approvals.security import ceremonies

PATH = "passkeys/"  # below the base URL; mail already sent links to it
SPENT = "That confirmation has been used already. Try again."


class Proof(NamedTuple):
    """As the browser sent it."""

    ticket: str
    response: str


class Confirmation(NamedTuple):
    passkey: Passkey
    evidence: dict[str, Json]  # with the statement, all that it takes to verify the signature again


class PasskeyRequired(Forbidden):
    code = "passkey_required"


class Unsigned(PasskeyRequired):
    """All that is missing is a signature over `statement`."""

    def __init__(self, statement: Statement) -> None:
        super().__init__("This needs your passkey, and your browser sent none. Is JavaScript turned off?")
        self.statement = statement


def origin() -> str:
    url = urlsplit(settings.HITL_BASE_URL)
    return f"{url.scheme}://{url.netloc}"


def host() -> str:
    return ceremonies.host_of(origin())


def page_url() -> str:
    return f"{settings.HITL_BASE_URL}/{PATH}"


def why_unavailable() -> str | None:
    """Why no browser would offer a passkey at the base URL, and what to do about it."""
    is_local = f".{host()}".endswith(".localhost")
    cause = None if is_local or origin().startswith("https:") else "they need https"
    with suppress(ValueError):
        ip_address(host())
        cause = "they need a host name, not an IP address"
    return cause and (
        f"Passkeys do not work at {origin()}: {cause}. Whoever runs hitl must set HITL_BASE_URL to an "
        "https address with a host name, or to one on localhost."
    )


def why_unable(user_id: int | None) -> str | None:
    has_one = usable().filter(user=user_id or 0).exists()
    return why_unavailable() or (None if has_one else "You have none yet.")


def teams_asked(rules: Iterable[Rule]) -> set[str]:
    """Those whose members could be asked for one."""
    return {team for rule in rules if rule.confirm for team in (*rule.teams, *rule.further_teams)}


def usable() -> QuerySet[Passkey]:
    return Passkey.objects.filter(host=host())


def lock(user_id: int | None) -> list[Passkey]:
    """All of a person's, so that none is used and removed at once. Call it before `lock_configuration`."""
    return list(for_update(Passkey.objects.filter(user=user_id or 0)))


def prompt(statement: Statement) -> dict[str, Json]:
    """What a browser needs to ask for the signature and, when one is being added, for the new passkey."""
    nonce, expires_at = secrets.token_hex(16), int(clock.now().timestamp()) + ceremonies.LIFETIME_S
    ticket = keyring.passkey_ticket_signer().sign_object([nonce, expires_at])
    challenge, person = statement.challenge(nonce, expires_at), statement.person
    own = list(usable().filter(user__username=person).values_list("credential_id", flat=True))
    asked: dict[str, Json] = {"ticket": ticket, "origin": origin()}
    if own or not person:
        asked["get"] = ceremonies.request_options(challenge, origin=origin(), allowed=own)
    if person and statement.purpose == "add":
        asked["create"] = ceremonies.creation_options(challenge, origin=origin(), person=person, existing=own)
    return asked


def claimed(proof: Proof) -> Passkey | None:
    """The passkey that `proof` names. That proves nothing."""
    with suppress(ceremonies.NotVerified):
        credential_id, _ = ceremonies.read_assertion(proof.response)
        return usable().select_related("user").filter(credential_id=credential_id).first()
    return None


def confirm(user_id: int | None, statement: Statement, proof: Proof | None, *, now: datetime) -> Confirmation:
    """Uses the proof up. Call it in the transaction that does what the statement says."""
    if not proof:
        raise Unsigned(statement)
    nonce, expires_at = _read_ticket(proof.ticket, now)
    own = {one.credential_id: one for one in lock(user_id) if one.host == host()}
    with _as_refusal():
        credential_id, assertion = ceremonies.read_assertion(proof.response)
        if not (passkey := own.get(credential_id)):
            raise PasskeyRequired("That passkey is not one of yours, or was removed.")
        if any(nonce in one.spent for one in own.values()):
            raise PasskeyRequired(SPENT)
        passkey.sign_count = ceremonies.verify_assertion(
            assertion,
            statement.challenge(nonce, expires_at),
            origin=origin(),
            public_key=passkey.public_key,
            sign_count=passkey.sign_count,
        )
    forgotten_before = now.timestamp() - ceremonies.LIFETIME_S  # late, in case the clock is set back
    passkey.spent = {one: end for one, end in passkey.spent.items() if end > forgotten_before}
    passkey.spent[nonce], passkey.last_used_at = expires_at, now
    passkey.save(update_fields=["sign_count", "spent", "last_used_at"])
    terms = {"origin": origin(), "public_key": passkey.public_key, "nonce": nonce, "expires_at": expires_at}
    return Confirmation(passkey, terms | asdict(assertion))


def created(statement: Statement, proof: Proof, *, now: datetime) -> ceremonies.NewCredential:
    challenge = statement.challenge(*_read_ticket(proof.ticket, now))
    with _as_refusal():
        return ceremonies.verify_creation(proof.response, challenge, origin=origin())


def _read_ticket(ticket: str, now: datetime) -> tuple[str, int]:
    with suppress(BadSignature, UnicodeEncodeError):
        nonce, expires_at = keyring.passkey_ticket_signer().unsign_object(ticket)
        if now.timestamp() < expires_at:
            return nonce, expires_at
    raise PasskeyRequired("The request for your passkey has expired. Try again.")


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except ceremonies.NotVerified as error:
        raise PasskeyRequired(
            f"Your passkey did not confirm this as it stands. Try again. ({error}.)"
        ) from None
