"""Whether Slack is connected, each team's conversation, and who has linked their Slack user."""

from collections.abc import Iterator
from typing import NamedTuple

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import Group, User
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from approvals.config import slack
from approvals.delivery import outbox
from approvals.delivery.transports.slack import schedule, status, transport
from approvals.delivery.transports.slack.api import SlackError
from approvals.domain.policies import AUDITORS
from approvals.errors import Invalid
from approvals.formats.text import counted
from approvals.models import SlackConversation, SlackLink, SlackMessage
from approvals.web.admin.base import AdminLink, badge
from approvals.web.admin.fields import as_sentence
from approvals.web.admin.site import actor_of, site

_UNSENT = [SlackMessage.State.WAITING, SlackMessage.State.STALE]


class _Row(NamedTuple):
    team: Group
    typed: str
    health: str = ""
    error: str = ""


def _warnings() -> Iterator[AdminLink]:
    if not settings.HITL_SLACK_ENABLED:
        return
    page = reverse("admin:slack")
    if not (now := status.read()).connected:
        yield AdminLink(f"Slack is not connected. {'. '.join(now.errors)}.", page)
    for one in SlackConversation.objects.filter(teams__isnull=False).distinct():
        if one.last_error:
            yield AdminLink(f"The Slack conversation {one} is failing. {one.last_error}.", page)
        elif (unsent := _unsent(one)) >= schedule.MOST_WAITING:
            yield AdminLink(f"The Slack conversation {one} is {counted(unsent, 'message')} behind.", page)


@site.page(
    "slack",
    "Slack",
    section="Delivery",
    summary="Deciding in Slack: the connection, each team's conversation, and who is linked.",
    warnings=_warnings,
)
def slack_page(request: HttpRequest) -> HttpResponse:
    teams = Group.objects.exclude(name=AUDITORS).select_related("slack__conversation").order_by("name")
    refused = None
    if "unlink" in request.POST:
        user = get_object_or_404(User, pk=_id(request, "unlink"))
        if slack.unlink(user, actor=actor_of(request)):
            messages.success(request, f"The Slack link of {user} was removed.")
        return redirect("admin:slack")
    if "team" in request.POST and not (
        refused := _save(request, get_object_or_404(teams, pk=_id(request, "team")))
    ):
        return redirect("admin:slack")
    return site.render(
        request,
        "admin/slack.html",
        title="Slack",
        status=status.read(),
        rows=[refused if refused and refused.team == team else _row(team) for team in teams],
        links=SlackLink.objects.select_related("user").order_by("user__username"),
    )


def _save(request: HttpRequest, team: Group) -> _Row | None:
    """The row to show again, unless a test was posted there and the conversation saved."""
    typed = request.POST.get("conversation", "")
    if not typed.strip():
        slack.set_conversation(team, "", actor=actor_of(request))
        messages.success(request, f"{team} has no Slack conversation.")
        return None
    try:
        conversation = slack.conversation_id(typed)
        if not settings.HITL_SLACK_ENABLED:
            raise SlackError("Slack's tokens are not set")
        transport.send_test(conversation)
    except Invalid as refusal:
        return _Row(team, typed, error=as_sentence(refusal.issues[0].message))
    except SlackError as error:
        advice = " In that conversation, send /invite @hitl." * (error.code in transport.NOT_INVITED)
        return _Row(team, typed, error=f"The test failed, so nothing was changed. {error}.{advice}")
    slack.set_conversation(team, conversation, actor=actor_of(request))
    outbox.send_again(schedule.backed_off(conversation))
    messages.success(request, f"Slack accepted the test, and the actions of {team} go to {conversation}.")
    return None


def _row(team: Group) -> _Row:
    if not hasattr(team, "slack"):
        return _Row(team, "")
    one = team.slack.conversation
    behind = f"; {counted(unsent, 'message')} to send" if (unsent := _unsent(one)) else ""
    if one.last_error:
        return _Row(team, one.id, badge("Failing", "bad", one.last_error + behind))
    if one.last_sent_at:
        return _Row(
            team, one.id, badge("Working", "good", f"last sent {naturaltime(one.last_sent_at)}{behind}")
        )
    return _Row(team, one.id, badge("Not tried yet", "waiting"))


def _unsent(conversation: SlackConversation) -> int:
    return conversation.messages.filter(state__in=_UNSENT).count()


def _id(request: HttpRequest, name: str) -> int:
    if not ((sent := request.POST.get(name, "")).isdecimal() and len(sent) < 10):
        raise Http404
    return int(sent)
