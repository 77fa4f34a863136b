"""What a click, a submitted modal or the slash command does. Each is committed before it is acknowledged."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from django.conf import settings

from approvals import lifecycle
from approvals.config import slack
from approvals.config.slack import SlackUser
from approvals.db.transactions import write_transaction
from approvals.delivery.transports.slack import api, blocks, content, message, schedule, transport
from approvals.delivery.transports.slack.message import Button, Shown
from approvals.domain.actors import CHAT, Actor
from approvals.domain.inputs import Decision
from approvals.errors import Conflict, Forbidden, NotFound, Refusal
from approvals.formats.exact_json import Json
from approvals.lifecycle import obstacles
from approvals.models import Action, SlackClick, SlackMessage
from approvals.reads import queries
from approvals.security import access
from approvals.web.slack import modals

Payload = Mapping[str, Json]

_LINK = re.compile(r"\W*link\W+(.+)", re.IGNORECASE | re.DOTALL)


class Answer(NamedTuple):
    acknowledgement: dict[str, Json] | None = None
    then: Callable[[], object] | None = None  # a call to Slack, to make once it is acknowledged


class _Repeated(Refusal):
    pass


@dataclass(frozen=True)
class _Press:
    """A button, or the modal that it opened."""

    id: str
    user: SlackUser
    button: Button
    shown: Shown
    conversation: str
    ts: str

    @property
    def metadata(self) -> str:
        return f"{self.conversation} {self.ts} {self.shown}"

    def tell(self, text: str) -> None:
        """In private."""
        said = _said(text) | message.AS_WRITTEN
        api.call("chat.postEphemeral", channel=self.conversation, user=self.user.id, **said)


def answer(kind: str, payload: Payload) -> Answer:
    """`kind` is the envelope's type. Whatever is not one of ours is acknowledged and ignored."""
    if kind == "slash_commands":
        return Answer({"response_type": "ephemeral", **_said(_link(payload))})
    try:
        press = _read(payload)
    except (KeyError, IndexError, ValueError):
        return Answer()
    if payload["type"] == "view_submission":
        return _submit(press, payload["view"]["state"]["values"])
    return _click(press, payload["trigger_id"])


def _read(payload: Payload) -> _Press:
    user = SlackUser(payload["user"].get("team_id") or payload["team"]["id"], payload["user"]["id"])
    if payload["type"] == "view_submission":
        view = payload["view"]
        button, (conversation, ts, value) = view["callback_id"], view["private_metadata"].split(" ", 2)
        # Slack sends a trigger with a submission too, but its reference does not promise one.
        deed = [payload.get("trigger_id"), view["id"], view["state"]]
    else:
        button, value = payload["actions"][0]["action_id"], payload["actions"][0]["value"]
        conversation, ts = payload["container"]["channel_id"], payload["container"]["message_ts"]
        deed = [payload["trigger_id"]]
    # A repeat can come in a new envelope, but Slack makes a trigger for each thing that a person does.
    press_id = hashlib.sha256(json.dumps([user, deed], sort_keys=True).encode()).hexdigest()
    return _Press(press_id, user, Button(button), Shown.read(value), conversation, ts)


def _click(press: _Press, trigger_id: str) -> Answer:
    if not (clicked := Action.objects.filter(id=press.shown.action_id).first()):
        return _disown(press)
    _mend(press, clicked)
    try:
        if press.button == Button.APPROVE:
            return _confirm(press, _decide_once(press, lambda _: {"verdict": "approve"}))
        if press.button == Button.OPEN:
            return Answer()
        _, action = _admit(press)
        view = modals.build(press.button, action, press.metadata)
        return Answer(then=partial(_open, press, trigger_id, view))
    except _Repeated:
        return Answer()
    except Refusal as refusal:
        return Answer(then=partial(press.tell, f"Your click decided nothing. {refusal.message}"))


def _submit(press: _Press, values: modals.Values) -> Answer:
    try:
        return _confirm(press, _decide_once(press, partial(modals.read, press.button, values=values)))
    except Refusal as refusal:
        return Answer(modals.errors(refusal, values))


