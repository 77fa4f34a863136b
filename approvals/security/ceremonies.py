"""WebAuthn's messages, through the `webauthn` package. It is slow to import, so each function does that.

Every ceremony demands user verification. Bytes are in base64url.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from approvals.formats.exact_json import Json

if TYPE_CHECKING:
    from webauthn.helpers.structs import PublicKeyCredentialDescriptor

LIFETIME_S = 300  # of a challenge, and so of the browser's prompt
_LONGEST_RESPONSE = 16_000  # an approval's stays in the record for ever
_LONGEST_ID = 1023  # bytes, as the standard has it


class NotVerified(Exception):
    """The message is the cause. It may quote what the browser sent."""


@dataclass(frozen=True)
class Assertion:
    authenticator_data: str
    client_data: str
    signature: str


class NewCredential(NamedTuple):
    id: str
    public_key: str
    sign_count: int


def host_of(origin: str) -> str:
    return urlsplit(origin).hostname or ""


def creation_options(challenge: bytes, *, origin: str, person: str, existing: Iterable[str]) -> Json:
    from webauthn import generate_registration_options
    from webauthn.helpers import options_to_json_dict, structs

    options = generate_registration_options(
        rp_id=host_of(origin),
        rp_name="hitl",
        user_name=person,
        challenge=challenge,
        timeout=LIFETIME_S * 1000,
        exclude_credentials=_descriptors(existing),
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.REQUIRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
    )
    return options_to_json_dict(options)


def request_options(challenge: bytes, *, origin: str, allowed: Iterable[str]) -> Json:
    """If none is named as `allowed`, the browser offers whichever it has for the host."""
    from webauthn import generate_authentication_options
    from webauthn.helpers import options_to_json_dict, structs

    options = generate_authentication_options(
        rp_id=host_of(origin),
        challenge=challenge,
        timeout=LIFETIME_S * 1000,
        allow_credentials=_descriptors(allowed),
        user_verification=structs.UserVerificationRequirement.REQUIRED,
    )
    return options_to_json_dict(options)


def verify_creation(response: str, challenge: bytes, *, origin: str) -> NewCredential:
    from webauthn import verify_registration_response
    from webauthn.helpers import bytes_to_base64url

    with _as_not_verified():
        made = verify_registration_response(
            credential=_bounded(response),
            expected_challenge=challenge,
            expected_rp_id=host_of(origin),
            expected_origin=origin,
            require_user_verification=True,
        )
    if len(made.credential_id) > _LONGEST_ID:
        raise NotVerified("Its id is too long")
    credential_id, public_key = map(bytes_to_base64url, (made.credential_id, made.credential_public_key))
    return NewCredential(credential_id, public_key, made.sign_count)


def read_assertion(response: str) -> tuple[str, Assertion]:
    """The id of the credential that is said to have signed, and what it signed. Neither is verified yet."""
    from webauthn.helpers import bytes_to_base64url, parse_authentication_credential_json

    with _as_not_verified():
        credential = parse_authentication_credential_json(_bounded(response))
    signed = credential.response
    parts = (signed.authenticator_data, signed.client_data_json, signed.signature)
    return bytes_to_base64url(credential.raw_id), Assertion(*map(bytes_to_base64url, parts))


def verify_assertion(
    assertion: Assertion, challenge: bytes, *, origin: str, public_key: str, sign_count: int = 0
) -> int:
    """Returns the authenticator's new count of signatures."""
    from webauthn import base64url_to_bytes, verify_authentication_response

    signed = {
        "authenticatorData": assertion.authenticator_data,
        "clientDataJSON": assertion.client_data,
        "signature": assertion.signature,
    }
    with _as_not_verified():
        return verify_authentication_response(
            credential={"id": "", "rawId": "", "type": "public-key", "response": signed},  # no id is signed
            expected_challenge=challenge,
            expected_rp_id=host_of(origin),
            expected_origin=origin,
            credential_public_key=base64url_to_bytes(public_key),
            credential_current_sign_count=sign_count,
            require_user_verification=True,
        ).new_sign_count


def _descriptors(ids: Iterable[str]) -> list["PublicKeyCredentialDescriptor"]:
    from webauthn.helpers import base64url_to_bytes, structs

    return [structs.PublicKeyCredentialDescriptor(id=base64url_to_bytes(one)) for one in ids]


def _bounded(response: str) -> str:
    if len(response) > _LONGEST_RESPONSE:
        raise NotVerified("The response is too long")
    return response


@contextmanager
def _as_not_verified() -> Iterator[None]:
    from webauthn.helpers.exceptions import WebAuthnException

    try:
        yield
    except WebAuthnException as error:
        raise NotVerified(str(error).partition(". See ")[0][:200]) from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:  # from its parsers
        raise NotVerified("The response cannot be read") from error
