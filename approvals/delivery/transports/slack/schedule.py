"""What each conversation is sent next.

A conversation has two lanes, for posts and for updates, so that neither can starve the other. A lane has one
delivery in the outbox at a time, which is made when the one before has ended. That keeps Slack's pace across
processes, keeps a message's updates in order, and lets many changes to an action become one update.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from approvals import clock
from approvals.db.transactions import for_update, write_transaction
from approvals.domain.states import ActionStatus
from approvals.models import Action, Delivery, Notice, SlackConversation, SlackMessage
from approvals.realtime import wakeups

State = SlackMessage.State

POST, UPDATE, DIGEST = "slack.post", "slack.update", "slack.digest"  # the event types of deliveries

POST_GAP = timedelta(seconds=1)  # Slack takes a message a second in a conversation
UPDATE_GAP = timedelta(seconds=1.2)  # and 50 updates a minute
MOST_WAITING = 60  # of an action's priority or higher; past that, it is only counted in a digest

_DIGEST_GAP = timedelta(minutes=1)
_BATCH = 500
_UNSENT = (State.WAITING, State.OVERFLOW, State.STALE)


def catch_up(changed: Collection[UUID] | None = None, *, settled_too: bool = True) -> None:
    """Compares these actions, or all, with their messages, and keeps the lanes going."""
    new, outdated = _unposted(), _outdated(settled_too)
    behind: set[str] = set()
    if changed is not None:
        new, outdated = new.filter(id__in=changed), outdated.filter(action__in=changed)
        # One may be just being recorded as up to date, which shows only once its conversation is locked.
        unsent = SlackMessage.objects.filter(action__in=changed, state__in=[State.WAITING, State.STALE])
        behind.update(unsent.values_list("conversation", flat=True))
    behind.update(outdated.values_list("conversation", flat=True))
    for conversation_id in sorted(
        {*new.values_list("destination", flat=True), *behind, *_with_an_idle_lane()}
    ):
        with write_transaction():
            conversation = lock(conversation_id)
            _line_up(conversation, new.filter(destination=conversation_id))
            if conversation_id in behind:  # which spares a long comparison under the lock
                outdated.filter(conversation=conversation).update(state=State.STALE)
            advance(conversation)


def mend(action: Action, conversation_id: str, ts: str) -> None:
    """Has a message that was clicked drawn again, even one that a crash or a restore left unrecorded."""
    with write_transaction():
        conversation = lock(conversation_id)
        message, is_new = conversation.messages.get_or_create(
            ts=ts, defaults={"action": action, "state": State.STALE}
        )
        if is_new:
            conversation.messages.filter(action=action, ts=None).delete()
        conversation.messages.filter(id=message.id).update(state=State.STALE)
        advance(conversation)


def lock(conversation_id: str) -> SlackConversation:
    return for_update(SlackConversation.objects.all()).get_or_create(id=conversation_id)[0]


def advance(conversation: SlackConversation) -> None:
    """Gives each idle lane its next delivery. The caller holds the conversation's lock."""
    busy = set(_in_outbox().filter(receiver=receiver(conversation.id)).values_list("event_type", flat=True))
    messages = conversation.messages.all()
    # Retention can erase thousands at once, and a decided action's buttons must not wait behind them.
    in_turn = messages.filter(state=State.STALE).order_by(F("action__erased_at").desc(nulls_first=True), "id")
    if UPDATE not in busy and (stale := in_turn.first()):
        _send(conversation, UPDATE, conversation.next_update_at, stale)
    if busy & {POST, DIGEST}:
        return
    wanted = _wanted().filter(destination=conversation.id, id=OuterRef("action"))
    messages.filter(~Exists(wanted), state__in=[State.WAITING, State.OVERFLOW]).delete()
    overflow = messages.filter(state=State.OVERFLOW)
    if conversation.next_digest_at <= clock.now() and overflow.exists():
        mentions = [(str(one), Notice.Reason.NEW) for one in overflow.values_list("action", flat=True)]
        overflow.update(state=State.ABSENT)
        conversation.next_digest_at = clock.now() + _DIGEST_GAP
        conversation.save(update_fields=["next_digest_at"])
        _send(conversation, DIGEST, conversation.next_post_at, mentions=mentions)
    elif first := messages.filter(state=State.WAITING).order_by("action__priority", "id").first():
        _send(conversation, POST, conversation.next_post_at, first)


