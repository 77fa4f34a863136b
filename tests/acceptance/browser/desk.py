"""What the desk's browser tests share: ways to find things, and a day's worth of sample actions."""

from contextlib import contextmanager

from playwright.sync_api import expect

from approvals.models import Action
from tests.harness.api import an_ask
from tests.harness.waits import eventually

TWO_APPROVALS = '[[policy]]\nname = "Four eyes"\nkind = "wire.*"\napprovals = 2'

REFUND = an_ask(
    title="Refund 249.50 EUR to Ines Duarte",
    priority="high",
    preview={
        "format": "markdown",
        "body": "Refund **249.50 EUR** for order 1042.\n\nThe parcel never arrived.",
    },
    payload={
        "order": 1042,
        "amount": 249.5,
        "currency": "EUR",
        "notify": True,
        "due": "2027-01-15",
        "tags": ["lost"],
        "lines": [{"sku": "LAMP-2", "qty": 1}],
    },
    editable=[
        "preview.body",
        *(f"payload.{key}" for key in ["amount", "currency", "notify", "due", "tags", "lines"]),
    ],
    payload_schema={
        "properties": {
            "amount": {"type": "number", "maximum": 500},
            "currency": {"enum": ["EUR", "USD"]},
            "notify": {"type": "boolean", "title": "Email the customer"},
            "due": {"type": "string", "format": "date"},
            "tags": {"type": "array", "items": {"enum": ["lost", "damaged", "late"]}},
        }
    },
    recommendation={"verdict": "approve", "reason": "The carrier confirmed the loss."},
    undo="Cancel the refund in the payment dashboard within 24 hours.",
    context={
        "summary": "The customer has written twice about a parcel that was due on 14 December.",
        "links": [{"label": "Ticket 8812", "url": "https://help.example.com/tickets/8812"}],
        "transcript": [
            {"role": "user", "content": "My lamp still has not come. Can I have my money back?"},
            {"role": "assistant", "content": "Let me check with the carrier."},
            {"role": "tool", "name": "track_parcel", "content": '{"state": "lost"}'},
        ],
    },
)
QUESTION = {
    "kind": "shipping.choose",
    "title": "Which carrier for the Lisbon order?",
    "preview": "The usual carrier is on strike until Monday.",
    "payload": None,
    "editable": None,
    "answer_schema": {"enum": ["DHL", "UPS", "Wait until Monday"]},
}
PATCH = an_ask(
    kind="code.merge",
    title="Raise the retry limit for webhooks",
    preview={
        "format": "diff",
        "body": "--- a/retry.py\n+++ b/retry.py\n@@ -1,2 +1,2 @@\n-LIMIT = 3\n+LIMIT = 8\n PAUSE = 1\n",
    },
    payload={"branch": "retry-limit"},
    editable=None,
    expires_in=600,
)
UGLY = an_ask(
    kind="k" * 100,
    title="استرداد المبلغ \u202egpj.exe " + "W" * 400,
    priority="urgent",
    preview="rm -rf " + "x" * 5000 + "\n" * 200 + "the-end",
    payload={"to": "ann@ex\u0430mple.com", "": "", "k" * 200: None, "note": "שלום עולם\u200b"},
    editable=["preview.body", "payload"],
)


def sit_down(visit, server, person, subject=None, path="/", **options):
    """Opens the desk, and waits until its socket has said hello."""
    if subject:
        path = f"/{'runs' if 'workflow' in subject else 'actions'}/{subject['id']}/"
    page = visit(server, person, path, **options)
    expect(page.locator("body[data-live]")).to_be_attached()
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def delay(page, milliseconds):
    """Makes every answer of the server this late, in Chromium."""
    if not hasattr(page, "devtools"):
        page.devtools = page.context.new_cdp_session(page)
        page.devtools.send("Network.enable")
    speeds = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    page.devtools.send("Network.emulateNetworkConditions", speeds | {"latency": milliseconds})


def lose_reply(page, url):
    """The next request to `url` reaches the server, and the connection is cut before its answer."""

    def cut(route):
        route.fetch()
        route.abort("connectionreset")

    page.route(url, cut, times=1)


@contextmanager
def hold(page, url):
    """Stops the request to `url` that the block causes. Afterwards, the list holds its route."""
    held = []
    page.route(url, lambda route: held.append(route), times=1)
    yield held
    eventually(lambda: page.evaluate("1") and held)  # Playwright runs handlers only during a call


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def row(page, title):
    return page.locator(".row", has=page.get_by_text(title, exact=True))


def titles(page):
    return page.locator(".row .row-title")


def expect_open(page, title):
    expect(page.locator("#pane:not([aria-busy]) h1")).to_have_text(title)


def statuses():
    return list(Action.objects.order_by("id").values_list("status", flat=True))
