"""What an action's message says as things stand, and which buttons it has."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple, Self
from uuid import UUID

from django.conf import settings
from django.utils.text import Truncator, get_text_list

from approvals.audit import reviews
from approvals.delivery.transports import messages
from approvals.delivery.transports.channel import chat
from approvals.delivery.transports.slack import blocks, content, fields
from approvals.delivery.transports.slack.blocks import Block
from approvals.domain.states import CLOSED_LABELS, ActionStatus, Verdict
from approvals.formats.exact_json import Json
from approvals.formats.text import counted
from approvals.lifecycle import never_ran, obstacles
from approvals.models import Action, Notice
from approvals.reads import documents, wording

Message = dict[str, Json]  # `text` and `blocks`, as Slack's methods take them

# Otherwise Slack would look for names and addresses in `text`, and fetch what they lead to.
AS_WRITTEN: dict[str, Json] = {"parse": "none", "link_names": False}
NOT_UNFURLED: dict[str, Json] = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}

_SINCE_THE_DECISION: dict[str, str] = {
    ActionStatus.EXECUTING: "The agent is carrying it out.",
    ActionStatus.EXECUTED: "It was carried out.",
    ActionStatus.EXECUTE_FAILED: "Carrying it out failed.",
    ActionStatus.OUTCOME_UNKNOWN: "It may or may not have run.",
}
_RESTORED = "This was restored from a backup. It may have been decided, and have run, since that was made."


class Button(StrEnum):
    """Messages already sent depend on these values."""

    APPROVE = "approve"
    EDIT = "edit"  # or answer
    REJECT = "reject"
    CHANGES = "changes"
    OPEN = "open"


class Shown(NamedTuple):
    """What a button or a modal showed. After a restore, a revision's number alone could mean two things."""

    action_id: UUID
    revision: int
    content_id: UUID

    @classmethod
    def of(cls, action: Action) -> Self:
        return cls(action.id, action.revision, action.proposal_id or action.ask_id)

    @classmethod
    def read(cls, value: str) -> Self:
        """Raises `ValueError`."""
        action_id, revision, content_id = value.split()
        return cls(UUID(action_id), int(revision), UUID(content_id))

    def __str__(self) -> str:
        return " ".join(map(str, self))


def compose(action: Action, *, why_not: str = "") -> Message:
    """With `why_not`, it leaves out the content even if that seems to fit."""
    if action.erased_at:
        return _bare(action, f"{outcome(action)} Its content was erased.")
    parts, notes, buttons = [], list(_state(action)), []
    if not obstacles.to_deciding_in_chat(action):
        shown = content.Content([], why_not) if why_not else content.of(action)
        parts = shown.blocks
        if action.is_pending and shown.why_not:
            notes.append(f"Slack cannot show this faithfully, because {shown.why_not}. Decide it in hitl.")
        elif action.is_pending:
            buttons = offered(action)
            notes += _advice(action, buttons)
    return {
        "text": _headline(action),
        "blocks": [*heading(action), *parts, *map(blocks.paragraph, notes), _buttons(action, buttons)],
    }


def emptied(action: Action) -> Message:
    return _bare(action, "This action is no longer shown here.")


def with_title(message: Message, action: Action) -> Message:
    """For a new message, whose `text` is what a phone shows."""
    title = chat.TEXT.quote(Truncator(messages.entry(action, Notice.Reason.NEW).title).chars(150))
    escaped = title.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return message | {"text": f"{message['text']}: {escaped}"}


def notice(text: str) -> Message:
    """Our own words, with a link to the queue."""
    link = blocks.button("Open hitl", Button.OPEN, "queue", url=f"{settings.HITL_BASE_URL}/")
    return {"text": text, "blocks": [blocks.paragraph(text), {"type": "actions", "elements": [link]}]}


def digest(count: int) -> Message:
    return notice(
        f"Too many arrived at once to post them all. See the queue for {counted(count, 'more action')}."
    )


