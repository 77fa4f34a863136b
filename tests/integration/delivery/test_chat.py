"""What Apprise really sends to each service. Its requests are turned to a receiver on loopback."""

import json
import re

import pytest
from requests.adapters import HTTPAdapter

from approvals.delivery.transports.base import failure
from approvals.delivery.transports.channel import services
from approvals.delivery.transports.messages import Message, MessageEntry

LINK = "https://hitl.example/actions/0199-abcd/"
DISCORD = f"discord://{'1' * 24}/{'a' * 64}"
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
def sent(receiver, monkeypatch):
    hook, send = receiver(), HTTPAdapter.send

    def send_to_loopback(adapter, request, **options):
        request.url = hook.url
        return send(adapter, request, **options | {"proxies": {}})

    def everything_sent(url, message):
        assert services.send(url, message).succeeded
        return "\n".join(strings(json.loads(hook.requests[-1].body)))

    monkeypatch.setattr(HTTPAdapter, "send", send_to_loopback)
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
