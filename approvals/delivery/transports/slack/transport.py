"""Posts and updates messages, and records what each now shows."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from approvals import clock
from approvals.db.transactions import write_transaction
from approvals.delivery.transports.base import NotNeeded, Send, SendResult, Transport, in_thread
from approvals.delivery.transports.slack import api, message, schedule
from approvals.delivery.transports.slack.api import SlackError
from approvals.delivery.transports.slack.message import Message
from approvals.models import Action, Delivery, SlackConversation, SlackMessage

State = SlackMessage.State

NOT_INVITED = {"not_in_channel", "channel_not_found"}  # the second, if it is private

_LONGEST_PAUSE_S = 60  # a whole lane waits behind a retry
_REFUSED_BLOCKS = {"invalid_blocks", "msg_too_long", "msg_blocks_too_long"}
_MESSAGE_IS_LOST = {"message_not_found", "cant_update_message", "edit_window_closed"}
_CONVERSATION_IS_LOST = {*NOT_INVITED, "is_archived", "is_inactive"}


class _Drawn(NamedTuple):
    """What a message shows."""

    chain_length: int = 0
    is_emptied: bool = False
    ts: str = ""


class SlackTransport(Transport):
    medium = Delivery.Medium.SLACK
    max_open = 2  # a conversation's lanes

    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        return delivery.receiver, delivery.endpoint

    def address(self, delivery: Delivery) -> str:
        return schedule.conversation_id_of(delivery)

    def prepare(self, delivery: Delivery) -> Send:
        if not settings.HITL_SLACK_ENABLED:
            raise NotNeeded("Slack's tokens are not set.")
        conversation = schedule.conversation_id_of(delivery)
        if not (action := delivery.action):
            digest = message.digest(len(delivery.mentions))
            return in_thread(delivery, partial(_attempt, partial(post, conversation), [digest], _Drawn()))
        is_post = delivery.event_type == schedule.POST
        row = schedule.message_of(delivery).filter(state=State.WAITING if is_post else State.STALE).first()
        if not row or (is_post and not schedule.is_wanted(row)):
            raise NotNeeded("What it is about has been dealt with.")
        is_emptied = not (is_post or action.erased_at or schedule.belongs(action, conversation))
        whole = (message.compose(action, why_not=why) for why in ("", "Slack refused it"))
        drafts = [message.emptied(action)] if is_emptied else list(whole)
        if is_post:
            drafts = [message.with_title(draft, action) for draft in drafts]
        send = partial(post, conversation) if is_post else partial(update, conversation, row.ts or "")
        return in_thread(delivery, partial(_attempt, send, drafts, _Drawn(action.chain_length, is_emptied)))

    def pause_after(self, result: SendResult, usual_s: float) -> float:
        return max(result.retry_after_s, min(usual_s, _LONGEST_PAUSE_S))

    def after_attempt(self, delivery: Delivery, result: SendResult, at: datetime) -> None:
        conversation = schedule.lock(schedule.conversation_id_of(delivery))
        is_update = delivery.event_type == schedule.UPDATE
        if isinstance(result.sent, _Drawn) and delivery.action_id:
            _record_shown(conversation, delivery.action_id, result.sent)
        elif is_update and _is_lost(conversation, result):
            schedule.message_of(delivery).update(state=State.ABSENT)
        asked = timedelta(seconds=result.retry_after_s)
        if is_update:
            conversation.next_update_at = at + max(asked, schedule.UPDATE_GAP)
        else:
            conversation.next_post_at = at + max(asked, schedule.POST_GAP)
        if result.succeeded:
            conversation.last_sent_at, conversation.last_error = at, ""
        elif not (asked or result.code == "message_not_found"):  # someone deleted it
            conversation.last_error = result.summary
        conversation.save()
        schedule.advance(conversation)


def post(conversation: str, what: Message) -> str:
    """The new message's `ts`."""
    options = message.AS_WRITTEN | message.NOT_UNFURLED
    return str(api.call("chat.postMessage", channel=conversation, **what, **options)["ts"])


def update(conversation: str, ts: str, what: Message) -> str:
    api.call("chat.update", channel=conversation, ts=ts, **what, **message.AS_WRITTEN)
    return ts


def send_test(conversation_id: str) -> None:
    """Bypasses the outbox, since an admin is waiting for the result. Raises `SlackError`."""
    post(conversation_id, message.notice("A test from hitl. This conversation works."))
    with write_transaction():
        conversation = schedule.lock(conversation_id)
        conversation.last_sent_at, conversation.last_error = clock.now(), ""
        conversation.next_post_at = clock.now() + schedule.POST_GAP
        conversation.save()


def _attempt(send: Callable[[Message], str], drafts: list[Message], drawn: _Drawn) -> SendResult:
    """Slack has limits that it does not state, so a message that it refuses gives way to a plainer one."""
    try:
        return SendResult(True, "Slack accepted it", sent=drawn._replace(ts=send(drafts[0])))
    except SlackError as error:
        if error.code in _REFUSED_BLOCKS and drafts[1:]:
            return _attempt(send, drafts[1:], drawn)
        return SendResult(False, str(error), code=error.code, retry_after_s=error.retry_after_s)


def _is_lost(conversation: SlackConversation, result: SendResult) -> bool:
    """While a team has the conversation, its admin is warned and can put things right."""
    if result.code in _CONVERSATION_IS_LOST:
        return not conversation.teams.exists()
    return result.code in _MESSAGE_IS_LOST


def _record_shown(conversation: SlackConversation, action_id: UUID, drawn: _Drawn) -> None:
    conversation.messages.filter(action=action_id, ts=None).delete()
    # The row is locked before the action is read, so an erasure is either seen here or sees the row.
    shown = {"action_id": action_id, "shown_length": drawn.chain_length, "state": State.SHOWN}
    row, _ = conversation.messages.update_or_create(ts=drawn.ts, defaults=shown)
    action = Action.objects.only("chain_length", "closed_at", "status").get(id=action_id)
    if action.chain_length != row.shown_length:
        row.state = State.STALE
    elif not action.is_pending:
        row.state = State.FINAL if action.closed_at else State.SETTLED
    elif drawn.is_emptied:
        row.state = State.EMPTIED
    row.save()
