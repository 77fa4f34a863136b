"""The page of an action or a run, and all that can be done from it."""

from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import Truncator
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from approvals import lifecycle
from approvals.domain import edits
from approvals.domain.actors import Actor
from approvals.domain.inputs import ActionResolution, Decision, NewComment, RunResolution
from approvals.errors import Conflict, Invalid, Refusal, TooLarge, Unacceptable
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.lifecycle.standing import why_not_grantable
from approvals.models import Action, Run, Subject
from approvals.reads import queries
from approvals.security import access, passkeys
from approvals.security.passkeys import Unsigned
from approvals.web import rendering
from approvals.web.accounts.proofs import proof_in
from approvals.web.review import stops, wording
from approvals.web.review.desk import is_htmx, show, signed_in
from approvals.web.review.details import ActionDetails, RunDetails
from approvals.web.review.editing import Draft, Editor, with_suggestions
from approvals.web.review.standing.offer import Offer

_CORRECTABLE = (Invalid, Unacceptable, TooLarge, Conflict, Unsigned)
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
    """Previews what the form would change, and its errors. It saves nothing.

    `marked` names the fields that show an error now, so that each keeps it until it is corrected.
    """
    action = queries.get(Action, actor, subject_id)
    if not (action.is_pending and _is_as_shown(request, action)):
        return HttpResponse(status=204)
    editor = Editor(action)
    draft = editor.read(request.POST)
    warning = editor.check(draft)
    draft.ignore_unanswered(marked=request.POST.getlist("marked"))
    return _feedback(request, draft, warning=warning)


@require_POST
@signed_in
def offer(request: HttpRequest, actor: Actor, subject_id: UUID) -> HttpResponse:
    """The fields of a standing approval, and what it would cover as they are. It saves nothing."""
    action = queries.get(Action, actor, subject_id)
    access.require_reviewer(actor, action, "decide this")
    context: dict[str, object]
    try:
        context = {"offer": _offer(request, action, Editor(action).read(request.POST))}
    except _CORRECTABLE as refusal:
        context = {"problem": refusal.message}
    return render(request, "review/standing/offer.html", context)


@require_POST
@signed_in
def respond(request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID) -> HttpResponse:
    """The form in the page's footer. `intent` is the button that was pressed."""
    subject = queries.get(model, actor, subject_id)
    intent, comment = request.POST.get("intent"), typed_comment(request)
    try:
        match intent, subject:
            case "comment", _:
                said = NewComment.read({"body": comment or ""})
                lifecycle.add_comment(model, actor=actor, subject_id=subject.id, said=said)
                return _done(request, subject, "desk:commented")
            case "acknowledge", _:
                lifecycle.acknowledge(model, actor=actor, subject_id=subject.id)
                return _done(request, subject, "desk:settled", "Acknowledged")
            case "approve" | "grant", Action() as action:
                return _approve(request, actor, action, comment, grants=intent == "grant")
            case "changes", Action() as action:
                return _request_changes(request, actor, action, comment)
            case "reject", Action() as action:
                return _decide(request, actor, action, verdict="reject", comment=comment)
        _resolve(request, actor, subject, {"outcome": intent, "comment": comment})
    except _CORRECTABLE as refusal:
        return _feedback(request, None, refusal)
    return _done(request, subject, "desk:settled", "Resolved")


@require_POST
@signed_in
def assign(request: HttpRequest, actor: Actor, subject_id: UUID) -> HttpResponse:
    assignee = None
    if name := request.POST.get("assignee"):
        assignee = User.objects.filter(username=name).first() if name.isprintable() else None
        if not assignee:
            raise Invalid.at("assignee", "must be a member of the action's team")
    action = lifecycle.assign_action(actor=actor, action_id=subject_id, assignee=assignee)
    return _done(request, action, "desk:assigned")


def typed_comment(request: HttpRequest) -> str | None:
    comment = request.POST.get("comment", "").replace("\r\n", "\n")
    return comment if comment.strip() else None


def _details(
    request: HttpRequest, actor: Actor, model: type[Subject], subject_id: UUID
) -> ActionDetails | RunDetails:
    before = request.GET.get("before")
    if model is Run:
        return RunDetails(actor, queries.get(Run, actor, subject_id), before=before)
    return ActionDetails(actor, queries.get(Action, actor, subject_id), before=before)


def _is_as_shown(request: HttpRequest, action: Action) -> bool:
    """Submitted fields are valid only for the revision that the form showed."""
    return request.POST.get("revision") == str(action.revision)


