"""One verdict on several actions: first a page that lists what it covers, then a report on each."""

from dataclasses import dataclass

from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from approvals import access, queries
from approvals.lifecycle import deciding
from approvals.models import Action
from approvals.review import wording
from approvals.review.desk import show, signed_in
from approvals.review.subjects import typed_comment
from approvals.rules import limits
from approvals.rules.actors import Actor
from approvals.rules.errors import Invalid
from approvals.rules.inputs import BulkDecision

_LONGEST_SHOWN = 6000  # characters of an ask


@dataclass(frozen=True)
class Item:
    action: Action
    is_shown: bool
    is_open: bool
    obstacle: str | None


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def bulk(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _decide(request, actor) if request.method == "POST" else _list(request, actor)


def _list(request: HttpRequest, actor: Actor) -> HttpResponse:
    ids = [queries.parse_id(Action, text) for text in request.GET.getlist("id")]
    if len(ids) > limits.BULK_DECISIONS:
        raise Invalid(f"Select {limits.BULK_DECISIONS} actions at most.")
    found = queries.actions(actor).annotate(size=Length("ask__body")).in_bulk(ids)
    items = [
        Item(
            action,
            is_shown=0 < (action.size or 0) <= _LONGEST_SHOWN,
            is_open=action.is_pending and access.is_routed_to(actor, action),
            obstacle=_obstacle(actor, action),
        )
        for action in (found[one] for one in dict.fromkeys(ids) if one in found)
    ]
    queries.load_contents([item.action for item in items if item.is_shown], context=False)
    counts = {
        "approvable": sum(not item.obstacle for item in items),
        "rejectable": sum(item.is_open for item in items),
    }
    return show(request, actor, "review/panes/bulk.html", items=items, **counts)


def _decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    fields = {"verdict": request.POST.get("intent"), "comment": typed_comment(request)}
    decision = BulkDecision.read({**fields, "ids": request.POST.getlist("id")})
    results = deciding.decide_in_bulk(actor=actor, bulk=decision)
    known = queries.actions(actor).in_bulk(
        [queries.parse_id(Action, one.id) for one in results if one.refusal and one.refusal.status != 404]
    )
    by_id = {str(action_id): action for action_id, action in known.items()}
    report = [(one.action or by_id.get(one.id), one.refusal) for one in results]
    succeeded = sum(not one.refusal for one in results)
    return show(
        request,
        actor,
        "review/panes/report.html",
        report=report,
        succeeded=succeeded,
        verdict=decision.verdict,
    )


def _obstacle(actor: Actor, action: Action) -> str | None:
    """Why approving in bulk will leave this one out. Only a forecast: the decision checks for itself."""
    if not action.is_pending:
        return wording.standing(action).sentence
    if not access.is_routed_to(actor, action):
        return f"Only a member of {' or '.join(action.teams)} can decide this."
    if action.is_question:
        return "This is a question, so it needs an answer of its own."
    return "Someone has edited this, so it must be approved from its own page." if action.revision else None
