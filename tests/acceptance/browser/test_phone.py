"""The installed app and its service worker, in Chromium.

`pushManager` is a stub, since the real one would call the browser maker's push service. What the stand-in
decrypts is handed to the real service worker through the DevTools protocol.
"""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.models import Action, Device
from tests.acceptance.browser.desk import button, expect_open, field
from tests.acceptance.browser.test_admin_look import AXE
from tests.harness.browser import open_page, session_cookie
from tests.harness.cast import PASSWORD
from tests.harness.push import subscribe_people
from tests.harness.waits import eventually, free_port

pytestmark = pytest.mark.one_database

_PUSH_MANAGER = """
  const made = () => localStorage.stub && {
    toJSON: () => JSON.parse(localStorage.stub),
    unsubscribe: async () => delete localStorage.stub,
  };
  PushManager.prototype.getSubscription = async () => made() ?? null;
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    localStorage.stub = await standIn(applicationServerKey);
    return made();
  };
"""
# In turn with the worker's own work, so that listing them never overlaps with showing one.
_SHOWN = """async () => {
  showing = showing.then(() => registration.getNotifications());
  return (await showing).map(({ title, body, actions }) => ({ title, body, actions }));
}"""
# Only a real tap may focus or open a window, so those two calls are noted instead.
_TAP = """async (body) => {
  const done = [];
  let work;
  clients.openWindow = async (url) => done.push(`open ${url}`);
  WindowClient.prototype.focus = async () => done.push("focus");
  const notification = (await registration.getNotifications()).find((one) => one.body.includes(body));
  const event = new NotificationEvent("notificationclick", { notification });
  dispatchEvent(Object.assign(event, { waitUntil: (one) => (work = one) }));
  await work;
  return done;
}"""


class Phone:
    def __init__(self, page, service, base):
        self.page, self.base, self.subscriptions = page, base, []
        page.context.grant_permissions(["notifications"])
        page.context.expose_function("standIn", lambda key: self._subscribe(service, key))
        page.context.add_init_script(_PUSH_MANAGER)
        self._registrations = []
        self.devtools = page.context.new_cdp_session(page)
        self.devtools.on(
            "ServiceWorker.workerRegistrationUpdated",
            lambda event: self._registrations.extend(event["registrations"]),
        )
        self.devtools.send("ServiceWorker.enable")

    def _subscribe(self, service, key):
        self.subscriptions.append(service.subscribe(key))
        keys = self.subscriptions[-1].fields
        return json.dumps({"endpoint": keys.pop("endpoint"), "keys": keys})

    def sign_in(self, person):
        field(self.page, "Username").fill(person.name)
        field(self.page, "Password").fill(PASSWORD)
        button(self.page, "Sign in").click()
        expect(self.page.locator(".bar")).to_be_visible()

    def turn_on(self):
        self.page.goto(f"{self.base}notifications/")
        button(self.page, "Turn on notifications").click()
        expect(self.page.get_by_text("This device", exact=True)).to_be_visible()
        return self.subscriptions[-1]

    def receive(self, text, saying):
        [registration] = {
            one["registrationId"] for one in self._registrations if one["scopeURL"] == self.base
        }
        where = {"origin": self.base, "registrationId": registration}
        self.devtools.send("ServiceWorker.deliverPushMessage", where | {"data": text})
        return eventually(lambda: next((one for one in self.shown() if saying in one["body"]), None))

    @property
    def worker(self):
        return self.page.context.service_workers[-1]

    def shown(self):
        return self.worker.evaluate(_SHOWN)

    def tap(self, saying):
        done = self.worker.evaluate(_TAP, saying)
        eventually(lambda: not any(saying in one["body"] for one in self.shown()))  # the next has its tag
        return done

    def is_subscribed(self):
        return self.page.evaluate("'stub' in localStorage")


