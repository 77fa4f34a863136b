"""Why a service refused a message, in our own words: Apprise's log and a reply can both quote the URL."""

import logging
import re

# ntfy adds two digits of its own to the status.
_IN_WARNING = re.compile(r"\berror=(?P<status>[1-5]\d\d)(\d\d)?\b|connection error", re.IGNORECASE)
_REPLY = "Response Details:"  # how Apprise starts the debug record that holds a reply's body

# Slack names the cause only in the body, and answers a bot with status 200.
SLACK_ERRORS = {
    "not_in_channel": "the app has not been invited to the channel",
    "channel_not_found": "there is no such channel, or the app cannot see it",
    "is_archived": "the channel is archived",
    "channel_is_archived": "the channel is archived",
    "invalid_auth": "the token is not valid",
    "invalid_token": "the token is not valid",
    "token_expired": "the token has expired",
    "token_revoked": "the token was revoked",
    "account_inactive": "the app was removed",
    "missing_scope": "the token lacks a scope, such as chat:write",
    "no_service": "the webhook was removed or disabled",
    "restricted_action": "the workspace does not let the app post there",
    "action_prohibited": "the workspace does not let the app post there",
}
_SLACK_CODE = re.compile(rf"\b({'|'.join(SLACK_ERRORS)})\b")


def summarize(log_text: str, service_name: str) -> str:
    if service_name == "Slack" and (code := _SLACK_CODE.search(log_text)):
        return f"Slack answered {code[0]}: {SLACK_ERRORS[code[0]]}"
    if not (cause := _IN_WARNING.search(log_text)):
        return "The service did not accept the message"
    if not (status := cause["status"]):
        return "The connection failed, or no answer came"
    remark = {"2": ", but the reply does not accept the message", "3": " (redirects are not followed)"}
    return f"HTTP {status}{remark.get(status[0], '')}"


def keep_urls_out_of_logs() -> None:
    """Apprise reports a failure through its log, so its records are cut down to the cause."""
    logger = logging.getLogger("apprise")
    logger.addFilter(_keep_only_cause)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    for name in ("urllib3", "requests_oauthlib", "oauthlib"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def _keep_only_cause(record: logging.LogRecord) -> bool:
    text = record.getMessage()
    if record.levelno >= logging.WARNING:
        cause = _IN_WARNING.search(text)
    else:  # the other debug records hold the message, and so an agent's words
        cause = _SLACK_CODE.search(text) if text.startswith(_REPLY) else None
    record.msg, record.args, record.exc_info = cause and cause[0], (), None
    return bool(cause)
