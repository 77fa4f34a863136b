"""Makes the README's picture from the demo."""

import re
from contextlib import closing

from playwright.sync_api import expect

from tests import ROOT
from tests.harness.browser import chromium
from tests.harness.processes import Process
from tests.harness.waits import eventually

PICTURE = ROOT / "docs/desk.png"

with closing(Process("demo", "--port", 0, ready="The agents act in").start()) as demo, chromium() as browser:
    eventually(lambda: demo.output.count("asks:") == 7)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(re.search(r"Sign in to the demo: (\S+)", demo.output)[1])
    expect(page.locator(".row .row-title")).to_have_count(8)
    page.get_by_role("link", name="Refund order 1042").click()
    page.get_by_role("button", name="Edit", exact=True).click()
    page.get_by_label("amount", exact=True).fill("229")
    page.wait_for_timeout(1000)  # for the live diff
    page.screenshot(path=PICTURE)
    print(PICTURE)