def is_wanted(message: SlackMessage) -> bool:
    return _wanted().filter(destination=message.conversation_id, id=message.action_id).exists()


def belongs(action: Action, conversation_id: str) -> bool:
    """Whether that conversation may be shown it."""
    return _routed().filter(destination=conversation_id, id=action.id).exists()


def receiver(conversation_id: str) -> str:
    return f"slack:{conversation_id}"


def conversation_id_of(delivery: Delivery) -> str:
    return delivery.receiver.removeprefix("slack:")


def message_of(delivery: Delivery) -> QuerySet[SlackMessage]:
    return SlackMessage.objects.filter(id=delivery.endpoint.removeprefix("slack:"))


def backed_off(conversation_id: str) -> QuerySet[Delivery]:
    return _in_outbox().filter(receiver=receiver(conversation_id), lease=None, tries__gt=0)


def _routed() -> QuerySet[Any]:
    """Each action that is not one person's, with each team's conversation as `destination`."""
    shared = Action.objects.filter(audience__members=None)
    routed = shared.annotate(destination=F("audience__teams__slack__conversation"))
    return routed.filter(destination__isnull=False)


def _wanted() -> QuerySet[Any]:
    return _routed().filter(status=ActionStatus.PENDING)


def _unposted() -> QuerySet[Any]:
    its_message = SlackMessage.objects.filter(action=OuterRef("id"), conversation=OuterRef("destination"))
    return _wanted().filter(~Exists(its_message))


def _outdated(settled_too: bool) -> QuerySet[SlackMessage]:
    """Their action has changed since they were drawn, or whose their conversation is."""
    watched = SlackMessage.objects.filter(
        state__in=[State.SHOWN, State.EMPTIED, *[State.SETTLED] * settled_too]
    )
    is_theirs = Exists(_routed().filter(destination=OuterRef("conversation"), id=OuterRef("action")))
    has_moved = Q(~is_theirs, state=State.SHOWN) | Q(is_theirs, state=State.EMPTIED)
    return watched.filter(~Q(shown_length=F("action__chain_length")) | has_moved)


def _in_outbox() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__isnull=False, medium=Delivery.Medium.SLACK)


def _with_an_idle_lane() -> set[str]:
    """Those whose last delivery was dropped or given up, or whose next digest may be due."""
    unsent = SlackMessage.objects.filter(state__in=_UNSENT).values_list("conversation", "state").distinct()
    if not (lanes := {(one, state == State.STALE) for one, state in unsent}):
        return set()
    busy = {(to, what == UPDATE) for to, what in _in_outbox().values_list("receiver", "event_type")}
    return {one for one, is_update in lanes if (receiver(one), is_update) not in busy}


def _line_up(conversation: SlackConversation, new: QuerySet[Any]) -> None:
    waiting = conversation.messages.filter(state=State.WAITING, action__status=ActionStatus.PENDING)
    priorities = list(waiting.values_list("action__priority", flat=True))
    messages = []
    for priority, action_id in new.order_by("priority", "id").values_list("priority", "id").distinct():
        has_room = sum(one <= priority for one in priorities) < MOST_WAITING
        priorities += [priority] * has_room
        state = State.WAITING if has_room else State.OVERFLOW
        messages.append(SlackMessage(action_id=action_id, conversation=conversation, state=state))
    SlackMessage.objects.bulk_create(messages, _BATCH)


def _send(
    conversation: SlackConversation,
    event_type: str,
    not_before: datetime,
    message: SlackMessage | None = None,
    **fields: Any,
) -> None:
    now = clock.now()
    Delivery.objects.create(
        medium=Delivery.Medium.SLACK,
        event_type=event_type,
        action_id=message.action_id if message else None,
        receiver=receiver(conversation.id),
        endpoint=f"slack:{message.id if message else conversation.id}",
        created_at=now,
        due_at=max(now, not_before),
        **fields,
    )
    wakeups.publish([wakeups.Hint("deliveries")])
