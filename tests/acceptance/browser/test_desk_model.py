"""Whatever is typed, clicked or delayed, the server records what the person meant, and nothing else.

The model knows nothing of the desk's states. A person means a decision only after looking at a drawn page,
and means what that page shows. Everything else is noise, made at any moment, which must record nothing.
DESK_MODEL_STEPS and DESK_MODEL_SEED make a longer or another run.
"""

import os
import re
from collections import Counter, deque
from random import Random

import pytest
from playwright.sync_api import expect

from approvals.domain.edits import Proposal
from approvals.models import Action, Event
from tests.acceptance.browser.desk import QUESTION, TWO_APPROVALS, delay, lose_reply, press, sit_down
from tests.harness.cast import set_policies

STEPS = int(os.environ.get("DESK_MODEL_STEPS", "400"))
SEED = int(os.environ.get("DESK_MODEL_SEED", "1"))

PHRASES = ["bad vendor", "data", "not a valid claim", "area 51", "a lot", "extra", "jar", "tax rate", "ok?"]
PHRASES += ["can we talk", "a/b", "2 at a time", "Really", "aka", "java", "take care", "x-ray", "a"]
# These lines are not prose but the very commands: perhaps some moving about, then `a` or `r`, then Enter.
COMMAND = re.compile(r"[jkxXte1-9?a ]*[ar]")
STRAY_KEYS = [*"aarRcejkxXtd2?", "Space", "Space", "Backspace", "ArrowDown", *["Escape"] * 4]
# What the console says of a lost reply or a refusal.
FAILED_REQUEST = re.compile("Failed to load resource|Response Status Error|htmx:(afterRequest|sendError)")
CHOICES = QUESTION["answer_schema"]["enum"]

LOOK = """() => {
  const pane = document.querySelector("#pane:not([aria-busy]) > *");
  if (!pane) return null;
  const all = (selector) => [...pane.querySelectorAll(selector)];
  return {
    id: pane.dataset.id,
    revision: Number(pane.dataset.revision),
    listed: pane.matches("[data-bulk]") ? all("[name=id]").map((one) => one.value) : null,
    buttons: all("[name=intent]:enabled").map((one) => one.value),
    comment: pane.querySelector("#comment")?.value,
    isEditing: pane.matches(".editing"),
    rows: document.querySelectorAll(".row:not(.gone)").length,
  };
}"""

# What the browser saw last, to explain a failure.
TRACE = """() => {
  window.trace = [];
  for (const type of ["keydown", "pointerdown", "submit", "desk:opened"]) addEventListener(type, (event) => {
    trace = [...trace.slice(-120), `${event.key ?? type}@${event.target.id || event.target.className}`];
  }, true);
}"""


class Ask:
    """What the model knows of one action."""

    def __init__(self, kind):
        self.kind, self.revision, self.amount, self.is_open = kind, 0, 100, True
        self.is_mine = False  # the person has given a verdict, so colleagues keep off until it has arrived


