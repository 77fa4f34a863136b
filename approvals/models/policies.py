"""Policies as admins edit them. `config.policies.publish` turns one into the rule that is applied."""

from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from approvals import limits
from approvals.domain.policies import (
    DEFAULT_TIMEOUT_S,
    MOST_APPROVALS,
    Condition,
    Decide,
    OnTimeout,
    Op,
    Rule,
    Step,
)
from approvals.formats import exact_json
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
        """The rule that this row, its conditions and its steps describe."""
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
        )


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
