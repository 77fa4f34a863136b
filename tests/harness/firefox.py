"""The Firefox on PATH, through WebDriver BiDi. Playwright drives only its own build of it."""

import json
import re
import shutil
from contextlib import closing, contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.harness.browser import session_cookie
from tests.harness.processes import Process
from tests.harness.waits import eventually

# Without name lookups it can reach only the tests' server, which is known by its number.
_PREFERENCES = {"network.dns.disabled": True, "intl.locale.requested": "en-US", "fission.autostart": False}
_KEYS = {"Backspace": "\ue003", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009", "Escape": "\ue00c"}


def firefox_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(profile):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(lines))
    words = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", 0]
    browser = Process(*words, program=[firefox_path()], ready="BiDi listening", env={"HOME": str(profile)})
    with closing(browser):
        address = re.search(r"ws://\S+", browser.start().output)[0]
        with connect(f"{address}/session", proxy=None) as socket:
            yield Tab(socket)


class Tab:
    """`errors` collects the console's errors."""

    def __init__(self, socket):
        self._socket, self._numbers, self.errors = socket, count(1), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call(
            "browsingContext.setViewport", context=self._context, viewport={"width": 1280, "height": 900}
        )

    def sign_in(self, person):
        name, value = session_cookie(person)
        cookie = {"name": name, "value": {"type": "string", "value": value}, "domain": "127.0.0.1"}
        self._call("storage.setCookie", cookie=cookie)

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        answer = self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"]

    def wait_for(self, selector, text=""):
        """The first visible element that matches and holds this text."""
        wanted = f"one.checkVisibility() && one.textContent.includes({json.dumps(text)})"
        find = f"[...document.querySelectorAll({json.dumps(selector)})].find((one) => {wanted})"
        return eventually(lambda: self.evaluate(find).get("sharedId"), within=30)

    def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": self.wait_for(selector, text)}}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        self._perform("pointer", steps + [{"type": one, "button": 0} for one in ("pointerDown", "pointerUp")])

    def press(self, *chords):
        steps = []
        for chord in chords:
            keys = [_KEYS.get(name, name) for name in chord.split("+")]
            steps += [{"type": "keyDown", "value": key} for key in keys]
            steps += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._perform("key", steps)

    def _perform(self, device, steps):
        actions = [{"type": device, "id": device, "actions": steps}]
        self._call("input.performActions", context=self._context, actions=actions)

    def _call(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(timeout=90))).get("id") != number:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]