class Sitting:
    def __init__(self, page, agent, colleague, random):
        self.page, self.agent, self.colleague, self.random = page, agent, colleague, random
        self.asks, self.meant, self.recorded = {}, Counter(), Counter()
        self.last_event = 0

    # The world

    def arrival(self):
        kind = self.random.choice(["plain", "plain", "question", "wire"])
        fields = {"payload": {"amount": 100}, "editable": ["payload.amount"], "preview": "Pay the vendor."}
        fields |= {"question": QUESTION, "wire": {"kind": "wire.send"}}.get(kind, {})
        fields |= {"title": f"Number {len(self.asks)}", "priority": self.random.choice(["normal", "urgent"])}
        self.asks[self.agent.park(**fields)["id"]] = Ask(kind)

    def colleague_decides(self):
        waiting = [one for one, ask in self.asks.items() if ask.is_open and not ask.is_mine]
        shown = [one for one in waiting if one in self.page.url]
        if not waiting:
            return
        chosen = self.random.choice(shown if shown and self.random.random() < 0.5 else waiting)
        ask = self.asks[chosen]
        if ask.kind == "wire" and not ask.revision:
            self.colleague.approve({"id": chosen}, edited={"payload.amount": 7})
            ask.revision, ask.amount = 1, 7
        else:
            self.colleague.reject({"id": chosen})
            ask.is_open = False

    def colleague_gives_second_verdicts(self):
        self.look()  # by now the person's own have arrived
        for one, ask in self.asks.items():
            if ask.is_open and ask.is_mine:
                self.colleague.reject({"id": one})
                ask.is_open = False

    def line_changes(self):
        delay(self.page, self.random.choice([0, 0, 0, 20, 80, 300]))

    # Noise

    def words(self):
        if self.random.random() < 0.6:
            return self.random.choice(PHRASES)
        return "".join(self.random.choices("aaarrecjkxXtd12 /?", k=self.random.randint(1, 6)))

    def prose(self):
        for _ in range(self.random.randint(1, 2)):
            line = self.words()
            self.page.keyboard.type(line)
            if not COMMAND.fullmatch(line) and self.random.random() < 0.7:
                press(self.page, "Enter")

    def stray_key(self):
        press(self.page, self.random.choice(STRAY_KEYS))

    def click(self):
        """By position, as a person does, whatever has come to be there."""
        self.page.mouse.click(self.random.choice([22, 150]), self.random.randint(150, 400))

    def moves_on_and_talks(self):
        press(self.page, "Escape", self.random.choice("jk"), *self.random.choice(["", "r", "c", "x"]))
        self.page.keyboard.type(self.random.choice(PHRASES[:-1]) + "\n")

    def changes_their_mind(self):
        press(self.page, "Escape", self.random.choice("ar"), self.random.choice(["Escape", "Space"]))
        press(self.page, "Enter")

    # What is meant

    def look(self):
        press(self.page, "Escape")
        seen = self.page.wait_for_function(LOOK, polling=10).json_value()
        press(self.page, "Escape")  # the pane that arrived meanwhile may have turned the keys off
        self.compare()
        return seen

    def look_for_work(self):
        seen = self.look()
        if "approve" not in seen["buttons"] and seen["listed"] is None:
            self.page.get_by_label("Search", exact=True).fill("")
            if (links := self.page.locator(".row[data-awaits-me]:not(.gone) > a")).count():
                links.first.dispatch_event("click")
            seen = self.look()
        ask = self.asks.get(seen.get("id"))
        # What a colleague has settled is left to `decides_too_late`.
        return (seen, ask) if ask and ask.is_open and "approve" in seen["buttons"] else (seen, None)

    def mean(self, one, what, comment, value=None):
        self.meant[one, what, comment if comment.strip() else None, value] += 1
        if what != "comment":
            ask = self.asks[one]
            ask.is_mine, ask.is_open = True, what == "approve" and ask.kind == "wire" and value != 7

    def send(self, keys, name):
        if self.random.random() < 0.08:
            lose_reply(self.page, "**/respond/")
        if self.random.random() < 0.8:
            press(self.page, *keys)
        else:
            self.page.locator(f"button[value={name}]").click()

    def approves(self):
        seen, ask = self.look_for_work()
        if not ask or ask.is_mine or seen["revision"] != ask.revision:
            return
        keys, value = ["a", "Enter"], ask.amount
        if ask.kind == "question":
            value = self.random.choice(CHOICES)
            press(self.page, str(CHOICES.index(value) + 1))
        elif seen["isEditing"] or self.random.random() < 0.3:
            keys, value = ["Control+Enter"], self.random.randint(10, 99)
            press(self.page, "e", *str(value))
        self.send(keys, "approve")
        self.mean(seen["id"], "approve", seen["comment"], value)

    def writes(self):
        seen, ask = self.look_for_work()
        if not ask or seen["revision"] != ask.revision:
            return
        key, what = self.random.choice([("r", "reject"), ("Shift+R", "changes"), ("c", "comment")])
        if what == "reject" and not seen["comment"] and self.random.random() < 0.4:
            press(self.page, "r", "Enter")
            self.mean(seen["id"], what, "")
            return
        if what == "changes" and seen["isEditing"]:  # noise may have left a value that cannot be passed on
            press(self.page, "e", *"55", "Escape")
        text = self.random.choice(PHRASES)
        press(self.page, key, "Control+a", *text)
        self.send(["Control+Enter"], what)
        self.mean(seen["id"], what, text)

    def types_ahead(self):
        self.look()
        reason = self.random.choice(PHRASES) + f" {self.random.randint(1000, 9999)}"
        press(self.page, self.random.choice("jk"), "r", *reason)
        seen = self.page.wait_for_function(LOOK, polling=10).json_value()
        ask = self.asks.get(seen.get("id"))
        if ask and ask.is_open and "reject" in seen["buttons"] and seen["revision"] == ask.revision:
            assert reason in seen["comment"]
            press(self.page, "Control+Enter")
            self.mean(seen["id"], "reject", seen["comment"])

    def decides_too_late(self):
        seen, ask = self.look_for_work()
        if ask and not ask.is_mine:
            self.colleague.reject(seen)
            ask.is_open = False
            press(self.page, self.random.choice("ar"), "Enter")

    def decides_together(self):
        self.look()
        if not self.page.locator("#selection").is_visible():
            return
        self.page.locator("[data-command=bulk]").dispatch_event("click")
        seen = self.look()
        what = self.random.choice(["approve", "reject"])
        if seen["listed"] is None or what not in seen["buttons"]:
            return
        press(self.page, *(["a", "Enter"] if what == "approve" else ["r", "Control+Enter"]))
        for one in seen["listed"]:
            ask = self.asks[one]
            is_plain = ask.kind != "question" and not (ask.revision or ask.is_mine)
            if ask.is_open and (what == "reject" or is_plain):
                self.mean(one, what, seen["comment"], ask.amount if what == "approve" else None)

    # The record

    def compare(self):
        events = Event.objects.filter(
            actor_name="reviewer", type__startswith="action.", id__gt=self.last_event
        )
        for event in events.exclude(type="action.assigned").select_related("content").order_by("id"):
            self.recorded[told_by(event)] += 1
            self.last_event = event.id
        unmeant, unrecorded = list(self.recorded - self.meant), list(self.meant - self.recorded)
        assert not unmeant + unrecorded, f"not meant: {unmeant}; not recorded: {unrecorded}"


