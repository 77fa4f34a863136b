"""One verdict on several actions: first a page that lists what it covers, then a report on each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_http_methods, require_POST

from approvals import lifecycle, limits
from approvals.domain.actors import Actor
from approvals.domain.allowances import ReviewReason
from approvals.domain.inputs import BulkDecision
from approvals.domain.states import Verdict
from approvals.errors import Invalid, NotFound
from approvals.lifecycle import bulk_eligibility
from approvals.models import Action, Event
from approvals.reads import queries
from approvals.security import access
from approvals.web.review import lost_replies, wording
from approvals.web.review.desk import show, signed_in
from approvals.web.review.subjects import typed_comment

_Report = list[tuple[Action | None, str | None]]  # each with the reason why it was left out

_WAS_LEFT_OUT = "The list said that this would be left out."


@dataclass(frozen=True)
class BulkItem:
    action: Action
    is_shown: bool
    may_decide: bool
    obstacle: str | None


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def bulk(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        return _decide(request, actor)
    verdict = request.GET.get("report")
    return (
        _rebuild_report(request, actor, Verdict(verdict))
        if verdict in list(Verdict)
        else _list(request, actor)
    )


@require_POST
@signed_in
def recorded(request: HttpRequest, actor: Actor) -> HttpResponse:
    """After a lost reply: whether any of it is on record. It changes nothing."""
    events = Event.objects.filter(
        chain__in=[action.id for action in _visible_actions(actor, request.POST.getlist("id")).values()],
        type__in=lost_replies.VERDICT_EVENTS.get(request.POST.get("intent", ""), []),
        actor_type=actor.type,
        actor_name=actor.name,
        channel="bulk",
    )
    return JsonResponse({"recorded": events.exists()})


def _list(request: HttpRequest, actor: Actor) -> HttpResponse:
    items = [
        BulkItem(
            action,
            is_shown=bulk_eligibility.can_show_ask(action),
            may_decide=access.may_decide(actor, action),
            obstacle=_why_left_out(actor, action),
        )
        for action in _actions_in_query(request, actor)
    ]
    queries.load_contents([item.action for item in items if item.is_shown], context=False)
    counts = {
        "approvable": sum(not item.obstacle for item in items),
        "rejectable": sum(item.may_decide for item in items),
        "spot_checks": sum(
            item.may_decide and item.action.review_reason == ReviewReason.SPOT_CHECK for item in items
        ),
    }
    return show(request, actor, "review/panes/bulk.html", items=items, **counts)


def _decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    fields = {"verdict": request.POST.get("intent"), "comment": typed_comment(request)}
    decision = BulkDecision.read({**fields, "ids": request.POST.getlist("id")})
    actions = _visible_actions(actor, decision.ids)
    # What the list said would be left out gets neither the approval nor its comment, even after a pause.
    listed_as_left_out = dict.fromkeys(request.POST.getlist("left_out"), _WAS_LEFT_OUT)
    left_out = {
        text: obstacle
        for text, action in actions.items()
        if decision.verdict == Verdict.APPROVE
        and action.is_pending
        and (obstacle := _why_left_out(actor, action) or listed_as_left_out.get(text))
    }
    rest = decision.model_copy(update={"ids": [text for text in decision.ids if text not in left_out]})

    report: _Report = [(actions[text], obstacle) for text, obstacle in left_out.items()]
    for outcome in lifecycle.decide_in_bulk(actor=actor, bulk=rest):
        action = outcome.action or actions.get(outcome.id)
        report.append((action, outcome.refusal.message if outcome.refusal else None))
    return _report(request, actor, decision.verdict, report)


def _rebuild_report(request: HttpRequest, actor: Actor, verdict: Verdict) -> HttpResponse:
    """For a reply that was lost: the report, from each action's present state."""
    report: _Report = []
    for action in _actions_in_query(request, actor):
        if any(vote["user"] == actor.user_id and vote["verdict"] == verdict for vote in action.votes):
            report.append((action, None))
        else:
            report.append((action, _why_left_out(actor, action) or "No decision of yours has been recorded."))
    return _report(request, actor, verdict, report)


def _report(request: HttpRequest, actor: Actor, verdict: Verdict, report: _Report) -> HttpResponse:
    succeeded = sum(not reason for _, reason in report)
    context = {"report": report, "succeeded": succeeded, "verdict": verdict}
    return show(request, actor, "review/panes/report.html", **context)


def _actions_in_query(request: HttpRequest, actor: Actor) -> list[Action]:
    return list(dict.fromkeys(_visible_actions(actor, request.GET.getlist("id")).values()))


def _visible_actions(actor: Actor, texts: Sequence[str]) -> dict[str, Action]:
    """Those that exist and that this person may see, in the order given."""
    if len(texts) > limits.BULK_DECISIONS:
        raise Invalid(f"Select {limits.BULK_DECISIONS} actions at most.")
    ids = {}
    for text in texts:
        with suppress(NotFound):
            ids[text] = queries.parse_id(Action, text)
    found = bulk_eligibility.with_ask_size(queries.actions(actor)).in_bulk(ids.values())
    return {text: found[one] for text, one in ids.items() if one in found}


def _why_left_out(actor: Actor, action: Action) -> str | None:
    if not action.is_pending:
        return wording.status_text(action).sentence
    return bulk_eligibility.why_left_out(actor, action)