def test_from_installing_to_a_tap_and_signing_out_under_a_path_prefix(
    start_server, cast, visit, push_service
):
    port = free_port()
    base = f"http://127.0.0.1:{port}/review/"
    server = start_server(port=port, env={"HITL_BASE_URL": base})
    page = visit(server, None, base)
    phone = Phone(page, push_service, base)
    phone.sign_in(cast.reviewer)

    manifest = phone.devtools.send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["scope"], manifest["manifest"]["startUrl"]) == (
        [],
        base,
        base,
    )
    obstacles = phone.devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert [one["errorId"] for one in obstacles] == ["in-incognito"]  # as every test's profile is

    subscription = phone.turn_on()
    expect(page.get_by_label("only while the queue is open")).to_be_hidden()
    page.get_by_role("button", name="Send a test to Chrome on").click()
    phone.receive(subscription.wait_for()[0].text, "Notifications reach this device.")
    assert Axe().run(page, options=AXE).violations_count == 0

    # A burst is one notification. A tap leaves another page as it is, and opens a window.
    first = cast.agent.park(title="<b>First</b>")
    shown = phone.receive(subscription.wait_for(2)[1].text, "<b>First</b>")
    assert (shown["title"], shown["actions"]) == ("Approval needed", [])
    second = cast.agent.park(title="Second")
    latest = subscription.wait_for(3)[2].text
    assert phone.receive(latest, "Second")["body"].endswith("\nand 1 before this")
    assert sorted(one["title"] for one in phone.shown()) == ["A test from hitl", "Approval needed"]
    target = f"{base}{second.page_path}"
    assert phone.tap("Second") == [f"open {target}"]

    # A desk in use is left alone too; an idle one opens the action.
    phone.worker.evaluate("self.setTimeout = () => {}")  # it waits for desks, however busy the machine is
    reply = page.goto(f"{base}{first.page_path}")
    assert "no-store" in reply.headers["cache-control"]
    button(page, "Edit").click()
    field(page, "amount").fill("12")
    phone.receive(latest, "Second")
    assert phone.tap("Second") == [f"open {target}"]
    expect(field(page, "amount")).to_have_value("12")
    page.goto(base)
    expect(page.locator("body[data-live]")).to_be_attached()
    phone.receive(latest, "Second")
    assert phone.tap("Second") == ["focus"]
    expect_open(page, "Second")

    # Whatever a push names, a tap stays in the app, and decides nothing.
    page.goto(base)
    for path in ("//127.0.0.1:1/", f"{second.page_path}respond/", "../"):
        phone.receive(json.dumps({"body": "Odd", "path": path}), "Odd")
        assert (phone.tap("Odd"), page.url) == (["focus"], base)
    phone.receive("not JSON", "Something may be waiting")
    assert Action.objects.filter(status="pending").count() == 2
    assert page.evaluate("caches.keys()") == page.evaluate("indexedDB.databases()") == []

    # After the session, a tap leads through signing in, and the device stays.
    page.context.clear_cookies(name="hitl_session")
    page.goto(target)
    phone.sign_in(cast.reviewer)
    expect_open(page, "Second")
    assert (phone.is_subscribed(), Device.objects.count()) == (True, 1)

    # Someone else's sign-in ends it, as signing out does.
    page.goto(f"{base}login/")
    phone.sign_in(cast.teammate)
    eventually(lambda: not phone.is_subscribed() and not phone.shown())
    assert not Device.objects.exists()
    phone.turn_on()
    page.locator(".bar summary").click()
    button(page, "Sign out").click()
    expect(field(page, "Username")).to_be_visible()
    eventually(lambda: not phone.is_subscribed())
    assert not Device.objects.exists()
    assert page.errors == []
    assert "Traceback" not in server.output


def test_the_page_says_what_to_do_where_push_cannot_be_turned_on(server, cast, browser, visit):
    without_push = "delete window.PushManager; delete window.Notification;"
    on_ios = "Object.defineProperties(navigator, {standalone: {value: false}, maxTouchPoints: {value: 5}});"
    for script, advice in [
        ("Object.defineProperty(window, 'isSecureContext', {value: false})", "only over HTTPS"),
        (without_push + on_ios, "Add to Home Screen"),
        ("Object.defineProperty(Notification, 'permission', {value: 'denied'})", "are blocked"),
        (without_push, "cannot receive push"),
    ]:
        page = open_page(browser, server.url, cast.reviewer, width=375)
        page.add_init_script(script)
        page.goto("/notifications/")
        expect(page.locator("#this-browser .notice:visible")).to_contain_text([advice])
        expect(button(page, "Turn on notifications")).to_be_hidden()
        assert page.errors == []
        page.context.close()


def test_a_running_server_pushes_to_one_device_while_others_hang(server, cast, agent, push_service):
    mine, theirs = ("=".join(session_cookie(person)) for person in (cast.reviewer, cast.teammate))
    hanging = subscribe_people(push_service, server.url, [theirs] * 10)
    [working] = subscribe_people(push_service, server.url, [mine], 201)
    agent.park(title="Wake up")
    assert all(one.wait_for()[0].json["body"].startswith("Wake up") for one in [*hanging, working])
    assert eventually(lambda: Device.objects.exclude(last_sent_at=None).first()).user == cast.reviewer.user
