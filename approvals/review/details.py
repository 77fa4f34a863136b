"""What the page of an action or a run shows. Each part is read when its template asks for it."""

from functools import cached_property
from typing import Generic

from django.contrib.auth.models import User

from approvals import access, rendering
from approvals.access import S
from approvals.models import Action, Run
from approvals.review import threads, wording
from approvals.review.editing import Editor, mismatch
from approvals.rules import exact_json
from approvals.rules.actors import Actor
from approvals.rules.edits import Proposal
from approvals.rules.exact_json import Json
from approvals.rules.states import ActionStatus, RunStatus

_PRECEDENTS = 5
_NEIGHBOURS = 200
_MOST_TEAMMATES = 200
_SCREENFUL_CHARACTERS, _SCREENFUL_LINES = 1200, 18


class Details(Generic[S]):
    def __init__(self, actor: Actor, subject: S, *, whole_thread: bool = False) -> None:
        self.actor = actor
        self.subject = subject
        self.is_routed = access.is_routed_to(actor, subject)
        self._whole_thread = whole_thread

    @cached_property
    def thread(self) -> threads.Thread:
        return threads.thread(self.actor, self.subject, whole=self._whole_thread)

    @cached_property
    def context(self) -> Json:
        return self.subject.ask.context_value

    @property
    def is_unresolved(self) -> bool:
        return self.subject.status in (ActionStatus.OUTCOME_UNKNOWN, RunStatus.STALLED)

    @property
    def phase(self) -> str:
        """Changes when the page's buttons or its content would."""
        subject = self.subject
        return f"{subject.status} {self.is_routed} {subject.has_unseen_late_result} {bool(subject.erased_at)}"


class RunDetails(Details[Run]):
    @cached_property
    def actions(self) -> list[Action]:
        latest = self.subject.actions.filter(park=self.subject.park)
        return list(access.visible(self.actor, latest).order_by("id"))

    @property
    def version(self) -> int:
        return self.subject.chain_length + sum(action.chain_length for action in self.actions)

    @property
    def phase(self) -> str:
        return f"{super().phase} {self.subject.park}"


class ActionDetails(Details[Action]):
    @property
    def version(self) -> int:
        return self.subject.chain_length

    @property
    def ask(self) -> dict[str, Json]:
        return {"payload_schema": None, "answer_schema": None} | self.subject.ask.fields

    @cached_property
    def current(self) -> Proposal:
        return self.subject.current

    @property
    def may_decide(self) -> bool:
        return self.is_routed and self.subject.is_pending

    @property
    def has_approved(self) -> bool:
        return self.subject.is_pending and self.actor.name in self.subject.approvers

    @cached_property
    def editor(self) -> Editor | None:
        return Editor(self.subject) if self.may_decide else None

    @property
    def on_timeout(self) -> str:
        return wording.on_timeout(self.subject)

    @property
    def next_team(self) -> str:
        return self.subject.rule.escalate[self.subject.step].team

    @cached_property
    def concerns(self) -> list[str]:
        return rendering.concerns([self.subject.title, self.current.parts, self.ask.get("target_url")])

    @cached_property
    def mismatch(self) -> str | None:
        return mismatch(Proposal.of(self.ask), self.current) if self.current.edited else None

    @cached_property
    def edits(self) -> list[tuple[str, str, str]]:
        return _differences(Proposal.of(self.ask), self.current) if self.current.edited else []

    @property
    def payload_comes_first(self) -> bool:
        """A long preview must not push a short payload out of sight."""
        body = self.current.preview["body"]
        is_long = len(body) > _SCREENFUL_CHARACTERS or body.count("\n") > _SCREENFUL_LINES
        return is_long and len(exact_json.dumps(self.current.payload)) < _SCREENFUL_CHARACTERS / 2

    @cached_property
    def run(self) -> Run | None:
        run = self.subject.run
        return run if run and access.may_see(self.actor, run) else None

    @cached_property
    def run_context(self) -> Json:
        return self.run.ask.context_value if self.run and self.run.park == self.subject.park else None

    @cached_property
    def earlier(self) -> Action | None:
        earlier = self.subject.revises
        return earlier if earlier and access.may_see(self.actor, earlier) else None

    @cached_property
    def since_earlier(self) -> list[tuple[str, str, str]]:
        assert self.earlier
        return _differences(Proposal.of(self.earlier.ask.fields), Proposal.of(self.ask))

    @cached_property
    def replacement(self) -> Action | None:
        if self.subject.is_pending:
            return None
        return next(iter(access.visible(self.actor, self.subject.replacements.all())), None)

    @cached_property
    def precedents(self) -> list[Action]:
        """Looked for among its neighbours in time, so that a long backlog of its kind costs nothing."""
        action = self.subject
        alike = Action.objects.filter(agent=action.agent_id, kind=action.kind).values_list("id", flat=True)
        before = alike.filter(id__lt=action.id).order_by("-id")[:_NEIGHBOURS]
        after = alike.filter(id__gt=action.id).order_by("id")[:_NEIGHBOURS]
        near = Action.objects.filter(id__in=[*before, *after], verdict__isnull=False)
        return list(access.visible(self.actor, near).order_by("-settled_at")[:_PRECEDENTS])

    @cached_property
    def teammates(self) -> list[User]:
        members = User.objects.filter(is_active=True, groups__name__in=self.subject.teams).only("username")
        return list(
            members.exclude(username=self.actor.name).distinct().order_by("username")[:_MOST_TEAMMATES]
        )


def _differences(before: Proposal, after: Proposal) -> list[tuple[str, str, str]]:
    parts = [
        ("Preview", before.preview["body"], after.preview["body"]),
        ("Payload", exact_json.pretty(before.payload), exact_json.pretty(after.payload)),
    ]
    return [(label, old, new) for label, old, new in parts if old != new]
