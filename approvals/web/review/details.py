"""What the page of an action or a run shows. Each part is read when its template asks for it."""

from functools import cached_property
from typing import Generic
from uuid import UUID

from django.contrib.auth.models import User
from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from approvals.audit import park_contexts, reviews
from approvals.domain.actors import Actor
from approvals.domain.asks import Ask, without_id
from approvals.domain.edits import Proposal
from approvals.domain.mismatches import mismatch
from approvals.domain.policies import Requester
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.lifecycle.assign import assignable
from approvals.lifecycle.standing import why_not_grantable
from approvals.models import Action, Run, StandingApproval
from approvals.reads import pauses, queries, standing, wording
from approvals.security import access
from approvals.security.access import S
from approvals.security.requesters import Directory
from approvals.web import rendering
from approvals.web.review import revisions, stops
from approvals.web.review.attention import Attention
from approvals.web.review.editing import Card, Editor, cards
from approvals.web.review.precedents import Precedent, precedents
from approvals.web.review.timeline import Timeline, timeline

_MOST_TEAMMATES = 200
_SCREENFUL_CHARACTERS, _SCREENFUL_LINES = 1200, 18


class Details(Generic[S]):
    def __init__(self, actor: Actor, subject: S, *, before: str | None = None) -> None:
        self.actor = actor
        self.subject = subject
        self.is_routed = access.is_routed_to(actor, subject)
        self.before = before  # names an earlier part of the timeline

    @cached_property
    def timeline(self) -> Timeline:
        return timeline(self.actor, self.subject, before=self.before)

    @cached_property
    def context(self) -> Json:
        return self.subject.ask.context_value

    @cached_property
    def attention(self) -> Attention:
        return Attention(self.actor, self.subject)

    @property
    def has_comment_box(self) -> bool:
        """An erased subject takes no comment of its own, but its resolution may carry one."""
        return not self.subject.erased_at or self.subject.needs_attention

    @property
    def version(self) -> str:
        """Changes when the live parts of the page would. A pause leaves no event in the subject's chain."""
        agent = self.subject.agent
        return f"{self.subject.chain_length} {bool(agent.paused_at)} {agent.is_active}"

    @property
    def phase(self) -> str:
        """Changes when the page's buttons or its content would."""
        subject = self.subject
        buttons = ",".join(self.attention.buttons)
        return f"{subject.status} {self.is_routed} {buttons} {bool(subject.erased_at)}"


class RunDetails(Details[Run]):
    @cached_property
    def _latest_park(self) -> list[Action]:
        return queries.latest_parks([self.subject])

    @cached_property
    def actions(self) -> list[Action]:
        return [action for action in self._latest_park if access.may_see(self.actor, action)]

    @cached_property
    def elsewhere(self) -> str:
        """How many of its actions this person cannot see, and who has them. Nothing else about them."""
        known = (action for action in self._latest_park if not access.is_kept_from(self.actor, action))
        if not (hidden := [action for action in known if not access.may_see(self.actor, action)]):
            return ""
        teams = get_text_list(sorted({team for action in hidden for team in action.teams}), "and")
        return f"{len(hidden)} more action{pluralize(len(hidden))}, with {teams}"

    @cached_property
    def earlier_parks(self) -> list[tuple[park_contexts.Park, UUID]]:
        """Each with one of its actions. A park in which this person has no action is not theirs to read."""
        earlier = access.visible(self.actor, self.subject.actions.filter(park__lt=self.subject.park))
        first_action = dict(earlier.order_by("-id").values_list("park", "id"))
        return [
            (park, first_action[park.number]) for park in park_contexts.earlier(self.subject, first_action)
        ]

    @property
    def pause_behind_stall(self) -> pauses.Pause | None:
        return pauses.pause_behind_stall(self.subject)

    @property
    def version(self) -> str:
        return f"{super().version} {sum(action.chain_length for action in self.actions)} {self.elsewhere}"

    @property
    def phase(self) -> str:
        return f"{super().phase} {self.subject.park}"


