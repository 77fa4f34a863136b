from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect


def approve_live(page, agent):
    """With the queue open: an action arrives unasked, is edited and approved, and its waiting agent hears."""
    failures = []
    page.on("response", lambda response: failures.append(response.url) if response.status >= 400 else None)
    page.reload()
    page.wait_for_selector("body[data-live]")
    page.evaluate("window.neverReloaded = true")

    action = agent.park()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(agent.get, f"/actions/{action['id']}?wait=300", timeout=330)
        row = page.get_by_role("link", name=action["title"]).first
        expect(row).to_be_visible()
        assert page.evaluate("window.neverReloaded")
        with page.expect_request(lambda request: "hx-request" in request.headers):
            row.click()
        page.get_by_role("button", name="Edit", exact=True).click()
        page.get_by_label("amount", exact=True).fill("40")
        page.get_by_role("button", name="Approve with edits").click()
        decided = waiting.result(timeout=40).json()

    assert decided["decision"]["final_payload"] == {"order": 1042, "amount": 40}
    assert not failures + page.errors, failures + page.errors
    return decided
