"""The Slack app's tokens. No message quotes one."""

import re
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from hitl.settings import environment

HITL_SLACK_BOT_TOKEN = environment.text("HITL_SLACK_BOT_TOKEN")
HITL_SLACK_APP_TOKEN = environment.text("HITL_SLACK_APP_TOKEN")
HITL_SLACK_API_URL = environment.text("HITL_SLACK_API_URL", "https://slack.com/api/")
HITL_SLACK_ENABLED = bool(HITL_SLACK_BOT_TOKEN or HITL_SLACK_APP_TOKEN)


def _check_token(name: str, token: str, prefix: str, what: str) -> None:
    if not token:
        raise ImproperlyConfigured(f"Slack needs two tokens, and {name} is not set. It is {what}.")
    if not re.fullmatch(rf"{prefix}[\w.-]+", token, re.ASCII):
        raise ImproperlyConfigured(f"{name} must be {what}, which begins with {prefix} and has no spaces.")


def _keeps_tokens_secret(address: str) -> bool:
    with suppress(ValueError):
        url = urlsplit(address)
        is_local = url.scheme == "http" and url.hostname in {"localhost", "127.0.0.1", "::1"}
        return bool(is_local or (url.scheme == "https" and url.hostname))
    return False


def _check() -> None:
    if HITL_SLACK_BOT_TOKEN.startswith("xapp-") and HITL_SLACK_APP_TOKEN.startswith("xoxb-"):
        raise ImproperlyConfigured("HITL_SLACK_BOT_TOKEN and HITL_SLACK_APP_TOKEN are swapped.")
    _check_token("HITL_SLACK_BOT_TOKEN", HITL_SLACK_BOT_TOKEN, "xoxb-", "the Bot User OAuth Token")
    _check_token("HITL_SLACK_APP_TOKEN", HITL_SLACK_APP_TOKEN, "xapp-", "an app-level token")
    if not _keeps_tokens_secret(HITL_SLACK_API_URL):
        raise ImproperlyConfigured("HITL_SLACK_API_URL must be an https address, or http on loopback.")
    if not (find_spec("slack_sdk") and find_spec("aiohttp")):
        raise ImproperlyConfigured("Slack needs the slack extra. In a clone: pip install '.[slack]'")


if HITL_SLACK_ENABLED:
    _check()