def _decide_once(press: _Press, fields_for: Callable[[Action], dict[str, Json]]) -> Action | None:
    """None if this very press was accepted before. One that was refused stays so, whatever has changed."""
    with write_transaction():
        click, is_new = SlackClick.objects.get_or_create(id=press.id)
        if click.was_accepted:
            return None
        if not is_new:
            raise _Repeated("That was not accepted. Try it again.")
        try:
            actor, action = _admit(press)
            decision = Decision.read(fields_for(action) | {"revision": press.shown.revision})
            action = lifecycle.decide_action(actor=actor, action_id=action.id, decision=decision)
        except Refusal as error:
            refusal = error
        else:
            click.was_accepted = True
            click.save()
            return action
    raise refusal


def _admit(press: _Press) -> tuple[Actor, Action]:
    """The person and the action, if the message would offer this button now, over the same content.

    As on the desk, this only spares someone a form that would be refused: `lifecycle` checks them again.
    """
    if not (user := slack.linked_user(press.user)):
        why = "Your Slack user is not linked to hitl, or a new password has ended the link."
        raise Forbidden(f"{why} Link it at {_link_page()}")
    actor = access.person(user, channel=CHAT)
    try:
        action = queries.get(Action, actor, press.shown.action_id)
    except NotFound:
        raise Forbidden(f"Your account, {actor.name}, is not in a team that decides this.") from None
    access.require_reviewer(actor, action, "decide this")
    if not action.is_pending:
        raise Conflict(f"This action is already settled. {message.outcome(action)}")
    obstacle = obstacles.to_deciding_by(actor, action)
    if press.button in {Button.APPROVE, Button.EDIT}:
        obstacle = obstacle or obstacles.to_approving_as(actor, action)
        obstacle = obstacle or obstacles.to_approving_without_passkey(action)
    if obstacle:
        raise obstacle.refusal(action)
    if press.shown != Shown.of(action):
        raise Conflict("This action has changed since you were shown it. Read its message again.")
    if content.of(action).why_not or press.button not in message.offered(action):
        raise Conflict("That cannot be done in Slack. Open the action in hitl.")
    return actor, action


def _confirm(press: _Press, action: Action | None) -> Answer:
    """A settled action's message says enough."""
    if action and action.is_pending:
        so_far = f"{action.quorum.given} of {action.approvals_needed}"
        return Answer(then=partial(press.tell, f"Your approval counts: it has {so_far} so far."))
    return Answer()


def _open(press: _Press, trigger_id: str, view: blocks.Block) -> None:
    try:
        api.call("views.open", trigger_id=trigger_id, view=view)
    except api.SlackError as error:
        if error.code != "exchanged_trigger_id":  # a repeat, and the form is open already
            press.tell(f"The form could not be opened, so try again or open the action in hitl. {error}.")


def _mend(press: _Press, action: Action) -> None:
    """Redraws the clicked message, unless it is known to show its action as it stands."""
    known = SlackMessage.objects.filter(conversation=press.conversation, ts=press.ts).first()
    is_dead = press.button != Button.OPEN and not (action.is_pending and press.shown == Shown.of(action))
    if is_dead or not known or known.shown_length != action.chain_length:
        schedule.mend(action, press.conversation, press.ts)


def _disown(press: _Press) -> Answer:
    """For a message about an action that came after the backup which was restored."""
    if SlackMessage.objects.filter(conversation=press.conversation, ts=press.ts).exists():
        return Answer()
    gone = message.notice("hitl has no record of this action, so it cannot be decided.")
    return Answer(then=partial(transport.update, press.conversation, press.ts, gone))


def _link(command: Payload) -> str:
    user = SlackUser(command["team_id"], command["user_id"])
    if typed := _LINK.fullmatch(command.get("text", "")):
        try:
            linked = slack.link(user, command.get("user_name", ""), typed[1])
        except Refusal as refusal:
            return f"{refusal.message} See {_link_page()}"
        return f"You now decide in Slack as {linked.username}. If that is not your account, tell an admin."
    if known := slack.linked_user(user):
        return f"You decide in Slack as {known.username}. To change that, see {_link_page()}"
    return f"To decide in Slack, get a code at {_link_page()}"


def _said(text: str) -> message.Message:
    """A refusal can quote an agent, so only our own page is made a link."""
    words, page, _ = text.partition(_link_page())
    block = blocks.paragraph(words[: blocks.LONGEST_TEXT // 2])
    if page:
        block["elements"][0]["elements"].append({"type": "link", "url": page})
    return {"text": "A reply from hitl", "blocks": [block]}


def _link_page() -> str:
    return f"{settings.HITL_BASE_URL}/{slack.LINK_PATH}"
