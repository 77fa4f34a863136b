"""Tells a page whose reply was lost whether what it sent is on record. It changes nothing."""

from copy import copy
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST

from approvals.domain import edits, events
from approvals.domain.actors import Actor
from approvals.domain.edits import Proposal
from approvals.errors import Refusal
from approvals.models import Action, Event, Subject
from approvals.reads import queries
from approvals.web.review.desk import signed_in
from approvals.web.review.editing import Editor
from approvals.web.review.standing.sentences import Coverage
from approvals.web.review.subjects import typed_comment

VERDICT_EVENTS = {
    "approve": events.names(events.APPROVED, events.APPROVAL_GIVEN, events.EDITED),
    "grant": events.APPROVED.names,
    "reject": events.REJECTED.names,
    "changes": events.REJECTED.names,
}


@require_POST
@signed_in
def recorded(request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID) -> HttpResponse:
    """Takes the form as it was sent, and `position`: how many events the page had seen by then."""
    subject = queries.get(model, actor, subject_id)
    position = request.POST.get("position", "")
    sent_since = Event.objects.filter(
        chain=subject.id,
        position__gt=int(position) if position.isdecimal() and len(position) < 10 else 0,
        actor_type=actor.type,
        actor_name=actor.name,
        channel=actor.channel,
    )
    found = any(_matches_form(request, subject, event) for event in sent_since.select_related("content"))
    return JsonResponse({"recorded": found})


def _matches_form(request: HttpRequest, subject: Subject, event: Event) -> bool:
    """The same person may have sent something else meanwhile, from another tab or device."""
    intent, comment = request.POST.get("intent", ""), typed_comment(request) or ""
    written = event.content.fields if event.content else {}
    if intent == "comment":
        return event.declaration is events.COMMENTED and written.get("body") == comment
    if intent == "acknowledge":
        return event.declaration is events.ACKNOWLEDGED
    stored_comment = written.get("comment") or ""
    # A request for changes passes the edits on, below its comment.
    if stored_comment != comment and not (
        intent == "changes" and stored_comment.startswith(f"{comment.rstrip()}\n\n")
    ):
        return False
    if not (isinstance(subject, Action) and event.type in VERDICT_EVENTS.get(intent, [])):
        return event.facts.get("resolved") == intent
    if intent in ("approve", "grant"):
        return _approves_the_same(request, subject, event) and _grants_the_same(request, subject)
    return bool(event.facts.get("changes_requested")) == (intent == "changes")


def _grants_the_same(request: HttpRequest, action: Action) -> bool:
    if request.POST.get("intent") != "grant":
        return not action.standing_id
    return action.standing is not None and Coverage.of(action.standing).digest == request.POST.get("digest")


def _approves_the_same(request: HttpRequest, action: Action, approval: Event) -> bool:
    earlier = Event.objects.filter(
        chain=action.id, type__in=events.EDITED.names, position__lt=approval.position
    )
    revisions = list(earlier.order_by("position"))
    if action.erased_at or request.POST.get("revision") != str(len(revisions)):
        return False
    shown = copy(action)
    shown.decision, shown.proposal = None, revisions[-1].content if revisions else None
    draft = Editor(shown).read(request.POST)
    try:
        sent = edits.revise(
            action.asked, shown.current, edited=draft.edited, answer=draft.answer, choice=draft.choice
        )
    except Refusal:
        return False
    if approval.content and approval.declaration is not events.APPROVAL_GIVEN:
        return not draft.errors and sent.same_as(Proposal.of(action.asked, approval.content.fields))
    return not draft.errors and sent.same_as(shown.current)
