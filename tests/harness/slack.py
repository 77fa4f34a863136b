"""A stand-in for Slack on loopback: its Web API, Socket Mode, and people who click and type."""

import json
import socket
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from queue import Empty, Queue
from uuid import uuid4

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.harness import slack_limits
from tests.harness.receivers import Receiver
from tests.harness.slack_limits import Refused, walk
from tests.harness.waits import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-stand-in", "xapp-stand-in"
WORKSPACE = "T00000001"
REVIEWERS, LEADS, UNINVITED = "C00000001", "C00000002", "C00000003"

ANSWER_S = 3  # for an acknowledgement, and for a trigger


def words(blocks):
    """All that a person would read, but for buttons and labels."""
    return "\n".join(
        one.get("text") or one["url"] for one in walk(blocks) if one.get("type") in {"text", "link"}
    )


def boxes(blocks):
    """Each preformatted text, by its heading."""
    pairs = (block["elements"] for block in blocks if block["type"] == "rich_text")
    return {words(pair[0]): words(pair[1]) for pair in pairs if pair[-1]["type"] == "rich_text_preformatted"}


def buttons(blocks):
    return {one["text"]["text"]: one for one in walk(blocks) if one.get("type") == "button"}


@dataclass
class Message:
    channel: str
    ts: str
    sent: dict  # the arguments of its last post or update
    at: float = field(default_factory=time.monotonic)

    words = property(lambda self: words(self.sent["blocks"]))
    boxes = property(lambda self: boxes(self.sent["blocks"]))
    buttons = property(lambda self: list(buttons(self.sent["blocks"])))

    def as_it_is_now(self):
        """What a screen that has not been refreshed goes on showing."""
        return deepcopy(self)

    def wait_for(self, text):
        eventually(lambda: text in self.words)
        return self


