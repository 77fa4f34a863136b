"""The sign-in link of `hitl demo`. On any other server it answers 404."""

from django.conf import settings
from django.contrib.auth.models import User
from django.core.signing import BadSignature
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from approvals import keyring
from approvals.web.accounts import links, sign_ins


def link_for(user: User) -> str:
    return links.address_of("demo_sign_in", token=keyring.demo_link_signer().sign(str(user.pk)))


@never_cache
@require_GET
def follow(request: HttpRequest) -> HttpResponse:
    if not settings.HITL_DEMO:
        raise Http404
    try:
        user_id = keyring.demo_link_signer().unsign(request.GET.get("token", ""))
    except BadSignature:
        return links.dead_link(request, "Use the link that this run of the demo printed.")
    sign_ins.sign_in(request, get_object_or_404(User, pk=user_id, is_active=True))
    return redirect("queue")
