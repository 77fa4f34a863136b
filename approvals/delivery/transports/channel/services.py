"""Calls Apprise. A channel's URL is a secret, so none of Apprise's messages is passed on."""

import logging
import re
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

from approvals.delivery.transports.base import SendResult, failure
from approvals.delivery.transports.channel import chat
from approvals.delivery.transports.messages import Message

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

_CAUSES = re.compile(r"\berror=(?P<status>[1-5]\d\d)\b|connection error", re.IGNORECASE)
# These read Markdown in what Apprise takes to be plain text, and so does not escape.
_MARKDOWN_ANYWAY = {"discord", "fluxer", "guilded", "mattermost", "revolt", "stoat", "zulip"}


@cache
def load() -> "AppriseAsset":
    """Imports Apprise and its plugins, which takes about half a second."""
    _keep_urls_out_of_logs()
    import apprise

    # With no timeout of its own, Apprise sends on the caller's thread instead of in a pool.
    asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, image_url_mask="", image_url_logo="")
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

    max_length = service.body_maxlen - len(message.heading) - 4  # some services put the two together
    if service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        form, dialect = NotifyFormat.MARKDOWN, chat.MARKDOWN
    else:
        reads_markdown = str(service.service_name).lower() in _MARKDOWN_ANYWAY
        form, dialect = NotifyFormat.TEXT, chat.ESCAPED if reads_markdown else chat.TEXT
    body = chat.render(message, dialect, max_length)
    result = Apprise(service, asset=load()).notify(body, message.heading, body_format=form)
    if result:
        return SendResult(True, "Accepted by the service")
    return failure(_cause(" ".join(entry.message for entry in result.logs())))


def _service(url: str) -> "NotifyBase | None":
    asset = load()
    from apprise import Apprise

    try:
        return Apprise.instantiate(url, asset=asset)
    except Exception:  # its message might quote the URL
        return None


def _cause(log_text: str) -> str:
    if not (cause := _CAUSES.search(log_text)):
        return "The service did not accept the message"
    return f"HTTP {cause['status']}" if cause["status"] else "The connection failed, or no answer came"


def _keep_urls_out_of_logs() -> None:
    """Apprise reports a failure through its log, so its records are cut down to the cause."""

    def keep_only_cause(record: logging.LogRecord) -> bool:
        cause = _CAUSES.search(record.getMessage())
        record.msg, record.args, record.exc_info = cause and cause[0], (), None
        return bool(cause)

    logger = logging.getLogger("apprise")
    logger.addFilter(keep_only_cause)
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    for name in ("urllib3", "requests_oauthlib", "oauthlib"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