def told_by(event):
    one, written = str(event.chain), event.content.fields if event.content else {}
    if event.type == "action.commented":
        return one, "comment", written["body"], None
    if event.facts.get("changes_requested"):  # edits are passed on below the comment
        return one, "changes", written["comment"].partition("\n\n")[0], None
    if event.type == "action.rejected":
        return one, "reject", written["comment"], None
    final = Proposal.of(Action.objects.get(id=one).asked, written)
    return one, "approve", written.get("comment"), final.answer or final.payload["amount"]


WEIGHTS = {
    Sitting.prose: 22,
    Sitting.stray_key: 110,
    Sitting.click: 10,
    Sitting.moves_on_and_talks: 8,
    Sitting.changes_their_mind: 4,
    Sitting.arrival: 4,
    Sitting.colleague_decides: 4,
    Sitting.colleague_gives_second_verdicts: 2,
    Sitting.line_changes: 4,
    Sitting.approves: 9,
    Sitting.writes: 6,
    Sitting.types_ahead: 3,
    Sitting.decides_too_late: 1,
    Sitting.decides_together: 2,
}


@pytest.mark.one_database
@pytest.mark.timeout(240 + STEPS)
def test_the_server_records_what_the_person_meant(server, cast, agent, visit):
    set_policies(TWO_APPROVALS)
    random = Random(SEED)
    # Small and still, since drawing is most of what a step costs.
    page = sit_down(visit, server, cast.reviewer, width=820, height=480, reduced_motion="reduce")
    sitting, latest = Sitting(page, agent, server.api(cast.teammate), random), deque(maxlen=12)
    page.evaluate(TRACE)
    refusals = set()
    page.on("response", lambda one: one.status >= 400 and refusals.add((one.status, one.url.split("/")[-2])))
    try:
        for number in range(STEPS):
            while sum(ask.is_open and not ask.is_mine for ask in sitting.asks.values()) < 5:
                sitting.arrival()
            if number % 1000 == 999:
                print(number + 1, "steps,", sitting.meant.total(), "meant", flush=True)
            [step] = random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            latest.append(f"{number} {step.__name__}")
            step(sitting)
        sitting.look()
    finally:
        verdicts = Counter(what for _, what, *_ in sitting.meant.elements())
        print(f"Seed {SEED}. Meant: {dict(verdicts)}. The last steps: {', '.join(latest)}")
        print(*page.evaluate("window.trace ?? []"))
    assert len(verdicts) == 4, "too short a run to have tried every kind of decision"
    assert verdicts.total() > STEPS / 25, "the run got stuck where nothing could be decided"
    assert refusals <= {(409, "assign")}  # taking what a colleague has just settled
    assert [error for error in page.errors if not FAILED_REQUEST.search(error)] == []
    expect(page.locator("body[data-live]")).to_be_attached()
