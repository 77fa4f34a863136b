"""What is left of the bounds on approving with nobody asked."""

from decimal import Decimal

from django.conf import settings
from django.db import models
from django.db.models import Q

from approvals import limits
from approvals.domain.allowances import Bound, Tally
from approvals.domain.conditions import Condition
from approvals.formats import exact_json
from approvals.formats.exact_json import Number
from approvals.models.base import new_id


class PolicyState(models.Model):
    """What a policy keeps through edits and renames, and finds again if it is removed and comes back."""

    name = models.CharField(max_length=limits.NAME_CHARACTERS, unique=True, null=True)
    version = models.PositiveIntegerField(default=0)  # the latest, so that no number is used twice
    suspended_at = models.DateTimeField(null=True)
    suspended_by = models.ForeignKey("Action", models.PROTECT, null=True, db_index=False, related_name="+")
    trusted_after = models.BigIntegerField(default=0)  # spot checks up to this id earn nothing

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name or ""


class Usage(models.Model):
    """One approval under a limit. The tallies run on from row to row, so two rows give any window's."""

    state = models.ForeignKey(PolicyState, models.PROTECT, db_index=False, related_name="usage")
    agent = models.ForeignKey("Agent", models.PROTECT, db_index=False, related_name="+")
    at = models.DateTimeField()
    number = models.BigIntegerField()  # from 1
    total_before = models.TextField()  # decimals as text, which SQLite would otherwise round
    total_after = models.TextField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="usage_by_time", fields=["state", "agent", "at", "number"])]
        constraints = [models.UniqueConstraint(name="usage_in_turn", fields=["state", "agent", "number"])]

    def __str__(self) -> str:
        return f"Approval {self.number} for {self.agent_id}"

    @property
    def before(self) -> Tally:
        return Tally(self.number - 1, Decimal(self.total_before))

    @property
    def after(self) -> Tally:
        return Tally(self.number, Decimal(self.total_after))


class SpotCheck(models.Model):
    """A spot check that earned trust or lost it. Rows are only added, so no lock guards them."""

    state = models.ForeignKey(PolicyState, models.PROTECT, db_index=False, related_name="+")
    agent = models.ForeignKey("Agent", models.PROTECT, db_index=False, related_name="+")
    version = models.PositiveIntegerField()  # of the policy
    passed = models.BooleanField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="spot_check_latest", fields=["state", "agent", "id"])]

    def __str__(self) -> str:
        return f"Spot check of {self.agent_id}"


class StandingApproval(models.Model):
    """A person's approval of the like of one action, for a while."""

    noun = "standing approval"

    class Ending(models.TextChoices):
        USED_UP = "used_up", "It was used up"
        REVOKED = "revoked", "It was revoked"
        GIVER_LEFT = "giver_left", "Its giver can no longer decide"
        POLICY_CHANGED = "policy_changed", "The policy changed"
        AGENT_PAUSED = "agent_paused", "The agent was paused"
        RESTORED = "restored", "A backup was restored"
        ERASED = "erased", "The action that gave it was erased"

    id = models.UUIDField(primary_key=True, default=new_id)
    action = models.ForeignKey("Action", models.PROTECT, db_index=False, related_name="+")  # that gave it
    audience = models.ForeignKey("Audience", models.PROTECT, db_index=False, related_name="+")
    giver = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    granted_by = models.CharField(max_length=150)
    created_at = models.DateTimeField()

    agent = models.ForeignKey("Agent", models.PROTECT, db_index=False, related_name="+")
    state = models.ForeignKey(PolicyState, models.PROTECT, db_index=False, related_name="+")
    version = models.PositiveIntegerField()  # of the policy
    likeness = models.CharField(max_length=64)
    when = models.TextField()  # exact JSON

    expires_at = models.DateTimeField()
    uses = models.PositiveIntegerField()
    total = models.TextField(null=True)
    of = models.TextField(null=True)
    used = models.PositiveIntegerField(default=0)
    spent = models.TextField(default="0")

    ended_at = models.DateTimeField(null=True)  # stays empty if its time runs out
    ending = models.CharField(max_length=20, null=True, choices=Ending)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(
                name="standing_to_use", fields=["agent", "likeness", "expires_at"], condition=Q(ended_at=None)
            ),
            models.Index(name="standing_open", fields=["expires_at"], condition=Q(ended_at=None)),
        ]
        constraints = [
            models.CheckConstraint(name="standing_within_uses", condition=Q(used__lte=models.F("uses")))
        ]

    def __str__(self) -> str:
        return f"Standing approval of {self.granted_by}"

    @property
    def conditions(self) -> list[Condition]:
        return list(map(Condition.from_stored, exact_json.loads(self.when)))

    @property
    def bound(self) -> Bound:
        return Bound(self.uses, None if self.total is None else Number(self.total), self.of)

    @property
    def tally(self) -> Tally:
        return Tally(self.used, Decimal(self.spent))
