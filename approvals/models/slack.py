"""Where Slack is sent to, what was sent there, and who is who. No row holds an action's content."""

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q

from approvals import clock


class SlackConversation(models.Model):
    """It outlasts its teams, since its messages do. Its lock is held to change what is to be sent there."""

    id = models.CharField(primary_key=True, max_length=40)  # Slack's
    next_post_at = models.DateTimeField(default=clock.now)
    next_update_at = models.DateTimeField(default=clock.now)
    next_digest_at = models.DateTimeField(default=clock.now)
    last_sent_at = models.DateTimeField(null=True)
    last_error = models.TextField(default="")  # empty unless the last attempt failed

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id


class SlackTeam(models.Model):
    """A team's conversation. Teams may share one."""

    team = models.OneToOneField(Group, models.CASCADE, primary_key=True, related_name="slack")
    conversation = models.ForeignKey(SlackConversation, models.PROTECT, related_name="teams")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.team} in {self.conversation_id}"


class SlackMessage(models.Model):
    """An action's message in one conversation. A crash can leave it two."""

    class State(models.TextChoices):
        WAITING = "waiting"  # to be posted
        OVERFLOW = "overflow"  # to be counted in a digest, since too many were waiting
        SHOWN = "shown"  # and watched, since its action is pending
        EMPTIED = "emptied"  # likewise, but the conversation is not for its teams now
        SETTLED = (
            "settled"  # watched less closely, since an answer or an unclaimed approval stays so for good
        )
        STALE = "stale"  # to be updated
        FINAL = "final"  # only erasure can change it
        ABSENT = "absent"  # never posted, or no longer there

    action = models.ForeignKey("Action", models.PROTECT, related_name="slack_messages")
    conversation = models.ForeignKey(
        SlackConversation, models.PROTECT, db_index=False, related_name="messages"
    )
    ts = models.CharField(max_length=40, null=True)  # what Slack knows it by, once it is posted
    state = models.CharField(max_length=10, choices=State)
    shown_length = models.PositiveIntegerField(default=0)  # of its action's chain, when it was composed

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="slack_message_by_state", fields=["state", "conversation"])]
        constraints = [
            models.UniqueConstraint(
                name="slack_message_once", fields=["conversation", "ts"], condition=Q(ts__isnull=False)
            )
        ]

    def __str__(self) -> str:
        return f"Message in {self.conversation_id} about {self.action_id}"


class SlackLink(models.Model):
    """Who a person is in Slack. Nothing else links the two: no name, no address."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="slack_link"
    )
    workspace = models.CharField(max_length=40)
    slack_user = models.CharField(max_length=40)
    slack_name = models.CharField(max_length=100)  # when it was linked, for people to recognise it by
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(name="slack_link_once", fields=["workspace", "slack_user"])]

    def __str__(self) -> str:
        return f"@{self.slack_name} ({self.slack_user} in {self.workspace})"


class SlackLinkCode(models.Model):
    """The code that a person was last shown, until they type it in Slack. Only its digest is stored."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Slack code of {self.user}"


class SlackClick(models.Model):
    """A click or a submitted form that has had its answer, so that a repeat of it decides nothing."""

    id = models.CharField(primary_key=True, max_length=64)  # a digest of Slack's id for it
    was_accepted = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Click {self.id}"


class SlackListener(models.Model):
    """What one process last said of its connection to Slack."""

    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField()
    error = models.TextField()  # empty while it is connected

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.error or "Connected"