def _approve(
    request: HttpRequest, actor: Actor, action: Action, comment: str | None, *, grants: bool
) -> HttpResponse:
    if not _is_as_shown(request, action):
        raise Conflict("Someone has edited this. Read it again before you approve.")
    editor = Editor(action)
    draft = editor.read(request.POST)
    if draft.errors:
        return _feedback(request, draft, Unacceptable(_CORRECT), editor.check(draft))
    changes = {"edited": draft.edited or None, "answer": draft.answer, "revision": action.revision}
    changes["choice"] = draft.choice
    try:
        if grants:
            changes["standing"] = _confirmed_standing(request, action, draft)
        return _decide(request, actor, action, verdict="approve", comment=comment, **changes)
    except _CORRECTABLE as refusal:
        return _feedback(request, draft, refusal, editor.check(draft))


def _offer(request: HttpRequest, action: Action, draft: Draft) -> Offer:
    if not action.is_pending:
        raise Conflict(f"This action is already settled. {wording.status_text(action).sentence}")
    if why_not := why_not_grantable(action):
        raise Unacceptable(f"No standing approval can be given: {why_not}.")
    if draft.errors:
        raise Unacceptable("Correct your edits first.")
    approved = edits.revise(action.asked, action.current, edited=draft.edited, answer=None)
    return Offer(action, approved, request.POST)


def _confirmed_standing(request: HttpRequest, action: Action, draft: Draft) -> dict[str, Json]:
    form = _offer(request, action, draft)
    if not ((coverage := form.coverage) and coverage.digest == request.POST.get("digest")):
        raise Conflict("That is not the standing approval that you were shown. Open it and read it again.")
    return form.request


def _request_changes(request: HttpRequest, actor: Actor, action: Action, comment: str | None) -> HttpResponse:
    """Edits are passed on even if the schema refuses them, but one that cannot be read must be corrected."""
    if Editor.has_fields(request.POST):
        if not _is_as_shown(request, action):
            raise Conflict("Someone has edited this. Read it again before you pass on your edits.")
        editor = Editor(action)
        draft = editor.read(request.POST)
        draft.ignore_unanswered()
        if draft.errors:
            return _feedback(request, draft, Unacceptable(_CORRECT))
        comment = with_suggestions(comment, editor.shown, draft)
    return _decide(request, actor, action, verdict="reject", comment=comment, changes_requested=True)


def _decide(request: HttpRequest, actor: Actor, action: Action, **fields: object) -> HttpResponse:
    decision, before = Decision.read(fields), (action.revision, action.quorum.given)
    after = lifecycle.decide_action(
        actor=actor, action_id=action.id, decision=decision, proof=proof_in(request)
    )
    if not after.is_pending:
        outcome = wording.verdict(after) + " with edits" * after.was_edited
    elif actor.name not in action.approvers or (after.revision, after.quorum.given) != before:
        outcome = f"{after.quorum.given} of {after.approvals_needed} approvals"
    else:
        outcome = f"{'Only commented' if decision.comment else 'Nothing changed'}, since you had approved it"
    if decision.standing:
        outcome += ", and the like of it"
    if policy := stops.policy_suspended_by(after):
        outcome += f", and “{policy}” is now suspended"
    return _done(request, after, "desk:settled", outcome)


def _resolve(request: HttpRequest, actor: Actor, subject: Subject, fields: dict[str, str | None]) -> None:
    if isinstance(subject, Run):
        lifecycle.resolve_run(actor=actor, run_id=subject.id, resolution=RunResolution.read(fields))
    else:
        resolution, proof = ActionResolution.read(fields), proof_in(request)
        lifecycle.resolve_action(actor=actor, action_id=subject.id, resolution=resolution, proof=proof)


def _done(request: HttpRequest, subject: Subject, event: str, outcome: str = "") -> HttpResponse:
    if not is_htmx(request):
        return redirect(subject.noun, subject.id)
    title = Truncator(rendering.plain(subject.title)).chars(80)
    return trigger_client_event(HttpResponse(status=204), event, {"message": f"{outcome}: {title}"})


def _feedback(
    request: HttpRequest, draft: Draft | None, refusal: Refusal | None = None, warning: str | None = None
) -> HttpResponse:
    """Notes to put beside the fields. The fields themselves are not sent again, so nothing typed is lost."""
    if refusal and not is_htmx(request):
        raise refusal
    problem = refusal.message if refusal else None
    if refusal and refusal.issues:
        unplaced = draft.place(refusal.issues) if draft else refusal.issues
        sentences = [f"{issue.message[:1].upper()}{issue.message[1:].rstrip('.')}." for issue in unplaced]
        is_about_comment = any(issue.path in ("comment", "body") for issue in unplaced)
        problem = "Comment: " * is_about_comment + (" ".join(sentences) or _CORRECT)
    context = {"draft": draft, "problem": problem, "warning": warning}
    if isinstance(refusal, Unsigned):  # the page asks for the passkey, and sends the same form again
        context |= {"problem": None, "prompt": exact_json.dumps(passkeys.prompt(refusal.statement))}
    return render(request, "review/parts/feedback.html", context)
