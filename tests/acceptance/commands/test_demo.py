import re
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from tests.harness.processes import Process
from tests.harness.waits import eventually


def test_the_demos_agents_act_on_what_was_approved_and_leave_nothing_behind(browser, tmp_path):
    real = {"HITL_DATA_DIR": str(tmp_path / "real"), "DATABASE_URL": "not to be read"}
    with closing(Process("demo", "--port", 0, ready="The agents act in", env=real).start()) as demo:
        world = Path(re.search(r"act in (\S+)\. ", demo.output)[1])
        page = browser.new_page()
        page.goto(re.search(r"Sign in to the demo: (\S+)", demo.output)[1])
        for title, field, typed, outcome in [
            ("Refund order 1042", "amount", "229", "Refunded 229 EUR for order 1042"),
            ("Reply to ticket", "Preview", "All fixed.", "sent.eml:\nAll fixed."),
            ("Delete trial sessions", "Preview", "DELETE FROM sessions WHERE id < 7", "7 changed"),
            ("Stop retries", None, None, "sleep(2**attempt)"),
        ]:
            page.get_by_role("link", name=title).first.click()
            expect(page.get_by_role("heading", name=title)).to_be_visible()
            if field:
                page.get_by_role("button", name="Edit", exact=True).click()
                page.get_by_label(field, exact=True).fill(typed)
            page.get_by_role("button", name="Approve with edits" if field else "Approve", exact=True).click()
            eventually(lambda outcome=outcome: outcome in demo.output)
        assert (world / "ledger.csv").read_text() == "1042,229,EUR\n"
        look_at_asking_less(page)
        page.close()
        assert demo.stop() == 0
    assert (world.exists(), (tmp_path / "real").exists()) == (False, False)


def look_at_asking_less(page):
    def figures(name):
        return page.get_by_role("row").filter(has_text=name).get_by_role("cell")

    page.get_by_role("link", name="Restart checkout").first.click()
    expect(page.get_by_role("button", name="Approve, and the like of it")).to_be_visible()

    page.get_by_role("link", name="Insights").click()
    expect(figures("Restart search")).to_contain_text(["operations-agent", "colleague", "Live until", "3"])
    expect(figures("Small credits")).to_have_text(["0", "0", "2", "0", "1", "0", "0"])
    page.get_by_role("link", name="Suspended").click()
    expect(page.get_by_text("This order was refunded in full already.").first).to_be_visible()

    page.get_by_role("link", name="Insights").click()
    page.get_by_role("link", name="Draft a policy").click()
    expect(page.get_by_text("payload.cost is at most 12")).to_be_visible()
