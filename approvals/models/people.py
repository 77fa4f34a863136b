"""Agents, keys, audiences and working hours. People are Django's users, and teams its groups."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q

from approvals import clock, keyring, limits
from approvals.domain import audiences
from approvals.domain.audiences import Route
from approvals.domain.fields import name_mistake
from approvals.domain.working_hours import WorkingHours
from approvals.models.ciphertexts import CiphertextField

DOT_NAMES = (".", "..")  # in an address, a browser reads these as folders


def validate_name(name: str) -> None:
    if message := name_mistake(name):
        raise ValidationError(f"A name {message}.")


def new_seed() -> str:
    return secrets.token_hex(16)


class Agent(models.Model):
    """Policies and the audit record know an agent by its name, so the name never changes."""

    name = models.CharField(primary_key=True, max_length=limits.NAME_CHARACTERS, validators=[validate_name])
    description = models.CharField(max_length=500, blank=True)
    is_active = models.BooleanField("active", default=True, help_text="An inactive agent's keys are refused.")
    most_pending = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Past this many pending actions, the agent must wait to park more. Empty for no limit.",
    )
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The person for whom it acts, unless an action names another. The agent cannot change it.",
    )
    created_at = models.DateTimeField(default=clock.now, editable=False)
    paused_at = models.DateTimeField(null=True, editable=False)
    paused_by = models.CharField(max_length=150, null=True, editable=False)
    resumed_at = models.DateTimeField(null=True, editable=False)  # when its last pause ended

    # A webhook secret is derived from its seed and the secret key, so the database alone does not hold it.
    secret_seed = models.CharField(max_length=32, default=new_seed, editable=False)
    previous_secret_seed = models.CharField(max_length=32, null=True, editable=False)
    secret_rotated_at = models.DateTimeField(null=True, editable=False)
    encrypted_secrets = CiphertextField(default="", db_default="", editable=False)  # by seed; of earlier keys

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self._state.adding and self.name in DOT_NAMES:
            raise ValidationError(
                {"name": f"“{self.name}” means a folder in an address. Choose another name."}
            )

    @property
    def owner_name(self) -> str | None:
        return self.owner.username if self.owner_id and self.owner else None  # the id is quicker to ask

    def was_paused_since(self, moment: datetime) -> bool:
        return bool(self.paused_at or (self.resumed_at and self.resumed_at >= moment))

    @property
    def webhook_secret(self) -> str:
        return self.webhook_secret_of(self.secret_seed)

    def webhook_secret_of(self, seed: str) -> str:
        return keyring.decrypt_table(self.encrypted_secrets).get(seed) or keyring.webhook_secret(seed)


class Key(models.Model):
    """An API key of an agent or a person. Only its digest is stored."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(max_length=12, editable=False)
    label = models.CharField(max_length=100, blank=True)
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="keys")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="keys"
    )
    read_only = models.BooleanField("read-only", default=False, db_default=False)
    created_at = models.DateTimeField(default=clock.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="key_has_one_owner",
                condition=Q(agent__isnull=True, user__isnull=False)
                | Q(agent__isnull=False, user__isnull=True),
                violation_error_message="A key belongs to either an agent or a person.",
            ),
            # What an agent reads includes its webhook secret and its receipts, which are powers.
            models.CheckConstraint(
                name="key_read_only_of_a_person",
                condition=Q(read_only=False) | Q(agent__isnull=True),
                violation_error_message="Only a person's key can be read-only.",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def state(self) -> Literal["valid", "revoked", "expired", "owner_inactive"]:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= clock.now():
            return "expired"
        owner = self.agent or self.user
        return "valid" if owner and owner.is_active else "owner_inactive"

    @staticmethod
    def digest_of(token: str) -> str:
        # A key is 256 random bits, so a fast hash is enough.
        return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()


class Audience(models.Model):
    """A list of teams, or of single members, that something is routed to.

    There are few, and an action points at one, so the queue filters on a column instead of a join.
    Policies and audiences know a team by its name, so a team's name never changes.
    """

    key = models.TextField(primary_key=True)  # see `domain.audiences`
    teams = models.ManyToManyField(Group, related_name="audiences")  # those that are in it whole

    def __str__(self) -> str:
        return ", ".join(audiences.teams_in(self.key))

    @classmethod
    def ensure(cls, teams: Iterable[str]) -> str:
        """The key of the audience of these teams, creating it and any missing team."""
        return cls.ensure_routes(audiences.to_teams(teams))

    @classmethod
    def ensure_routes(cls, routes: Iterable[Route]) -> str:
        audience, created = cls.objects.get_or_create(key=audiences.key_of(routes))
        for name, user_id in audiences.routes_in(audience.key) if created else ():
            team, _ = Group.objects.get_or_create(name=name)
            if user_id:
                audience.members.create(team=team, user_id=user_id)
            else:
                audience.teams.add(team)
        return audience.key

    @classmethod
    def of_team(cls, name: str) -> "models.QuerySet[Audience]":
        """Those with the team, or with a member as one of that team. It says nothing of who may see them."""
        whole = cls.teams.through.objects.filter(group__name=name).values("audience")
        in_part = AudienceMember.objects.filter(team__name=name).values("audience")
        return cls.objects.filter(Q(key__in=whole) | Q(key__in=in_part))


class AudienceMember(models.Model):
    """A person who is in an audience without their teammates, for as long as they are in that team."""

    audience = models.ForeignKey(Audience, models.CASCADE, related_name="members")
    team = models.ForeignKey(Group, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.user} of {self.team}"


class TeamHours(models.Model):
    """When a team works. A team without a row always does."""

    team = models.OneToOneField(Group, models.CASCADE, primary_key=True, related_name="+")
    timezone = models.CharField(max_length=100)
    hours = models.JSONField(default=list)
    holidays = models.JSONField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Working hours of {self.team}"

    @property
    def working_hours(self) -> WorkingHours:
        return WorkingHours.from_stored(vars(self))


class LinkSalts(models.Model):
    """Part of what a person's password links are signed with, so a new salt ends the earlier links.

    They are separate so that a stranger who asks for a reset cannot end an admin's invitation.
    """

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    invitation = models.CharField(max_length=32, default="")
    reset = models.CharField(max_length=32, default="")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Link salts of {self.user}"
