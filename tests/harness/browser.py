"""The Chromium on PATH, through Playwright."""

import shutil
from contextlib import contextmanager

from django.conf import settings
from django.test import Client

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The first two cost a second of CPU for each window. This list replaces Playwright's, which has the others.
_UNWANTED = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,DestroyProfileOnBrowserClose,HttpsUpgrades,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch"
)


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=[*_QUIET, f"--disable-features={_UNWANTED}"]
        )
        yield browser
        browser.close()


def session_cookie(person):
    client = Client()
    client.force_login(person.user, backend="django.contrib.auth.backends.ModelBackend")
    return settings.SESSION_COOKIE_NAME, client.cookies[settings.SESSION_COOKIE_NAME].value


def open_page(browser, url, person=None, *, width=1440, height=900, **options):
    """A tab in a profile of its own, signed in as `person`. `page.errors` collects the console's errors."""
    context = browser.new_context(base_url=url, viewport={"width": width, "height": height}, **options)
    if person:
        name, value = session_cookie(person)
        context.add_cookies([{"name": name, "value": value, "url": url}])
    page = context.new_page()
    page.errors = errors = []
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: errors.append(str(error)))
    return page
