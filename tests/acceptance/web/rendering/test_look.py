"""The stylesheet in Chromium, on a phone's screen."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests import ROOT
from tests.unit.web.rendering import samples

pytestmark = pytest.mark.one_database

STYLESHEET = ROOT / "static/css/rendering.css"
RULES = {"runOnly": ["color-contrast", "definition-list", "link-in-text-block", "link-name", "list"]}
PAGE = """<!doctype html><html lang="en" data-theme="{theme}"><title>Samples</title>
<style>{css} html {{ background: light-dark(#fff, #121212); font: 14px/1.5 sans-serif }}</style>
<main><h1>Samples</h1>{body}</main></html>"""


def look(body):
    seen = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 800})
        requests = []
        page.route("**/*", lambda route: (requests.append(route.request.url), route.abort()))
        for theme in ("light", "dark"):
            page.set_content(PAGE.format(theme=theme, css=STYLESHEET.read_text(encoding="utf-8"), body=body))
            violations = [
                violation["id"] for violation in Axe().run(page, options=RULES).response["violations"]
            ]
            seen[theme] = (page.evaluate("document.documentElement.scrollWidth"), violations, requests)
    return seen


def test_every_sample_fits_a_phone_is_accessible_and_fetches_nothing():
    body = "".join(f"<div>{html}</div>" for html in samples.gallery())
    # Playwright allows one instance a thread, and other tests may hold this thread's.
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(look, body).result() == {"light": (375, [], []), "dark": (375, [], [])}
