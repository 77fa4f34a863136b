"""For any ask, the message shows all of it as it is or offers no approval, and is within the limits."""

import re
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from approvals import lifecycle
from approvals.delivery.transports.slack import message
from approvals.delivery.transports.slack.message import Button
from approvals.domain.asks import Ask
from approvals.formats import exact_json
from approvals.formats.exact_json import Number
from approvals.web.slack import modals
from tests.harness import slack_limits
from tests.harness.api import an_ask
from tests.harness.slack import Slack, boxes, buttons, words
from tests.integration.slack import fresh

pytestmark = pytest.mark.one_database

MARKUP = [
    "<!channel>",
    "<@U1>",
    "<https://a.test|b>",
    "https://a.test",
    "*b*",
    "```",
    ":tada:",
    "&lt;",
    "@here",
]
WRITING = ["refund", " ", "\n", "\r\n", "\t", "é", "日本", "😀", '"', "\\", "\xa0"]
HIDING = ["\u202e", "\u200b", "\x00", "\x1b", "\r", "\ud800", "\U000e0041"]

_pieces = st.sampled_from(MARKUP + WRITING * 2)
_seen = st.lists(_pieces, max_size=5).map("".join)
_long = st.builds(lambda piece, count: piece * count, st.sampled_from("x😀"), st.integers(1400, 3100))
_odd = st.builds("{}{}x".format, _seen, st.sampled_from(HIDING)) | _long
texts = st.sampled_from([_seen] * 7 + [_odd]).flatmap(lambda chosen: chosen)
numbers = st.sampled_from([0, 2**64 + 1, *map(Number, ["-0", "1.10", "1E+400", "0.1234567890123456789012"])])
payloads = st.recursive(
    texts | numbers | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def compose(cast, **fields):
    ask = Ask.read(exact_json.parse(exact_json.dumps(an_ask(**fields))))
    action = fresh(lifecycle.park_action(actor=cast.agent.actor, ask=ask).subject)
    return action, message.with_title(message.compose(action), action)


def hides(text):
    return any(unicodedata.category(one) in {"Cc", "Cf", "Cs"} for one in re.sub(r"\r\n|\n|\t", "", text))


def strings(value):
    if isinstance(value, (dict, list)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [text for item in items for text in strings(item)]
    return [value] * isinstance(value, str)


@pytest.mark.slow
def test_any_ask_is_shown_whole_or_cannot_be_approved(stand_in, cast):
    approvable = []

    @hypothesis_settings(max_examples=150)
    @given(st.lists(st.sampled_from(MARKUP), max_size=3), texts, payloads, texts)
    @example([], "x" * 3001, 1, "")
    @example([], "", {"a\u202e": "b"}, "")
    @example([], "", ["\x1b"], "")
    def check(title, body, payload, undo):
        preview, editable = {"format": "markdown", "body": body}, ["preview.body", "payload"]
        fields = {"preview": preview, "payload": [payload], "undo": undo, "editable": editable}
        action, sent = compose(cast, title=" ".join(["Do", *title]), **fields)
        slack_limits.check_message(sent)
        assert not re.search(r"[<>]|://|@\w", sent["text"])
        for one in slack_limits.walk(sent["blocks"]):
            assert one.get("type") not in {"mrkdwn", "link"}
            assert one.get("type") != "plain_text" or one["emoji"] is False

        offered, shown = buttons(sent["blocks"]), boxes(sent["blocks"])
        approvable.append("Approve" in offered)
        if "Approve" not in offered:
            assert (list(offered), shown) == (["Open in hitl"], {})
            return
        assert (shown.get("Preview", ""), shown.get("To undo it", "")) == (body, undo)
        assert exact_json.same(exact_json.parse(shown["Payload"]), [payload])
        assert not any(map(hides, strings([body, payload, undo])))

        view = modals.build(Button.EDIT, action, "metadata")
        slack_limits.check_view(view)
        untouched = Slack().a_submission("U1", view)["view"]["state"]["values"]
        assert modals.read(Button.EDIT, action, untouched)["edited"] is None

    check()
    assert min(approvable.count(True), approvable.count(False)) > 15


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"preview": "😀" * 1501}, "it is too long"),
        (
            dict.fromkeys(["preview", "undo", "payload", "target_url"], "http://a.test/" * 200),
            "it is too long",
        ),
        ({"title": "Pay \u202eevil"}, "change the direction of text"),
        ({"requested_by": "a\u200bb"}, "hidden characters"),
        ({"payload": "https://p\u0430ypal.test"}, "a look-alike host"),
        ({"preview": "ls" + "\n" * 30 + "rm"}, "a long run of blank lines"),
        ({"preview": {"format": "code", "body": "rm a\xa0b"}}, "spaces that are not ordinary"),
    ],
)
def test_it_says_why_there_is_only_a_link(stand_in, cast, fields, why):
    _, sent = compose(cast, editable=[], **fields)
    assert list(buttons(sent["blocks"])) == ["Open in hitl"]
    assert why in words(sent["blocks"])


def test_defaults_odd_spaces_and_the_requester_are_shown_and_a_passkey_leaves_only_rejecting(stand_in, cast):
    schema = {"properties": {"options": {"properties": {"force": {"default": True}}}}}
    fields = {"payload": {"path": "a\xa0b", "options": {}}, "payload_schema": schema, "editable": []}
    _, sent = compose(cast, kind="passkey", requested_by="dana", **fields)
    shown = boxes(sent["blocks"])
    assert '"a\\u00a0b"' in shown["Payload"]
    assert exact_json.parse(shown["Left out of the payload, so by default"]) == {
        "payload.options.force": True
    }
    assert shown["Requested by, says the agent"] == "dana"
    assert list(buttons(sent["blocks"])) == ["Reject", "Request changes", "Open in hitl"]
