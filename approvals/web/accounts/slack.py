"""The page where people link their Slack user, see that link, and remove it."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from approvals.config import slack
from approvals.models import SlackLink
from approvals.security import access


@never_cache
@login_required
def link(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    intent = request.POST.get("intent")
    if intent == "remove":
        if slack.unlink(user, actor=access.person(user)):
            messages.success(request, "The link was removed.")
        return redirect("slack_link")
    linked = SlackLink.objects.filter(user=user).first()
    # A code is shown in this response alone: a redirect would have to keep it somewhere.
    code = slack.new_code(user) if intent == "code" and settings.HITL_SLACK_ENABLED and not linked else None
    return render(
        request, "accounts/slack.html", {"link": linked, "code": code, "minutes": slack.CODE_MINUTES}
    )
