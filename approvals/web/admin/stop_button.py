"""Pausing and resuming agents, and withdrawing an agent's work."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals import clock
from approvals.config import pauses
from approvals.db.held_locks import each_when_free
from approvals.domain.states import RunStatus
from approvals.lifecycle import withdraw
from approvals.models import Agent
from approvals.web.admin import wording
from approvals.web.admin.base import list_url, url_of
from approvals.web.admin.site import actor_of, require_admin, site

_NAMED = 10
_WITHDRAWING_S = 2  # for one request, so that it holds no thread for long and the page can show progress


class Switch(NamedTuple):
    verb: str
    change: Callable[..., bool]
    explanation: str
    needless: str


PAUSE = Switch(
    "Pause",
    pauses.pause,
    "While an agent is paused, its new work and its claims are refused, and nothing of its is approved. "
    "What is executing or running goes on. Its standing approvals end.",
    "paused already",
)
RESUME = Switch(
    "Resume",
    pauses.resume,
    "An agent that is resumed can at once carry out whatever was approved before its pause. "
    "To prevent that, withdraw its work first.",
    "not paused",
)


class _WithdrawalSoFar(forms.Form):
    """What one request of a withdrawal hands on to the next."""

    asked_by = forms.DateTimeField(required=False, widget=forms.HiddenInput)
    runs = forms.IntegerField(required=False, min_value=0, widget=forms.HiddenInput)
    actions = forms.IntegerField(required=False, min_value=0, widget=forms.HiddenInput)


def named(names: Sequence[str]) -> str:
    more = [f"{len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
    return wording.listed([*names[:_NAMED], *more])


def switch_one(request: HttpRequest, agent: Agent, switch: Switch) -> HttpResponse:
    back = list_url(Agent) if "from_list" in request.POST else url_of(agent)
    return _switch(request, [agent.name], switch, title=f"{switch.verb} an agent", back=back)


def switch_all(request: HttpRequest, switch: Switch) -> HttpResponse:
    require_admin(request)
    agents = Agent.objects.exclude(paused_at=None) if switch is RESUME else Agent.objects.all()
    names = list(agents.values_list("name", flat=True))
    return _switch(request, names, switch, title=f"{switch.verb} all agents", back=list_url(Agent))


def _switch(request: HttpRequest, names: list[str], switch: Switch, *, title: str, back: str) -> HttpResponse:
    if not names:
        messages.warning(request, f"Nothing was changed: there is no agent to {switch.verb.lower()}.")
        return redirect(back)
    if request.method != "POST":
        page = {"row": named(names), "explanation": switch.explanation, "button": switch.verb, "back": back}
        return site.render(request, "admin/confirm.html", opts=Agent._meta, title=title, **page)
    results = dict(each_when_free(names, partial(switch.change, actor=actor_of(request))))
    changed, needless, held = ([one for one in names if results.get(one) is it] for it in (True, False, None))
    if changed:
        messages.success(request, f"{switch.verb}d {named(changed)}.")
    if held:
        messages.error(request, f"Not changed, since another process held on too long: {named(held)}.")
    if not (changed or held):
        were = "was" if len(needless) == 1 else "were"
        messages.warning(request, f"Nothing was changed: {named(needless)} {were} {switch.needless}.")
    return redirect(back)


def withdraw_work(request: HttpRequest, agent: Agent) -> HttpResponse:
    """Asks first. Then each request cancels for a while, and its page sends the next."""
    page = partial(
        site.render,
        request,
        "admin/approvals/agent/withdraw.html",
        opts=Agent._meta,
        title="Withdraw an agent's work",
        agent=agent,
        back=url_of(agent),
    )
    if request.method != "POST":
        runs, actions = withdraw.withdrawable(agent.name)
        return page(runs=runs.exclude(status=RunStatus.RUNNING).count(), actions=actions.count())
    if not (so_far := _WithdrawalSoFar(request.POST)).is_valid():
        raise BadRequest("This is not the form of a withdrawal.")
    asked_by = so_far.cleaned_data["asked_by"] or clock.read()
    withdrawal = withdraw.Withdrawal(agent.name, actor=actor_of(request), asked_by=asked_by)
    withdrawal.cancelled.update({name: so_far.cleaned_data[name] or 0 for name in ("runs", "actions")})

    stop_at = time.monotonic() + _WITHDRAWING_S
    for count in withdrawal.steps():
        if count and withdrawal.remaining and time.monotonic() > stop_at:
            return page(
                form=_WithdrawalSoFar(initial={"asked_by": asked_by.isoformat(), **withdrawal.cancelled}),
                so_far=withdraw.in_words(withdrawal.cancelled),
                remaining=withdrawal.remaining,
            )
    level = messages.ERROR if withdrawal.remaining else messages.SUCCESS
    messages.add_message(request, level, withdraw.in_words(withdrawal.cancelled))
    for sentence in withdraw.what_is_left(agent.name):
        messages.warning(request, sentence)
    return redirect(url_of(agent))
