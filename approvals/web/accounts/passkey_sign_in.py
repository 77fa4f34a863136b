"""Signing in with a passkey. It goes through `authenticate`, which throttles and records failures."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth import authenticate
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from approvals import clock
from approvals.db.transactions import write_transaction
from approvals.domain.statements import Statement
from approvals.security import passkeys
from approvals.security.passkeys import PasskeyRequired, Proof
from approvals.web.accounts import identities, links, sign_ins
from approvals.web.accounts.proofs import proof_in, wants_prompt

_STATEMENT = Statement("sign_in")
_REFUSED = (
    "That passkey did not sign you in. It may have been removed. "
    "If you use single sign-on, continue with that: your passkey is only for approving."
)


class Backend(BaseBackend):
    def authenticate(
        self, request: HttpRequest | None, proof: Proof | None = None, **others: Any
    ) -> User | None:
        if not (proof and (user := User.objects.filter(username=others["username"], is_active=True).first())):
            return None
        # Only their provider knows whether they still work here, and in which groups.
        if identities.signs_on(user) or not user.has_usable_password():
            return None
        with suppress(PasskeyRequired), write_transaction():
            passkeys.confirm(user.pk, _STATEMENT, proof, now=clock.now())
            return user
        return None


@require_POST
def sign_in(request: HttpRequest) -> HttpResponse:
    if wants_prompt(request):
        return JsonResponse(passkeys.prompt(_STATEMENT))
    onward, proof = links.next_page(request), proof_in(request)
    claimed = passkeys.claimed(proof) if proof else None
    sign_ins.use_channel(request, "passkey")
    user = authenticate(request, username=claimed.user.username if claimed else "", proof=proof)
    if not user:
        messages.error(request, _REFUSED)
        return redirect(reverse("login", query={"next": onward} if onward else None))
    sign_ins.sign_in(request, user, channel="passkey")
    sign_ins.date_from(request, 0)  # or a passkey alone would be enough to add another
    return redirect(onward or "queue")
