"""Calls Apprise. A channel's URL is a secret, so none of Apprise's messages is passed on."""

import json
import logging
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from django.conf import settings

from approvals.delivery.transports.base import SendResult, failure
from approvals.delivery.transports.channel import causes, chat
from approvals.delivery.transports.messages import Message

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

# These read Markdown in what Apprise takes to be plain text, and so does not escape.
_MARKDOWN_ANYWAY = {"discord", "fluxer", "guilded", "mattermost", "revolt", "stoat", "zulip"}
_NTFY_BYTES = 4095  # the server turns a longer message into an attachment
_NTFY_JSON_BYTES = 7500  # Apprise does the same at 8,000, counting the topic and the heading
_RETRIES_PER_CHAT = 2
_RETRY_PAUSE_S = 1.0


@cache
def load() -> "AppriseAsset":
    """Imports Apprise and its plugins, which takes about half a second."""
    causes.keep_urls_out_of_logs()
    import apprise

    # With no timeout of its own, Apprise sends on the caller's thread instead of in a pool.
    asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, image_url_mask="", image_url_logo="")
    asset.http_redirects = False  # or the 200 of a sign-in page would count as delivery
    asset.app_id = asset.app_desc = "hitl"
    asset.app_url = settings.HITL_BASE_URL
    apprise.Apprise.instantiate("json://localhost", asset=asset)  # the first use loads every plugin
    return asset


def service_name(url: str) -> str | None:
    """Such as "Slack". None if Apprise cannot use the URL."""
    service = _service(url)
    return None if service is None else str(service.service_name)


def send(url: str | None, message: Message) -> SendResult:
    if url is None:
        return failure("Its URL was stored under another HITL_SECRET_KEY, and must be entered again")
    if (service := _service(url)) is None:
        return failure("Apprise cannot use its URL")
    from apprise import Apprise, NotifyFormat

    if service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        form, dialect = NotifyFormat.MARKDOWN, chat.MARKDOWN
    else:
        reads_markdown = str(service.service_name).lower() in _MARKDOWN_ANYWAY
        form, dialect = NotifyFormat.TEXT, chat.ESCAPED if reads_markdown else chat.TEXT
    body = chat.render(message, dialect, partial(_fits, service, message.heading))
    reached = _retry_each_chat(service) if len(service) > 1 else []
    result = Apprise(service, asset=load()).notify(
        body, message.heading, body_format=form, log_level=logging.DEBUG
    )
    if result:
        return SendResult(True, "Accepted by the service")
    cause = causes.summarize(" ".join(entry.message for entry in result.logs()), str(service.service_name))
    if reached:
        return SendResult(False, f"Only some of its chats got it. {cause}", is_partial=True)
    return failure(cause)


def _fits(service: "NotifyBase", heading: str, body: str) -> bool:
    if service.service_name == "ntfy" and (
        len(body.encode()) > _NTFY_BYTES or len(json.dumps(body)) > _NTFY_JSON_BYTES
    ):
        return False
    return len(body) <= service.body_maxlen - len(heading) - 4  # some services put the two together


def _retry_each_chat(service: "NotifyBase") -> list[object]:
    """Apprise's own retries skip the chats that have the message. Those are added to the list returned."""
    reached: list[object] = []
    mark_delivered = service.mark_delivered

    def note(key: Any, per_message: bool = False) -> None:
        mark_delivered(key, per_message)
        if not per_message:  # which marks an icon
            reached.append(key)

    service.mark_delivered = note  # type: ignore[method-assign]
    service.retry, service.wait = _RETRIES_PER_CHAT, _RETRY_PAUSE_S
    return reached


def _service(url: str) -> "NotifyBase | None":
    asset = load()
    from apprise import Apprise

    try:
        return Apprise.instantiate(url, asset=asset)
    except Exception:  # its message might quote the URL
        return None
