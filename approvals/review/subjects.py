"""The page of an action or a run, and all that can be done from it."""

from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import Truncator
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from approvals import queries, rendering
from approvals.lifecycle import deciding, outcomes, steering
from approvals.models import Action, Run, Subject
from approvals.review import wording
from approvals.review.desk import is_htmx, show, signed_in
from approvals.review.details import ActionDetails, RunDetails
from approvals.review.editing import Draft, Editor, mismatch
from approvals.rules import edits
from approvals.rules.actors import Actor
from approvals.rules.edits import Proposal
from approvals.rules.errors import Conflict, Invalid, Refusal, TooLarge, Unacceptable
from approvals.rules.inputs import ActionResolution, Decision, NewComment, RunResolution

_CORRECTABLE = (Invalid, Unacceptable, TooLarge, Conflict)
_CORRECT = "Correct the marked fields."


@require_safe
@signed_in
def page(request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID) -> HttpResponse:
    details = _details(request, actor, model, subject_id)
    queries.load_contents([details.subject])
    return show(request, actor, f"review/panes/{model.noun}.html", details=details, subject=details.subject)


@require_safe
@signed_in
def activity(request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID) -> HttpResponse:
    """The parts of the page that are kept live. No field is among them, so typing is never disturbed."""
    details = _details(request, actor, model, subject_id)
    if request.GET.get("seen") == f"{details.version} {details.phase}":
        return HttpResponse(status=204)
    context = {"actor": actor, "details": details, "subject": details.subject, "is_update": True}
    return render(request, "review/parts/update.html", context)


@require_POST
@signed_in
def check(request: HttpRequest, actor: Actor, subject_id: UUID) -> HttpResponse:
    """What the edits typed so far would change, and what is wrong with them. It saves nothing."""
    action = queries.get(Action, actor, subject_id)
    if not (action.is_pending and _is_as_shown(request, action)):
        return HttpResponse(status=204)
    draft = Editor(action).read(request.POST, with_answer=False)
    return _feedback(request, action, draft)


@require_POST
@signed_in
def respond(request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID) -> HttpResponse:
    """The form at the foot of the page. `intent` is the button that was pressed."""
    subject = queries.get(model, actor, subject_id)
    intent, comment = request.POST.get("intent"), typed_comment(request)
    draft = None
    try:
        match intent, subject:
            case "comment", _:
                said = NewComment.read({"body": comment or ""})
                steering.comment(model, actor=actor, subject_id=subject.id, said=said)
                return _done(request, subject, "desk:commented")
            case "acknowledge", _:
                outcomes.acknowledge_late_result(model, actor=actor, subject_id=subject.id)
                return _done(request, subject, "desk:settled", "Acknowledged")
            case "approve", Action() as action:
                if not _is_as_shown(request, action):
                    raise Conflict("Someone has edited this. Read it again before you approve.")
                draft = Editor(action).read(request.POST)
                if draft.errors:
                    return _feedback(request, action, draft, Unacceptable(_CORRECT))
                changes = {
                    "edited": draft.edited or None,
                    "answer": draft.answer,
                    "revision": action.revision,
                }
                return _decide(request, actor, action, verdict="approve", comment=comment, **changes)
            case "reject" | "changes", Action() as action:
                wants_changes = intent == "changes"
                return _decide(
                    request, actor, action, verdict="reject", comment=comment, changes_requested=wants_changes
                )
        _resolve(actor, subject, {"outcome": intent, "comment": comment})
    except _CORRECTABLE as refusal:
        return _feedback(request, subject, draft, refusal)
    return _done(request, subject, "desk:settled", "Resolved")


@require_POST
@signed_in
def assign(request: HttpRequest, actor: Actor, subject_id: UUID) -> HttpResponse:
    assignee = None
    if name := request.POST.get("assignee"):
        assignee = User.objects.filter(username=name).first() if name.isprintable() else None
        if not assignee:
            raise Invalid.at("assignee", "must be a member of the action's team")
    action = steering.assign(actor=actor, action_id=subject_id, assignee=assignee)
    return _done(request, action, "desk:assigned")


def typed_comment(request: HttpRequest) -> str | None:
    comment = request.POST.get("comment", "").replace("\r\n", "\n")
    return comment if comment.strip() else None


def _details(
    request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID
) -> ActionDetails | RunDetails:
    whole_thread = "whole" in request.GET
    if model is Run:
        return RunDetails(actor, queries.get(Run, actor, subject_id), whole_thread=whole_thread)
    return ActionDetails(actor, queries.get(Action, actor, subject_id), whole_thread=whole_thread)


def _is_as_shown(request: HttpRequest, action: Action) -> bool:
    """Fields mean something only beside the revision that they were made from."""
    return request.POST.get("revision") == str(action.revision)


def _decide(request: HttpRequest, actor: Actor, action: Action, **fields: object) -> HttpResponse:
    action = deciding.decide(actor=actor, action_id=action.id, decision=Decision.read(fields))
    if action.is_pending:
        outcome = f"{len(action.approvers)} of {action.rule.approvals} approvals"
    else:
        outcome = wording.verdict(action) + " with edits" * action.was_edited
    return _done(request, action, "desk:settled", outcome)


def _resolve(actor: Actor, subject: Subject, fields: dict[str, str | None]) -> None:
    if isinstance(subject, Run):
        outcomes.resolve_run(actor=actor, run_id=subject.id, resolution=RunResolution.read(fields))
    else:
        outcomes.resolve_action(actor=actor, action_id=subject.id, resolution=ActionResolution.read(fields))


def _done(request: HttpRequest, subject: Subject, event: str, outcome: str = "") -> HttpResponse:
    if not is_htmx(request):
        return redirect(subject.noun, subject.id)
    title = Truncator(rendering.plain(subject.title)).chars(80)
    return trigger_client_event(HttpResponse(status=204), event, {"message": f"{outcome}: {title}"})


def _feedback(
    request: HttpRequest, subject: Subject, draft: Draft | None, refusal: Refusal | None = None
) -> HttpResponse:
    """Notes to put beside the fields. The fields themselves are not sent again, so nothing typed is lost."""
    if refusal and not is_htmx(request):
        raise refusal
    problem, warning = refusal.message if refusal else None, None
    if refusal and refusal.issues:
        homeless = draft.place(refusal.issues) if draft else refusal.issues
        sentences = [f"{issue.message[:1].upper()}{issue.message[1:].rstrip('.')}." for issue in homeless]
        is_about_comment = any(issue.path in ("comment", "body") for issue in homeless)
        problem = "Comment: " * is_about_comment + (" ".join(sentences) or _CORRECT)
    if draft and draft.edited and isinstance(subject, Action):
        warning = _try_edits(subject, draft)
    context = {"draft": draft, "problem": problem, "warning": warning}
    return render(request, "review/parts/feedback.html", context)


def _try_edits(action: Action, draft: Draft) -> str | None:
    ask = {name: value for name, value in action.ask.fields.items() if name != "answer_schema"}
    shown = Proposal(action.current.preview, action.current.payload)
    try:
        final = edits.revise(ask, shown, edited=draft.edited, answer=None)
    except Refusal as refusal:
        draft.place(refusal.issues)
        return None
    return mismatch(Proposal.of(ask), final)
