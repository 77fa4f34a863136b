"""A team's Slack conversation, and the link between a person and their Slack user.

A link is made with a code that hitl shows to the signed-in person, and that they type in Slack. It goes that
way round so that there is nothing which a stranger could send to a reviewer to open.
"""

import hashlib
import re
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import Group, User
from django.utils.crypto import get_random_string

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import people
from approvals.config.teams import conversation_of, describe_team
from approvals.db.transactions import write_transaction
from approvals.domain.actors import CHAT, Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.policies import AUDITORS
from approvals.errors import Conflict, Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import SlackConversation, SlackLink, SlackLinkCode, SlackTeam
from approvals.security import access

LINK_PATH = "slack/"  # below the base URL
CODE_MINUTES = 10

_CODE_CHARACTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # twelve of them are 60 bits
_CONVERSATION = re.compile(r"(?:https://[\w.-]+/(?:archives|client/\w+)/)?([CG][A-Z0-9]{8,30})(?:[/?].*)?")


class SlackUser(NamedTuple):
    workspace: str
    id: str


def conversation_id(typed: str) -> str:
    """From the id itself, or a link to the conversation."""
    if not (found := _CONVERSATION.fullmatch(typed.strip())):
        raise Invalid.at(
            "slack",
            "must be a conversation's id, such as C0123456789, or a link to it from Slack's Copy link",
        )
    return found[1]


def set_conversation(team: Group, conversation: str, *, actor: Actor) -> None:
    """An empty one removes it."""
    if conversation and team.name == AUDITORS:
        raise Invalid.at("slack", f"{AUDITORS} only read the history, so nothing is sent to them")
    with write_transaction():
        lock_configuration()
        if conversation_of(team) == conversation:
            return
        before = describe_team(team)
        SlackTeam.objects.filter(team=team).delete()
        if conversation:
            SlackConversation.objects.get_or_create(id=conversation)
            SlackTeam.objects.create(team=team, conversation_id=conversation)
        record_configuration(
            ConfigEvent.TEAM_CHANGED, actor=actor, name=team.name, before=before, after=describe_team(team)
        )


def linked_user(slack_user: SlackUser) -> User | None:
    return User.objects.filter(
        slack_link__workspace=slack_user.workspace, slack_link__slack_user=slack_user.id
    ).first()


def new_code(user: User) -> str:
    """Any earlier code of theirs stops working."""
    code = "-".join(get_random_string(4, _CODE_CHARACTERS) for _ in range(3))
    fields = {"digest": _digest(code), "expires_at": clock.now() + timedelta(minutes=CODE_MINUTES)}
    with write_transaction():
        lock_configuration()
        people.require_same_password(user)
        SlackLinkCode.objects.update_or_create(user=user, defaults=fields)
    return code


def link(slack_user: SlackUser, slack_name: str, code: str) -> User:
    with write_transaction():
        lock_configuration()
        if user := linked_user(slack_user):
            raise Conflict(f"Your Slack user is linked to the hitl account {user.username} already.")
        unused = SlackLinkCode.objects.filter(expires_at__gt=clock.now(), user__slack_link=None)
        if not (found := unused.filter(digest=_digest(code)).first()):
            raise Invalid(f"That code is wrong, has been used, or is over {CODE_MINUTES} minutes old.")
        user = found.user
        actor = access.person(user, channel=CHAT)
        found.delete()
        made = SlackLink.objects.create(
            user=user,
            workspace=slack_user.workspace,
            slack_user=slack_user.id,
            slack_name=exact_json.storable(slack_name)[:100],
        )
        record_configuration(
            ConfigEvent.USER_SLACK_LINKED, actor=actor, name=user.username, after=_describe(made)
        )
    return user


def unlink(user: User, *, actor: Actor, cause: str = "asked") -> bool:
    """False if they had no link."""
    with write_transaction():
        lock_configuration()
        SlackLinkCode.objects.filter(user=user).delete()
        if not (found := SlackLink.objects.filter(user=user).first()):
            return False
        before = _describe(found) | {"cause": cause}
        record_configuration(ConfigEvent.USER_SLACK_UNLINKED, actor=actor, name=user.username, before=before)
        found.delete()
    return True


def _describe(one: SlackLink) -> dict[str, Json]:
    return {"workspace": one.workspace, "slack_user": one.slack_user, "slack_name": one.slack_name}


def _digest(code: str) -> str:
    """Whatever its letter case, and the dashes, spaces or formatting that came with it."""
    return hashlib.sha256(re.sub("[^A-Z0-9]", "", code.upper()).encode()).hexdigest()
