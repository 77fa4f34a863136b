"""What happens to an open desk while the world changes."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from approvals.models import Event
from tests.acceptance.browser.desk import TWO_APPROVALS, button, expect_open, field, row, sit_down, titles
from tests.harness.api import a_run, an_ask
from tests.harness.cast import set_policies
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

WHERE_I_AM = """() => {
  const { value, selectionStart, selectionEnd } = document.activeElement;
  return [value, selectionStart, selectionEnd, document.querySelector(".reading").scrollTop];
}"""
THE_LIST = """() => {
  const list = document.getElementById("list").cloneNode(true);
  for (const time of list.querySelectorAll("time")) time.textContent = "";
  return (document.getElementById("tabs").outerHTML + list.outerHTML).replace(/\\s+/g, "");
}"""


def test_typing_is_not_disturbed_by_arrivals_and_decisions_elsewhere(server, cast, agent, visit):
    payload = {f"key {n}": n for n in range(40)} | {"hours": "9 to 5"}
    action = agent.park(title="Mine", payload=payload, editable=["payload.hours"])
    other = agent.park(title="Other")
    page = sit_down(visit, server, cast.reviewer, action)
    page.keyboard.press("e")
    page.keyboard.type("a 24/7 jx?r")
    page.keyboard.press("Shift+ArrowLeft")
    expect(page.locator(".brief-change")).to_contain_text("a 24/7 jx?r")
    before = page.evaluate(WHERE_I_AM)

    for number in range(5):
        agent.park(title=f"Arrival {number}", priority="urgent")
    server.api(cast.teammate).approve(other)
    agent.ok(f"/actions/{action['id']}/comments", body="Still there?")
    expect(page.locator("#timeline")).to_contain_text("Still there?")
    expect(page).to_have_title("(6) Mine · hitl")
    expect(row(page, "Other")).to_have_count(0)
    assert page.evaluate(WHERE_I_AM) == before
    assert before[3] > 0
    assert agent.action(action)["status"] == "pending"


def test_commenting_from_an_earlier_part_of_the_thread_shows_the_latest(server, cast, agent, visit):
    action = agent.park()
    agent.ok(f"/actions/{action['id']}/comments", body="Not this one")
    page = sit_down(visit, server, cast.reviewer, action)
    page.goto(f"{page.url}?before={Event.objects.filter(chain=action['id']).latest('id').id}")
    thread = page.locator("#timeline")
    expect(thread).to_contain_text("Newer comments are not shown")
    expect(thread).not_to_contain_text("Not this one")

    page.get_by_placeholder("Add a comment").fill("Why not?")
    button(page, "Post").click()
    expect(thread).to_contain_text("Why not?")
    expect(thread).not_to_contain_text("Newer comments are not shown")
    assert "before" not in page.url


def test_rows_do_not_move_under_the_pointer(server, cast, agent, visit):
    first, wanted = agent.park(title="First"), agent.park(title="Wanted")
    page = sit_down(visit, server, cast.reviewer)
    row(page, "Wanted").hover()
    place = row(page, "Wanted").bounding_box()

    agent.park(title="Jumps the queue", priority="urgent")
    server.api(cast.teammate).reject(first)
    agent.park(title="Joins the end")
    expect(button(page, "New: Jumps the queue")).to_be_visible()
    expect(row(page, "First")).to_contain_text("Rejected by teammate")
    expect(titles(page)).to_have_text(["First", "Wanted", "Joins the end"])
    assert row(page, "Wanted").bounding_box() == place

    page.mouse.down()
    page.mouse.up()
    expect_open(page, "Wanted")
    page.mouse.move(900, 500)
    expect(titles(page)).to_have_text(["Jumps the queue", "Wanted", "Joins the end"])
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    assert agent.action(wanted, wait=20)["status"] == "approved"


def test_a_slow_answer_about_one_action_never_lands_on_another(server, cast, agent, visit):
    slow, _ = agent.park(title="Slow"), agent.park(title="Quick")
    page = sit_down(visit, server, cast.reviewer)
    held = []
    page.route(f"**/actions/{slow['id']}/", lambda route: held.append(route))
    page.keyboard.press("j")
    eventually(lambda: page.evaluate("1") and held)  # or the next j could abort it before it has left
    for key in ("a", "Enter", "Escape", "j"):
        page.keyboard.press(key)
    held[0].continue_()
    expect_open(page, "Quick")
    assert agent.action(slow)["status"] == "pending"


def test_two_people_work_on_one_action(server, cast, agent, visit):
    set_policies(TWO_APPROVALS)
    action = agent.park(kind="wire.send", title="Wire")
    mine, theirs = (sit_down(visit, server, one, action) for one in (cast.reviewer, cast.teammate))
    expect(mine.get_by_text("teammate is also here")).to_be_visible()
    theirs.get_by_text("Hand to").click()
    button(theirs, "reviewer").click()
    expect(mine.get_by_text("With you")).to_be_visible()
    field(theirs, "Comment").fill("Too much?")
    button(theirs, "Post").click()
    expect(mine.locator("#timeline")).to_contain_text("Too much?")

    button(mine, "Edit").click()
    field(mine, "amount").fill("90")
    field(mine, "Comment").fill("Fine by me")
    button(theirs, "Edit").click()
    field(theirs, "amount").fill("40")
    button(theirs, "Approve with edits").click()
    expect(mine.get_by_text("1 of 2 approvals: teammate")).to_be_visible()
    expect(button(mine, "Approve with edits")).to_be_disabled()
    button(mine, "Show it as it is now").click()
    expect(mine.get_by_role("heading", name="Proposed by teammate")).to_be_visible()
    expect(mine.get_by_text("someone has edited this since you made them")).to_be_in_viewport()
    button(mine, "Discard").click()
    expect(mine.locator("#restored")).to_be_hidden()
    button(mine, "Approve").click()
    expect(theirs.get_by_text("Approved by teammate and reviewer, with edits by teammate.")).to_be_visible()
    assert agent.action(action)["decision"]["comment"] == "Fine by me"
    assert mine.errors == theirs.errors == []


def test_when_someone_else_decides_it_says_who_and_keeps_the_draft(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    page.keyboard.press("e")
    page.keyboard.type("12")
    server.api(cast.teammate).reject(action)
    expect(page.get_by_text("Rejected by teammate.")).to_be_visible()
    expect(button(page, "Approve with edits")).to_be_disabled()
    expect(field(page, "amount")).to_have_value("12")


def open_and_follow(page, holding_back=None):
    """Opens the desk and waits for its first pushed update. The list collects the messages held back."""
    passed, held = [], []

    def connected(socket):
        def pass_on(message):
            if holding_back and holding_back in message:
                held.append((socket, message))
            else:
                socket.send(message)
                passed.append(message)

        socket.connect_to_server().on_message(pass_on)

    page.route_web_socket("**/live/", connected)
    page.goto("/")
    eventually(lambda: page.evaluate("1") and any('"update"' in message for message in passed))
    return held


def test_rows_come_without_a_fetch_and_look_as_they_do_after_a_reload(server, cast, agent, visit):
    set_policies(TWO_APPROVALS)
    page = visit(server, cast.reviewer, "/insights/", timezone_id="Asia/Tokyo")
    open_and_follow(page)
    page.route("**/rows/*", lambda route: route.abort())
    wire = agent.park(kind="wire.send", title="Wire")
    agent.ok("/runs", **a_run(an_ask(title="Inside", priority="high"), title="Run"))
    server.api(cast.reviewer).approve(wire)
    expect(row(page, "Wire")).to_contain_text("1 of 2")
    pushed = page.evaluate(THE_LIST)
    page.reload()
    assert page.evaluate(THE_LIST) == pushed
    assert "GMT+9" in pushed


def test_an_update_that_a_fetch_has_overtaken_is_dropped(server, cast, agent, visit):
    page = visit(server, cast.reviewer, "/insights/")
    late = open_and_follow(page, holding_back="Overtaken")
    action = agent.park(title="Overtaken")
    [(socket, update)] = eventually(lambda: page.evaluate("1") and late)
    server.api(cast.teammate).reject(action)
    agent.park(title="Newer")
    socket.send('{"queue": true}')
    expect(titles(page)).to_have_text(["Newer"])
    page.evaluate("""() => document.addEventListener("desk:rows", () => {
      (window.drawn ??= []).push(document.getElementById("rows").textContent.includes("Overtaken"));
    })""")
    socket.send(update)
    assert not any(eventually(lambda: page.evaluate("window.drawn")))


def test_a_later_page_stays_where_it_is(server, cast, agent, visit):
    for number in range(52):
        cast.agent.park(title=f"Number {number}")
    page = sit_down(visit, server, cast.reviewer)
    page.get_by_role("link", name="Next page").click()
    expect(titles(page)).to_have_text(["Number 50", "Number 51"])
    agent.park(title="Urgent", priority="urgent")
    expect(page).to_have_title("(53) Queue · hitl")
    expect(titles(page)).to_have_text(["Number 50", "Number 51"])


def test_an_arrival_is_announced_on_the_desktop_if_asked_for(server, cast, agent, visit):
    page = visit(server, cast.reviewer, "/login/")
    page.add_init_script("""
      document.hasFocus = () => false;
      window.Notification = class {
        static permission = "granted";
        static requestPermission = async () => "granted";
        constructor(title, { body }) { document.body.dataset.notified = body; }
      };
    """)
    page.goto("/notifications/")
    page.get_by_label("only while the queue is open").check()
    page.get_by_role("link", name="Queue").click()
    expect(page.locator("body[data-live]")).to_be_attached()
    agent.park(title="Wake up")
    expect(page.locator("body")).to_have_attribute("data-notified", "Wake up")


def test_an_unknown_outcome_needs_attention_until_it_is_resolved(server, cast, agent, reviewer, visit):
    page = sit_down(visit, server, cast.reviewer, path="/?view=attention")
    action = reviewer.approve(agent.park(title="Lost"))
    agent.ok(f"/actions/{action['id']}/claim", lease_s=1)
    row(page, "Lost").click()
    button(page, "It ran").click()
    expect(page.get_by_text("Nothing needs attention.")).to_be_visible()
    assert agent.action(action)["status"] == "executed"


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_after_the_server_goes_away_the_old_tab_says_so_catches_up_and_decides(
    start_server, cast, visit, ending
):
    server = start_server()
    action, doomed = cast.agent.park(title="Survivor"), cast.agent.park(title="Doomed")
    page = sit_down(visit, server, cast.reviewer, {"id": action.id})
    page.evaluate("window.neverReloaded = true")
    getattr(server, ending)()
    expect(page.get_by_text("Offline. Reconnecting…")).to_be_visible()
    button(page, "Approve").click()
    expect(page.get_by_text("The server could not be reached.")).to_be_visible()

    cast.teammate.reject(doomed)
    cast.agent.park(title="Meanwhile")
    server.start()
    expect(titles(page)).to_have_text(["Survivor", "Meanwhile"])
    expect(page.get_by_text("Offline. Reconnecting…")).to_be_hidden()
    button(page, "Approve").click()
    assert server.api(cast.agent).action({"id": action.id}, wait=20)["status"] == "approved"
    assert page.evaluate("window.neverReloaded")


def test_with_no_worker_an_approval_after_the_deadline_is_refused_as_a_timeout(start_server, cast, visit):
    server = start_server("--no-worker")
    action = cast.agent.park(expires_in=1)
    page = sit_down(visit, server, cast.reviewer, {"id": action.id})
    expect(row(page, action.title)).to_contain_text("due")
    eventually(lambda: timezone.now() > action.expires_at)
    button(page, "Approve").click()
    expect(page.get_by_text("Nobody answered in time, so it will not run.")).to_be_visible()
    action.refresh_from_db()
    assert (action.closed_reason, action.decided_by_name) == ("timeout", None)


def test_a_repeated_park_is_one_row_and_two_alike_are_two(server, cast, agent, visit):
    page = sit_down(visit, server, cast.reviewer)
    for amount in (40, 400):
        agent.park(title="Once", idempotency_key="order-1042")
        agent.park(title="Alike", payload={"amount": amount})
    expect(titles(page)).to_have_text(["Once", "Alike", "Alike"])
