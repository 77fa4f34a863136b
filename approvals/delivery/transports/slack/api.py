"""Slack's Web API. slack-sdk is optional and slow to import, so it loads on first use."""

import logging
import re
from http.client import HTTPException
from typing import Any

from django.conf import settings

from approvals.delivery.transports.base import read_retry_after
from approvals.delivery.transports.channel.causes import SLACK_ERRORS
from approvals.formats.exact_json import Json

# The library's own lines can quote a message, and we say what failed in our own words.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_TIMEOUT_S = 10
_USUAL_RETRY_AFTER_S = 30
_CODE = re.compile("[a-z_]{1,60}")


class SlackError(Exception):
    """Its message is in our own words, and fit for an admin."""

    def __init__(self, message: str, *, code: str = "", retry_after_s: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after_s = retry_after_s


def call(method: str, *, token: str | None = None, **arguments: Json) -> dict[str, Json]:
    """Blocks. It is made once: repeating a post whose answer was lost is for the outbox to decide."""
    from slack_sdk import WebClient
    from slack_sdk.errors import SlackApiError

    client = WebClient(
        token or settings.HITL_SLACK_BOT_TOKEN,
        base_url=settings.HITL_SLACK_API_URL,
        timeout=_TIMEOUT_S,
        retry_handlers=[],
        logger=SILENT,
    )
    try:
        return dict(client.api_call(method, json=arguments).data)  # type: ignore[arg-type]
    except SlackApiError as error:
        raise _refusal(error.response) from None
    except (OSError, HTTPException):
        raise SlackError("The connection to Slack failed, or no answer came") from None


def _refusal(response: Any) -> SlackError:
    if response.status_code == 429:
        seconds = read_retry_after(str(response.headers.get("Retry-After", ""))) or _USUAL_RETRY_AFTER_S
        return SlackError(f"Slack's rate limit asks for a wait of {seconds} s", retry_after_s=seconds)
    if not _CODE.fullmatch(code := str(response.get("error", ""))):
        return SlackError(f"Slack answered HTTP {response.status_code}")
    meaning = f": {SLACK_ERRORS[code]}" if code in SLACK_ERRORS else ""
    return SlackError(f"Slack answered {code}{meaning}", code=code)
