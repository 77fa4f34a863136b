from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Case, F, Q, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from approvals import limits
from approvals.domain.allowances import ReviewReason
from approvals.domain.asks import Ask
from approvals.domain.audiences import Route
from approvals.domain.edits import Proposal
from approvals.domain.policies import OnTimeout, Rule
from approvals.domain.quorum import Demand, Quorum, demands_of
from approvals.domain.states import PRIORITIES, ActionStatus, ClosedReason, NeverRan, TaskState, Verdict
from approvals.models.base import Subject, choices, subject_constraints, subject_indexes
from approvals.models.events import Content

# {user, name, verdict, receipt}; under `also`, `counts_for`; under `confirm`, the id of its `passkey`.
# The receipt recognises a repeat.
Vote = dict[str, Any]

PARTLY_APPROVED = Q(status="pending", approvals_needed__gt=1) & ~Q(votes=[])


def searched_content(column: Callable[[str], F] = F) -> Coalesce:
    """The id of the one content by which an action is found: its latest edit, or else its ask."""
    edit = Case(When(Exact(column("was_edited"), True), then=column("decision")), default=column("proposal"))
    return Coalesce(edit, column("ask"))


class Action(Subject):
    """One thing an agent asks a person about. What was asked is in `ask`, and never changes."""

    noun = "action"
    content_fields = ("ask", "proposal", "decision", "result")

    status = models.CharField(
        max_length=20, choices=choices(ActionStatus), default=ActionStatus.PENDING.value
    )
    task_state = models.CharField(max_length=20, default=TaskState.INPUT_REQUIRED.value)
    run = models.ForeignKey("Run", models.PROTECT, null=True, db_index=False, related_name="actions")
    park = models.PositiveIntegerField(null=True)
    revises = models.ForeignKey(
        "self", models.PROTECT, null=True, db_index=False, related_name="replacements"
    )

    kind = models.CharField(max_length=limits.NAME_CHARACTERS)
    summary = models.TextField(null=True)  # of the current payload, so that the queue loads no content
    priority = models.PositiveSmallIntegerField(choices=list(enumerate(PRIORITIES)))
    is_question = models.BooleanField(default=False)
    dispatch = models.BooleanField(default=False)
    conversation = models.CharField(max_length=limits.KEY_CHARACTERS, null=True)  # A2A's contextId
    session = models.CharField(max_length=limits.SESSION_CHARACTERS, null=True)  # its own, or else its run's

    owner = models.CharField(max_length=150, null=True)  # of its agent, when it arrived
    # Under a policy's `requester`: who was excluded, or asked, when it arrived.
    requester_ids = models.JSONField(null=True)

    frozen_policy = models.TextField()
    approvals_needed = models.PositiveSmallIntegerField(default=1, db_default=1)  # from all teams together
    is_restricted = models.BooleanField(default=False, db_default=False)  # `Rule.restricts_approvers`
    awaited = models.TextField(null=True)  # as an audience's key, once some of its teams have done their part
    review_reason = models.CharField(max_length=20, null=True, choices=choices(ReviewReason))
    is_held = models.BooleanField(default=False, db_default=False)  # its step ran out during a pause
    step = models.PositiveSmallIntegerField(default=0)  # escalations so far
    step_ends_at = models.DateTimeField()
    worthless_at = models.DateTimeField(null=True)  # the end of the agent's `expires_in`
    escalates_at = models.DateTimeField(null=True)
    remind_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    on_timeout = models.CharField(max_length=20, choices=choices(OnTimeout))

    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    revision = models.PositiveIntegerField(default=0)
    proposal = models.ForeignKey("Content", models.PROTECT, null=True, db_index=False, related_name="+")
    votes = models.JSONField(default=list)  # on this revision

    settled_at = models.DateTimeField(null=True)
    closed_reason = models.CharField(max_length=20, null=True, choices=choices(ClosedReason))
    decision = models.ForeignKey("Content", models.PROTECT, null=True, db_index=False, related_name="+")
    verdict = models.CharField(max_length=10, null=True, choices=choices(Verdict))
    changes_requested = models.BooleanField(default=False)
    was_edited = models.BooleanField(default=False)
    decided_by_type = models.CharField(max_length=10, null=True)
    decided_by_name = models.CharField(max_length=150, null=True)
    channel = models.CharField(max_length=10, null=True)
    # The standing approval that its decision gave, or that covered it.
    standing = models.ForeignKey(
        "StandingApproval", models.PROTECT, null=True, db_index=False, related_name="actions"
    )
    standing_granted_by = models.CharField(max_length=150, null=True)
    was_claimed = models.BooleanField(default=False)
    never_ran = models.CharField(max_length=20, null=True, choices=choices(NeverRan))
    has_unseen_never_ran = models.BooleanField(default=False, db_default=False)

    class Meta:
        default_permissions = ("view",)
        indexes = [
            *subject_indexes("action"),
            models.Index(
                name="action_queue",
                fields=["priority", "expires_at", "id", "status"],  # with status, SQLite counts from it
                condition=Q(status="pending"),
            ),
            models.Index(
                name="action_waiting_for",
                fields=["audience", "priority", "expires_at", "id", "created_at"],
                condition=Q(status="pending"),
            ),
            models.Index(
                name="action_needs_several",
                fields=["audience", "approvals_needed"],
                condition=Q(status="pending", approvals_needed__gt=1),
            ),
            models.Index(
                name="action_restricted",
                fields=["audience"],
                condition=Q(status="pending", is_restricted=True),
            ),
            models.Index(name="action_awaited", fields=["awaited", "id"], condition=Q(awaited__isnull=False)),
            models.Index(name="action_settled", fields=["settled_at"], condition=Q(settled_at__isnull=False)),
            models.Index(name="action_held", fields=["agent"], condition=Q(is_held=True)),
            models.Index(
                name="action_of_standing", fields=["standing", "id"], condition=Q(standing__isnull=False)
            ),
            models.Index(name="action_by_kind", fields=["agent", "kind", "id"]),
            models.Index(searched_content(), name="action_by_searched_content"),
            models.Index(name="action_of_run", fields=["run", "park"], condition=Q(run__isnull=False)),
            models.Index(
                name="action_assigned",
                fields=["assignee", "status", "audience"],
                condition=Q(assignee__isnull=False, status="pending"),
            ),
            models.Index(
                name="action_to_dispatch",
                fields=["agent", "offered_at"],
                condition=Q(status="approved", dispatch=True, run__isnull=True),
            ),
        ]
        constraints = [
            *subject_constraints("action", ActionStatus, leased="executing"),
            models.UniqueConstraint(
                name="action_revised_once", fields=["revises"], condition=Q(revises__isnull=False)
            ),
            models.CheckConstraint(
                name="action_runs_only_if_approved",
                condition=Q(status__in=["pending", "rejected", "expired"])
                | Q(verdict__isnull=False, verdict="approve", decision__isnull=False),
            ),
        ]

    @property
    def asked(self) -> Ask:
        """Without its context, which is `ask.context_value`. Blank once erased."""
        return self.ask.as_ask

    @property
    def terms(self) -> Ask:
        """The ask, for whoever does not look into its payload, schemas or recommended answer."""
        return self.ask.as_skimmed_ask

    @property
    def attachments(self) -> list[dict[str, Any]]:
        """Each has `id`, `name`, `size`, `sha256` and `media_type`. None are left once it is erased."""
        return list(self.ask.skimmed.get("attachments", ()))

    @property
    def rule(self) -> Rule:
        return Rule.thaw(self.frozen_policy)

    @property
    def is_pending(self) -> bool:
        return self.status == ActionStatus.PENDING

    @property
    def awaits_acknowledgement(self) -> bool:
        return super().awaits_acknowledgement or self.has_unseen_never_ran

    @property
    def may_have_run(self) -> bool:
        reported = {ActionStatus.OUTCOME_UNKNOWN, ActionStatus.EXECUTED, ActionStatus.EXECUTE_FAILED}
        return self.was_claimed or self.status in reported

    @property
    def covered_by(self) -> str | None:
        """The person whose standing approval approved it."""
        return self.standing_granted_by if self.decided_by_type == "policy" else None

    @property
    def approvers(self) -> list[str]:
        return [vote["name"] for vote in self.votes if vote["verdict"] == Verdict.APPROVE]

    @property
    def sole_reviewer_id(self) -> int | None:
        """The requester, for as long as it is theirs alone among their team."""
        return self.routes[0].only

    @property
    def team_routes(self) -> list[Route]:
        """Those that stand for its policy's `team`. A team in `also` does only if it was sent there too."""
        rule, (first, *others) = self.rule, self.routes
        only_also = set(rule.further_teams) - {step.team for step in rule.escalate[: self.step]}
        return [first, *(route for route in others if route.team not in only_also)]

    @property
    def demands(self) -> list[Demand]:
        return demands_of(self.rule, self.team_routes)

    @property
    def quorum(self) -> Quorum:
        approvals = (vote for vote in self.votes if vote["verdict"] == Verdict.APPROVE)
        return Quorum(self.demands, map(self.counts_for, approvals))

    def counts_for(self, vote: Vote) -> frozenset[str]:
        return frozenset(vote.get("counts_for") or [self.rule.team])

    @property
    def counted_for(self) -> list[list[str] | None]:
        """What each approval was recorded as counting for."""
        return [vote.get("counts_for") for vote in self.votes]

    @property
    def awaited_routes(self) -> Sequence[Route]:
        """Its routes, without those of the teams that have done their part."""
        if not (self.is_pending and self.votes and self.rule.also):
            return self.routes
        wanted = {route for demand in self.quorum.open for route in demand.routes}
        return [route for route in self.routes if route in wanted]

    @property
    def changes(self) -> Content | None:
        return self.decision or self.proposal

    @property
    def current(self) -> Proposal:
        """What would run: as decided, or else as last proposed, or else as asked."""
        return Proposal.of(self.asked, self.changes.fields if self.changes else None)