class Slack:
    """`faults` lists what a client did that Slack forbids. `post_gap_s` is Slack's second between posts."""

    def __init__(self, *, post_gap_s=1.0):
        self.post_gap_s = post_gap_s
        self.conversations = {REVIEWERS, LEADS}  # those that the app is in
        self.messages, self.calls, self.faults, self.sockets = [], [], [], []
        self.tokens = {BOT_TOKEN, APP_TOKEN}
        self._scripted, self._not_before, self._triggers = defaultdict(list), defaultdict(float), {}
        self._acks, self._views, self._private = defaultdict(Queue), defaultdict(Queue), defaultdict(Queue)
        self._numbers, self._turns, self._lock = count(1), count(), threading.Lock()

    def __enter__(self):
        self._stack = ExitStack()
        self._web = self._stack.enter_context(Receiver(self._answer))
        self._socket_server = self._stack.enter_context(serve(self._keep_socket, "127.0.0.1", 0))
        threading.Thread(target=self._socket_server.serve_forever, daemon=True).start()
        self._stack.callback(self.drop_sockets)
        self.environment = {
            "HITL_SLACK_BOT_TOKEN": BOT_TOKEN,
            "HITL_SLACK_APP_TOKEN": APP_TOKEN,
            "HITL_SLACK_API_URL": f"http://127.0.0.1:{self._web.port}/api/",
        }
        return self

    def __exit__(self, *exception):
        self._stack.close()

    # What happens to the app

    def next_call(self, method, *outcomes):
        """Each is an error, the seconds of a 429, or a function that runs once the call has taken effect.

        If that function returns True, the answer is lost.
        """
        self._scripted[method] += outcomes

    def drop_sockets(self):
        """With no closing frame."""
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().socket.shutdown(socket.SHUT_RDWR)

    def ask_to_reconnect(self):
        while self.sockets:
            self.sockets.pop().send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def send(self, payload, *, wait=True):
        """In a new envelope, to the next open socket. Gives the acknowledgement's payload."""
        open_now = eventually(lambda: list(self.sockets))
        kind, envelope_id = "slash_commands" if "command" in payload else "interactive", str(uuid4())
        self._triggers.setdefault(payload.get("trigger_id"), (payload.get("user"), time.monotonic()))
        acknowledged = self._acks[envelope_id]
        envelope = {"type": kind, "envelope_id": envelope_id, "payload": payload}
        open_now[next(self._turns) % len(open_now)].send(json.dumps(envelope))
        if not wait:
            return acknowledged
        try:
            return acknowledged.get(timeout=ANSWER_S).get("payload")
        except Empty:
            raise AssertionError(f"no acknowledgement within {ANSWER_S} s") from None

    # What people do and see

    def message(self, action, channel=REVIEWERS):
        """The first about that action."""
        about = str(action["id"] if isinstance(action, dict) else action.id)
        found = (one for one in self._forever() if one.channel == channel and about in json.dumps(one.sent))
        return next(found)

    def _forever(self):
        for index in count():
            eventually(lambda index=index: len(self.messages) > index)
            yield self.messages[index]

    def a_click(self, user, message, label, *, workspace=WORKSPACE, **forged):
        button = buttons(message.sent["blocks"])[label] | forged
        return self._from(user, workspace) | {
            "type": "block_actions",
            "container": {"type": "message", "channel_id": message.channel, "message_ts": message.ts},
            "actions": [{"type": "button", "action_id": button["action_id"], "value": button["value"]}],
        }

    def click(self, *arguments, **options):
        self.send(click := self.a_click(*arguments, **options))
        return click

    def open_modal(self, user, message, label):
        self.click(user, message, label)
        return self._views[user].get(timeout=20)

    def a_submission(self, user, view, typed=None, *, workspace=WORKSPACE):
        """`typed` has text, or an option's label, by the field's label."""
        inputs = {block["label"]["text"]: block for block in view["blocks"] if block["type"] == "input"}
        assert set(typed or ()) <= set(inputs), list(inputs)
        values = {block["block_id"]: _state(block, (typed or {}).get(name)) for name, block in inputs.items()}
        submitted = {"id": "V00000000"} | view | {"state": {"values": values}}
        return self._from(user, workspace) | {"type": "view_submission", "view": submitted}

    def submit(self, user, view, typed=None, **options):
        """The errors that the modal then shows, by block. None if it closes."""
        answer = self.send(self.a_submission(user, view, typed, **options))
        if answer:
            assert set(answer["errors"]) <= {one.get("block_id") for one in view["blocks"]}
        return answer and answer["errors"]

    def command(self, user, text, *, workspace=WORKSPACE):
        sender = {"user_id": user, "user_name": user.lower(), "team_id": workspace}
        answer = self.send({"command": "/hitl", "text": text, "trigger_id": str(uuid4()), **sender})
        slack_limits.check_message(answer)
        assert answer["response_type"] == "ephemeral"
        return words(answer["blocks"])

    def told(self, user):
        """The next thing that only they are shown."""
        return self._private[user].get(timeout=20)

    def has_a_modal(self, user):
        return not self._views[user].empty()

    def _from(self, user, workspace):
        sender = {"user": {"id": user, "team_id": workspace}, "team": {"id": WORKSPACE}}
        return sender | {"trigger_id": str(uuid4())}

    # The servers

    def _keep_socket(self, connection):
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "hello"}))
            self.sockets.append(connection)
            for text in connection:
                acknowledgement = json.loads(text)
                self._acks[acknowledgement["envelope_id"]].put(acknowledgement)
        with suppress(ValueError):
            self.sockets.remove(connection)

    def _answer(self, handler):
        request = handler.received
        method = request.path.removeprefix("/api/")
        given = request.json if request.body.startswith(b"{") else {}
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        with self._lock:
            self.calls.append((method, given))
            scripted = self._scripted[method].pop(0) if self._scripted[method] else None
            wait_s = self._rate_limit(method, given.get("channel"), scripted)
            answer = (
                {"ok": False, "error": "ratelimited"}
                if wait_s
                else self._call(method, token, given, scripted)
            )
        if callable(scripted) and scripted():
            return
        body = json.dumps(answer).encode()
        handler.send_response(429 if wait_s else 200)
        handler.send_header("content-length", str(len(body)))
        handler.send_header("content-type", "application/json")
        if wait_s:
            handler.send_header("retry-after", str(wait_s))
        handler.end_headers()
        handler.wfile.write(body)

    def _rate_limit(self, method, channel, scripted):
        now = time.monotonic()
        if now < self._not_before[method, channel]:
            self.faults.append(f"{method} came {self._not_before[method, channel] - now:.2f} s too soon")
            return 1
        if isinstance(scripted, int):
            self._not_before[method, channel] = now + scripted
            return scripted
        return 0

    def _call(self, method, token, given, scripted):
        try:
            if token not in self.tokens:
                raise Refused("invalid_auth")
            if (token == APP_TOKEN) != (method == "apps.connections.open"):
                raise Refused("not_allowed_token_type", method)
            if isinstance(scripted, str):
                raise Refused(scripted)
            if "channel" in given:
                if given["channel"] not in self.conversations:
                    raise Refused("not_in_channel" if given["channel"] == UNINVITED else "channel_not_found")
                slack_limits.check_message(given)
            return {"ok": True, **(getattr(self, f"_{method.replace('.', '_').lower()}")(given) or {})}
        except Refused as refusal:
            self.faults += refusal.args[1:]
            return {"ok": False, "error": refusal.args[0]}

    def _auth_test(self, given):
        return {"team_id": WORKSPACE}

    def _apps_connections_open(self, given):
        return {"url": f"ws://127.0.0.1:{self._socket_server.socket.getsockname()[1]}/link/?ticket={uuid4()}"}

    def _chat_postmessage(self, given):
        self._not_before["chat.postMessage", given["channel"]] = time.monotonic() + self.post_gap_s
        self.messages.append(Message(given["channel"], f"1700000000.{next(self._numbers):06}", given))
        return {"channel": given["channel"], "ts": self.messages[-1].ts}

    def _chat_update(self, given):
        if not (
            found := [
                one for one in self.messages if (one.channel, one.ts) == (given["channel"], given["ts"])
            ]
        ):
            raise Refused("message_not_found")
        found[0].sent = given

    def _chat_postephemeral(self, given):
        self._private[given["user"]].put(words(given["blocks"]))

    def _views_open(self, given):
        user, at = self._triggers[given["trigger_id"]]
        if not user:
            raise Refused("exchanged_trigger_id")
        if time.monotonic() > at + ANSWER_S:
            raise Refused("expired_trigger_id", "a trigger was used too late")
        slack_limits.check_view(given["view"])
        self._triggers[given["trigger_id"]] = None, at
        self._views[user["id"]].put(given["view"] | {"id": f"V{next(self._numbers):08}"})


def _state(block, typed):
    """As a browser would leave it: trimmed, with plain line ends, and null if it is empty."""
    element = block["element"]
    if element["type"] == "static_select":
        by_label = {one["text"]["text"]: one for one in element["options"]}
        name, value = "selected_option", element.get("initial_option") if typed is None else by_label[typed]
    else:
        text = element.get("initial_value", "") if typed is None else typed
        text = text.replace("\r\n", "\n").replace("\n", "\n" if element["multiline"] else "")
        name, value = "value", text.strip() or None
    assert value or block["optional"], f"Slack would not send this without {block['label']['text']}"
    return {element["action_id"]: {"type": element["type"], name: value}}