def heading(action: Action) -> list[Block]:
    """What any notification holds."""
    entry = messages.entry(action, Notice.Reason.NEW)
    facts = [fact for fact in entry.facts if action.is_pending or fact[0] != "Deadline"]
    return [blocks.paragraph(f"{_headline(action)}: “{entry.title}”", bold=True), blocks.facts(facts)]


def offered(action: Action) -> list[Button]:
    """For a pending action whose content is shown."""
    if obstacles.to_approving_without_passkey(action):
        return [Button.REJECT, Button.CHANGES]
    lacks_an_answer = action.is_question and action.current.answer is None
    approving = [Button.APPROVE] * (not lacks_an_answer) + [Button.EDIT] * bool(fields.of(action))
    return [*approving, Button.REJECT, Button.CHANGES]


def label(button: Button, action: Action) -> str:
    if button == Button.EDIT:
        return "Answer" if action.is_question else "Edit and approve"
    return "Request changes" if button == Button.CHANGES else button.capitalize()


def outcome(action: Action) -> str:
    """Who settled it and when, and what has happened since."""
    sentences = []
    if action.verdict and action.settled_at:
        who = get_text_list(list(reviews.decided_by(action)), "and")
        if action.decided_by_type == "policy":
            who = f"the policy “{action.decided_by_name}”"
        edits = ", with edits," * action.was_edited
        sentences.append(f"{_verdict(action)} by {who}{edits} at {messages.utc(action.settled_at)}.")
    if action.closed_reason and action.closed_at:
        sentences.append(f"{CLOSED_LABELS[action.closed_reason]} at {messages.utc(action.closed_at)}.")
    if action.never_ran:
        sentences.append(never_ran.IN_WORDS[action.never_ran])
    elif action.status in _SINCE_THE_DECISION:
        sentences.append(_SINCE_THE_DECISION[action.status])
    return " ".join(sentences)


def _headline(action: Action) -> str:
    if action.is_pending:
        return "Answer needed" if action.is_question else "Approval needed"
    return CLOSED_LABELS[action.closed_reason] if action.closed_reason else _verdict(action)


def _verdict(action: Action) -> str:
    if action.verdict != Verdict.APPROVE:
        return "Changes requested" if action.changes_requested else "Rejected"
    return "Answered" if action.is_question else "Approved"


def _state(action: Action) -> Iterator[str]:
    if not action.is_pending:
        yield outcome(action)
        return
    if action.step:
        yield f"Escalated to {action.rule.step(action.step).team}."
    if action.approvals_needed > 1:
        so_far = f"Approved so far by {get_text_list(list(action.approvers), 'and')}. " * bool(
            action.approvers
        )
        yield f"{so_far}Approvals still missing: {wording.missing(action)}."
    if action.restored_at:
        yield _RESTORED


def _advice(action: Action, buttons: list[Button]) -> Iterator[str]:
    if action.revises_id:
        yield "This replaces an earlier action."
    if action.owner:
        yield f"The agent's owner is {action.owner}."
    if recommendation := action.asked.recommendation:
        yield f"The agent recommends that you {recommendation.verdict} it."
    if action.rule.confirm:
        yield "Approving this needs a passkey, so it is done in hitl."
    elif Button.APPROVE not in buttons and Button.EDIT not in buttons:
        yield "Its answer does not fit a form in Slack. Answer it in hitl."


def _buttons(action: Action, buttons: list[Button]) -> Block:
    value = str(Shown.of(action))
    styles = {Button.APPROVE: {"style": "primary"}, Button.REJECT: {"style": "danger"}}
    deciding = [blocks.button(label(one, action), one, value, **styles.get(one, {})) for one in buttons]
    link = blocks.button("Open in hitl", Button.OPEN, value, url=documents.inbox_url(action))
    return {"type": "actions", "elements": [*deciding, link]}


def _bare(action: Action, text: str) -> Message:
    """Nothing that an agent wrote."""
    return {"text": "An action in hitl", "blocks": [blocks.paragraph(text), _buttons(action, [])]}
