"""Links that let a person set their password: an admin's invitation, or a reset by mail.

No link is stored. Each is signed with the secret key, the person's password, address and last sign-in, and a
salt, so it ends when any of those changes.
"""

from django.conf import settings
from django.contrib.auth.models import User

from approvals import keyring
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
    signers = map(keyring.password_link_signer, (salts.invitation, salts.reset))
    return user if any(signer.check_token(user, proof) for signer in signers) else None


def salts_of(user: User) -> LinkSalts:
    return LinkSalts.objects.filter(user=user).first() or LinkSalts()


def link(user: User, salt: str) -> str:
    proof = keyring.password_link_signer(salt).make_token(user)
    return f"{settings.HITL_BASE_URL}/{PATH}?token={user.pk}.{proof}"
