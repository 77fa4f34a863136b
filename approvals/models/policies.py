"""Policies as admins edit them. `config.policies.publish` turns one into the rule that is applied."""

from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from approvals import limits
from approvals.domain.allowances import Limit, StandingTerms
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import (
    DEFAULT_TIMEOUT_S,
    LONGEST_SUMMARY,
    MOST_APPROVALS,
    Also,
    Clock,
    Confirm,
    Decide,
    OnTimeout,
    Requester,
    Rule,
    Step,
)
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models.base import choices
from approvals.models.people import validate_name


class Policy(models.Model):
    name = models.CharField(max_length=limits.NAME_CHARACTERS, unique=True, validators=[validate_name])
    position = models.PositiveIntegerField(default=0)
    kind = models.CharField(max_length=limits.NAME_CHARACTERS, default="*")
    agent = models.CharField(max_length=limits.NAME_CHARACTERS, default="*")
    decide = models.CharField(max_length=10, choices=choices(Decide), default=Decide.REVIEW.value)
    team = models.ForeignKey(Group, models.PROTECT, related_name="policies")
    approvals = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1), MaxValueValidator(MOST_APPROVALS)]
    )
    timeout = models.PositiveIntegerField(default=DEFAULT_TIMEOUT_S)  # seconds
    on_timeout = models.CharField(max_length=20, choices=choices(OnTimeout), default=OnTimeout.ABANDON.value)
    limit_per = models.PositiveIntegerField(null=True, blank=True)  # seconds; without it there is no limit
    limit_count = models.PositiveIntegerField(null=True, blank=True)
    limit_total = models.TextField(null=True, blank=True)  # exact JSON, as is `spot_check`
    limit_of = models.TextField(null=True, blank=True)
    spot_check = models.TextField(null=True, blank=True)
    spot_check_first = models.PositiveSmallIntegerField(null=True, blank=True)
    standing_longest = models.PositiveIntegerField(null=True, blank=True)  # seconds; without it, none
    standing_vary = models.JSONField(null=True, blank=True)
    standing_across_sessions = models.BooleanField(default=False, db_default=False)
    requester = models.CharField(
        max_length=20,
        choices=choices(Requester),
        default=Requester.MAY_DECIDE.value,
        db_default=Requester.MAY_DECIDE.value,
    )
    clock = models.CharField(
        max_length=20, choices=choices(Clock), default=Clock.WALL.value, db_default=Clock.WALL.value
    )
    summary = models.CharField(max_length=LONGEST_SUMMARY, null=True, blank=True)
    chat = models.BooleanField(default=False, db_default=False)
    confirm = models.CharField(max_length=20, choices=choices(Confirm), null=True, blank=True)
    published = models.TextField(null=True, editable=False)  # the frozen rule: all that parking reads

    class Meta:
        ordering = ["position", "id"]
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return self.name

    @property
    def rule(self) -> Rule | None:
        return Rule.thaw(self.published) if self.published else None

    def draft(self) -> Rule:
        """The rule that this row, its conditions, its steps and its further teams describe."""
        return Rule(
            name=self.name,
            kind=self.kind,
            agent=self.agent,
            when=tuple(row.condition for row in self.conditions.all()),
            decide=Decide(self.decide),
            team=self.team.name,
            approvals=self.approvals,
            timeout=self.timeout,
            escalate=tuple(Step(step.team.name, step.timeout) for step in self.steps.select_related("team")),
            on_timeout=OnTimeout(self.on_timeout),
            limit=self._limit(),
            spot_check=exact_json.loads(self.spot_check) if self.spot_check else None,
            spot_check_first=self.spot_check_first or Rule.spot_check_first,
            standing=self._standing(),
            also=tuple(Also(one.team.name, one.approvals) for one in self.also_teams.select_related("team")),
            requester=Requester(self.requester),
            clock=Clock(self.clock),
            summary=self.summary or None,
            chat=self.chat,
            confirm=Confirm(self.confirm) if self.confirm else None,
        )

    @staticmethod
    def allowance_columns(rule: Rule) -> dict[str, Json]:
        """The columns from which `draft` gives this rule's limit, spot check and standing approvals."""
        limit, standing = rule.limit, rule.standing
        return {
            "limit_per": limit and limit.per,
            "limit_count": limit and limit.count,
            "limit_total": limit and limit.total and exact_json.dumps(limit.total),
            "limit_of": limit and limit.of,
            "spot_check": rule.spot_check and exact_json.dumps(rule.spot_check),
            "spot_check_first": rule.spot_check and rule.spot_check_first,
            "standing_longest": standing and standing.longest,
            "standing_vary": standing and list(standing.vary),
            "standing_across_sessions": bool(standing and standing.across_sessions),
        }

    def _limit(self) -> Limit | None:
        if not self.limit_per:
            return None
        total = exact_json.loads(self.limit_total) if self.limit_total else None
        return Limit(self.limit_count, total, self.limit_of or None, per=self.limit_per)

    def _standing(self) -> StandingTerms | None:
        if not self.standing_longest:
            return None
        vary = tuple(self.standing_vary or ())
        return StandingTerms(self.standing_longest, vary, self.standing_across_sessions)


class PolicyCondition(models.Model):
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="conditions")
    path = models.TextField()
    op = models.CharField(max_length=10, choices=choices(Op))
    value = models.TextField(default="null")  # exact JSON

    class Meta:
        ordering = ["id"]
        verbose_name = "condition"

    def __str__(self) -> str:
        return f"{self.path} {self.op} {self.value}"

    @property
    def condition(self) -> Condition:
        return Condition(self.path, Op(self.op), exact_json.loads(self.value))


class EscalationStep(models.Model):
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="steps")
    team = models.ForeignKey(Group, models.PROTECT, related_name="escalation_steps")
    timeout = models.PositiveIntegerField()  # seconds

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Escalate to {self.team}"


class AlsoTeam(models.Model):
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="also_teams")
    team = models.ForeignKey(Group, models.PROTECT, related_name="+")
    approvals = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1), MaxValueValidator(MOST_APPROVALS)]
    )

    class Meta:
        ordering = ["id"]
        verbose_name = "further team"

    def __str__(self) -> str:
        return f"Also {self.team}"