class ActionDetails(Details[Action]):
    @property
    def phase(self) -> str:
        return f"{super().phase} {self.may_approve}"

    @property
    def ask(self) -> Ask:
        return self.subject.asked

    @cached_property
    def current(self) -> Proposal:
        return self.subject.current

    @property
    def may_decide(self) -> bool:
        return access.may_decide(self.actor, self.subject)

    @property
    def may_approve(self) -> bool:
        return self.may_decide and not self.attention.obstacle

    @cached_property
    def may_grant(self) -> bool:
        return self.may_approve and not why_not_grantable(self.subject)

    @property
    def may_see_standing(self) -> bool:
        """One that was given on a rerouted action belongs to that action's team."""
        return standing.visible(self.actor, StandingApproval.objects.filter(actions=self.subject)).exists()

    @cached_property
    def suspended_policy(self) -> str | None:
        return stops.policy_suspended_by(self.subject)

    @property
    def is_on_hold(self) -> bool:
        action = self.subject
        return action.is_pending and bool(action.is_held or action.agent.paused_at)

    @property
    def has_approved(self) -> bool:
        return self.subject.is_pending and self.actor.name in self.subject.approvers

    @property
    def awaits_me(self) -> bool:
        return access.awaits(self.actor, self.subject)

    @cached_property
    def editor(self) -> Editor | None:
        return Editor(self.subject) if self.may_decide and not self.is_my_request else None

    @property
    def is_my_request(self) -> bool:
        """And so not this person's to approve, edit or take."""
        return bool(self.may_decide and (obstacle := self.attention.obstacle) and obstacle.is_personal)

    @property
    def may_take(self) -> bool:
        return not self.is_my_request and access.is_reached_by(self.actor, self.subject.awaited_routes)

    @property
    def team_has_done_its_part(self) -> bool:
        return self.may_decide and not access.is_reached_by(self.actor, self.subject.awaited_routes)

    @property
    def missing(self) -> str:
        return wording.missing(self.subject)

    @property
    def working_time(self) -> str:
        return wording.working_time(self.subject)

    @property
    def requester_has_no_account(self) -> bool:
        """So that a misspelt name, which excludes nobody, can be noticed."""
        action = self.subject
        is_checked = action.is_pending and action.rule.requester == Requester.EXCLUDED and action.requested_by
        return bool(is_checked) and not Directory.about(action).fitting(action.requested_by)

    @property
    def on_timeout(self) -> str:
        return wording.timeout_in_full(self.subject)

    @property
    def next_team(self) -> str:
        return self.subject.rule.escalate[self.subject.step].team

    @cached_property
    def concerns(self) -> list[str]:
        drafts = [[card.title, card.value] for card in self.choices]
        answers = [*drafts, self.current.answer] if drafts else []
        texts = [self.subject.title, self.ask.target_url, *(one["name"] for one in self.subject.attachments)]
        return rendering.concerns([texts, self.current.parts, answers])

    @cached_property
    def choices(self) -> list[Card]:
        return cards(self.ask, self.current)

    @cached_property
    def picked(self) -> reviews.Picked | None:
        return reviews.picked(self.ask.answer_schema, self.current) if self.subject.is_question else None

    @cached_property
    def mismatch(self) -> str | None:
        return mismatch(Proposal.of(self.ask), self.current) if self.current.edited else None

    @cached_property
    def proposals(self) -> list[reviews.Review]:
        """Each person's change to what is proposed, oldest first."""
        return [
            review for review in reviews.reviews(self.subject).values() if review.edited or review.answered
        ]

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
        return park_contexts.context_of(self.subject)

    @property
    def elsewhere(self) -> str:
        run = self.run
        return RunDetails(self.actor, run).elsewhere if run and run.park == self.subject.park else ""

    @cached_property
    def earlier(self) -> Action | None:
        earlier = self.subject.revises
        return earlier if earlier and access.may_see(self.actor, earlier) else None

    @cached_property
    def since_earlier(self) -> list[tuple[str, str, str]]:
        assert self.earlier
        return revisions.changes(self.earlier, self.subject)

    @property
    def repeats_earlier(self) -> bool:
        assert self.earlier
        earlier = self.earlier.asked
        has_new_choices = self.choices and not exact_json.same(earlier.answer_schema, self.ask.answer_schema)
        files, now = (list(map(without_id, one.attachments)) for one in (self.earlier, self.subject))
        return not has_new_choices and files == now and Proposal.of(earlier).same_as(Proposal.of(self.ask))

    @cached_property
    def replacement(self) -> Action | None:
        if self.subject.is_pending:
            return None
        return next(iter(access.visible(self.actor, self.subject.replacements.all())), None)

    @cached_property
    def precedents(self) -> list[Precedent]:
        return precedents(self.actor, self.subject)

    @cached_property
    def teammates(self) -> list[User]:
        others = assignable(self.subject).exclude(username=self.actor.name)
        return list(others.only("username").order_by("username")[:_MOST_TEAMMATES])
