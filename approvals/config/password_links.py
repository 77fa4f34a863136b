"""Links that let a person set their password: an admin's invitation, or a reset by mail.

No link is stored. Each is signed with the secret key, the person's password, address and last sign-in, and a
salt, so it ends when any of those changes.
"""

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator

from approvals.models.people import LinkSalts, new_seed

PATH = "password/set/"  # below the base URL; links already sent depend on it


def end_all(user: User) -> None:
    LinkSalts.objects.update_or_create(user=user, defaults={"invitation": new_seed(), "reset": new_seed()})


def holder_of(token: str) -> User | None:
    user_id, _, proof = token.partition(".")
    if not (user_id.isdecimal() and len(user_id) < 19):
        return None
    if not (user := User.objects.filter(pk=int(user_id), is_active=True).first()):
        return None
    salts = salts_of(user)
    is_signed = any(_signer(salt).check_token(user, proof) for salt in (salts.invitation, salts.reset))
    return user if is_signed else None


def salts_of(user: User) -> LinkSalts:
    return LinkSalts.objects.filter(user=user).first() or LinkSalts()


def link(user: User, salt: str) -> str:
    return f"{settings.HITL_BASE_URL}/{PATH}?token={user.pk}.{_signer(salt).make_token(user)}"


def _signer(salt: str) -> PasswordResetTokenGenerator:
    signer = PasswordResetTokenGenerator()
    signer.key_salt += salt
    return signer
