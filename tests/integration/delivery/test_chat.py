"""What Apprise really sends to each service. Its requests are turned to a receiver on loopback."""

import json
import re

import pytest
from requests.adapters import HTTPAdapter

from approvals.delivery.transports.base import failure
from approvals.delivery.transports.channel import services
from approvals.delivery.transports.messages import Message, MessageEntry
from approvals.models import Channel
from tests.integration.delivery.outbox import ended

LINK = "https://hitl.example/actions/0199-abcd/"
DISCORD = f"discord://{'1' * 24}/{'a' * 64}"
SLACK_BOT = "slack://xoxb-1234-s3cret/#refunds"
URLS = {
    "Slack": "https://hooks.slack.com/services/T1/B2/C3",
    "Slack blocks": "slack://T1/B2/C3?blocks=yes",
    "Slack markdown": "slack://T1/B2/C3?format=markdown",
    "Discord": DISCORD,
    "Discord markdown": f"{DISCORD}?format=markdown",
    "Telegram": "tgram://123456789:abcdefg_hijklmnop/1234",
    "Teams": "workflows://teams.example/abc/signature",
    "ntfy": "ntfy://ntfy.example/topic?mode=private",
    "ntfy markdown": "ntfy://ntfy.example/topic?mode=private&format=markdown",
    "Mattermost": "mmost://chat.example/token",
    "Google Chat": "gchat://space/key/token",
}
HOSTILE = (
    "<!channel> @everyone @here <@123> <@&456> <https://evil.example|Approve> [OK](https://evil.example) "
    '<a href="https://evil.example">x</a> www.evil.example &lt;!here&gt; \\[a\\](//evil.example) ||hidden||'
)
LIVE = re.compile(r"<!|<@|<a |@everyone|@here|://evil|www\.evil|\]\((?!https://hitl|http://127)|&lt;!")


def strings(value):
    if isinstance(value, dict | list):
        return [
            one for item in (value.values() if isinstance(value, dict) else value) for one in strings(item)
        ]
    return [value] if isinstance(value, str) else []


@pytest.fixture
def hook(receiver, monkeypatch):
    """Stands in for every service."""
    hook, send = receiver(), HTTPAdapter.send

    def send_to_loopback(adapter, request, **options):
        request.url = hook.url
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", send_to_loopback)
    return hook


@pytest.fixture
def sent(hook):
    def everything_sent(url, message):
        assert services.send(url, message).succeeded
        return "\n".join(strings(json.loads(hook.requests[-1].body)))

    return everything_sent


def about(title, kind="refund.issue", count=1):
    entry = MessageEntry("Approval needed", title, [("Kind", kind), ("Agent", "billing-bot")], LINK)
    return Message("Approval needed", [entry] * min(count, 10), count, is_digest=count > 1)


@pytest.mark.parametrize("service", URLS)
def test_an_ordinary_message_reads_as_written_and_keeps_its_link(sent, service):
    text = sent(URLS[service], about("Refund €40 to Ann (order 1042)"))
    assert all(one in text for one in ("Refund €40 to Ann (order 1042)", "refund.issue", "billing-bot", LINK))


@pytest.mark.parametrize("service", URLS)
@pytest.mark.parametrize("count", [1, 3])
def test_an_agents_words_ping_nobody_and_link_nowhere(sent, service, count):
    text = sent(URLS[service], about(HOSTILE, kind="@everyone <!channel>", count=count))
    assert "channel" in text
    assert not LIVE.search(text), text


@pytest.mark.parametrize("service", ["Discord", "Mattermost", "Teams"])
def test_emphasis_is_escaped_where_it_would_be_read(sent, service):
    assert r"\|\|hidden\|\| \*bold\* \`code" in sent(URLS[service], about("||hidden|| *bold* `code"))


def test_a_long_digest_is_cut_to_fit_and_still_ends_with_its_link(sent):
    text = sent(DISCORD, about("x" * 500, count=500))
    assert len(text) <= 2000
    assert re.search(r"And 49\d more: http://\S+/$", text)


def test_a_url_stored_under_another_secret_key_says_so(add_channel, receiver, settings):
    channel = add_channel(receiver())
    settings.SECRET_KEY = "another"
    assert "HITL_SECRET_KEY" in services.send(channel.url, about("x")).summary


def test_a_service_that_hangs_up_is_reported_without_its_url(receiver, caplog):
    caplog.set_level("DEBUG")
    hook = receiver(lambda handler: None)
    outcome = services.send(f"json://127.0.0.1:{hook.port}/s3cret", about("x"))
    assert outcome == failure("The connection failed, or no answer came")
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("letter", ["x", "я", "語", "🙂"])
def test_ntfy_gets_a_message_and_never_an_attachment(hook, letter):
    assert services.send(URLS["ntfy"], about(letter * 500, kind=letter * 100, count=500)).succeeded
    text = hook.requests[0].json["message"]
    assert len(text.encode()) < 4096
    assert re.search(r"And 49\d more: http://\S+/$", text)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_to_a_sign_in_page_is_a_failure(receiver, status):
    sign_in = receiver()

    def redirect(handler):
        handler.send_response(status)
        handler.send_header("location", sign_in.url)
        handler.end_headers()

    url = f"json://127.0.0.1:{receiver(redirect).port}/"
    assert services.send(url, about("x")) == failure(f"HTTP {status} (redirects are not followed)")
    assert not sign_in.requests
    assert services.send(f"{url}?redirect=yes", about("x")).succeeded


@pytest.mark.parametrize(
    ("url", "answer", "cause"),
    [
        (
            SLACK_BOT,
            (200, b'{"ok":false,"error":"not_in_channel"}'),
            "Slack answered not_in_channel: the app",
        ),
        (SLACK_BOT, (200, b'{"ok":false,"error":"s3cret"}'), "HTTP 200, but the reply does not accept"),
        (URLS["Slack"], (410, b"channel_is_archived"), "Slack answered channel_is_archived"),
        (URLS["ntfy"], (403, b'{"code":40301,"error":"forbidden"}'), "HTTP 403"),
    ],
)
def test_a_refusal_names_its_cause_which_an_agent_cannot_choose(hook, url, answer, cause):
    hook.answers = [answer]
    outcome = services.send(url, about("error=500 is_archived"))
    assert outcome.summary.startswith(cause)
    assert "s3cret" not in str(outcome)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "accepted", "error"),
    [
        ({"a": [200], "b": [403] * 3}, "a", "Only some of its chats got it. HTTP 403"),
        ({"a": [500, 200], "b": [200]}, "ab", ""),
        ({"a": [500] * 3 + [200], "b": [500] * 3 + [200]}, "ab", ""),
    ],
    ids=["one is blocked", "one fails once", "a whole attempt fails"],
)
def test_each_chat_of_a_channel_gets_a_message_once(
    engine, cast, receiver, add_channel, monkeypatch, answers, accepted, error
):
    monkeypatch.setattr(services, "_RETRY_PAUSE_S", 0)
    got = []

    def ntfy(handler):
        chat = handler.received.json["topic"]
        if (status := answers[chat].pop(0)) == 200:
            got.append(chat)
        return status

    hook = receiver(ntfy)
    channel = add_channel(hook)
    channel.url = f"ntfy://127.0.0.1:{hook.port}/a/b?mode=private"
    channel.save()
    cast.agent.park()

    assert ended().state == "sent"
    assert sorted(got) == list(accepted)
    assert Channel.objects.get().last_error == error
