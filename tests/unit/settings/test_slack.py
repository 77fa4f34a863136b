import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured


def read(monkeypatch, bot="xoxb-s3cret", app="xapp-s3cret", url="http://127.0.0.1:1/api/"):
    for name, value in {"BOT_TOKEN": bot, "APP_TOKEN": app, "API_URL": url}.items():
        monkeypatch.setenv(f"HITL_SLACK_{name}", value)
    return runpy.run_path(sys.modules["hitl.settings.slack"].__file__)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"bot": ""}, "HITL_SLACK_BOT_TOKEN is not set"),
        ({"app": " "}, "HITL_SLACK_APP_TOKEN is not set"),
        ({"bot": "xapp-s3cret", "app": "xoxb-s3cret"}, "are swapped"),
        ({"bot": "xoxp-s3cret"}, "begins with xoxb-"),
        ({"app": "xapp-s3cret\nmore"}, "HITL_SLACK_APP_TOKEN must be"),
        ({"url": "127.0.0.1/api"}, "must be an https address"),
    ],
)
def test_a_mistake_is_named_and_no_token_is_quoted(monkeypatch, given, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as caught:
        read(monkeypatch, **given)
    assert "s3cret" not in str(caught.value)


def test_only_tokens_need_the_extra(monkeypatch):
    assert read(monkeypatch)["HITL_SLACK_ENABLED"]
    monkeypatch.setitem(sys.modules, "slack_sdk", None)
    assert not read(monkeypatch, bot="", app="")["HITL_SLACK_ENABLED"]
    with pytest.raises(ImproperlyConfigured, match="needs the slack extra"):
        read(monkeypatch)
