"""One verdict on several actions: first a page that lists what it covers, then a report on each."""

from collections.abc import Iterable
from contextlib import suppress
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
from approvals.rules.errors import Invalid, NotFound, Refusal
from approvals.rules.inputs import BulkDecision
from approvals.rules.states import Verdict

_LONGEST_SHOWN = 6000  # characters of an ask
_TOO_LONG = "This is too long to show here, so it must be approved from its own page."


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
    texts = request.GET.getlist("id")
    if len(texts) > limits.BULK_DECISIONS:
        raise Invalid(f"Select {limits.BULK_DECISIONS} actions at most.")
    items = [
        Item(
            action,
            # After an edit, the ask is no longer what would run.
            is_shown=not (_is_long(action) or action.revision or action.erased_at),
            is_open=action.is_pending and access.is_routed_to(actor, action),
            obstacle=_obstacle(actor, action),
        )
        for action in dict.fromkeys(_named(actor, texts).values())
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
    named = _named(actor, decision.ids)
    unread = [
        text for text, action in named.items() if decision.verdict == Verdict.APPROVE and _is_long(action)
    ]
    rest = decision.model_copy(update={"ids": [text for text in decision.ids if text not in unread]})

    report: list[tuple[Action | None, str | None]] = [(named[text], _TOO_LONG) for text in unread]
    for outcome in deciding.decide_in_bulk(actor=actor, bulk=rest):
        action = outcome.action or named.get(outcome.id)
        report.append((action, _reason(actor, action, outcome.refusal) if outcome.refusal else None))
    succeeded = sum(not reason for _, reason in report)
    context = {"report": report, "succeeded": succeeded, "verdict": decision.verdict}
    return show(request, actor, "review/panes/report.html", **context)


def _named(actor: Actor, texts: Iterable[str]) -> dict[str, Action]:
    """Those that exist and that this person may see, in the order given, each with its `size`."""
    ids = {}
    for text in texts:
        with suppress(NotFound):
            ids[text] = queries.parse_id(Action, text)
    found = queries.actions(actor).annotate(size=Length("ask__body")).in_bulk(ids.values())
    return {text: found[one] for text, one in ids.items() if one in found}


def _is_long(action: Action) -> bool:
    return (vars(action)["size"] or 0) > _LONGEST_SHOWN


def _reason(actor: Actor, action: Action | None, refusal: Refusal) -> str:
    """In the words of the forecast, if that is what came true."""
    forecast = _obstacle(actor, action) if action and action.is_pending else None
    return forecast or refusal.message


def _obstacle(actor: Actor, action: Action) -> str | None:
    """Why approving in bulk will leave this one out. Only a forecast: the decision checks for itself."""
    if not action.is_pending:
        return wording.standing(action).sentence
    if not access.is_routed_to(actor, action):
        return f"Only a member of {' or '.join(action.teams)} can decide this."
    if action.is_question:
        return "This is a question, so it needs an answer of its own."
    if action.revision:
        return "Someone has edited this, so it must be approved from its own page."
    return _TOO_LONG if _is_long(action) else None
