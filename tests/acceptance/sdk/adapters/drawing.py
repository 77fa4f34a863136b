"""Draws an agent and its reviewers' decisions from a seed, plays them out, and checks what ran.

A framework supplies `build(plan, ran)`, which returns a new adapter and a function that starts it. Its agent
makes `plan.turns`, one for each request to the model, and then answers. The tools are:

    pay(to, amount)   gated; appends (to, amount) to `ran`
    look(at)          not gated
    each name in `plan.helpers`, with one argument, `input`: a sub-agent with `pay` and `look`

A "watching" hook sees each call to `pay` and changes nothing. A "changing" one multiplies `amount` by 100.
"""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tests.acceptance.sdk.adapters.desk import NO, YES, Crash

MOST_PARKS = 12


class Call(NamedTuple):
    id: str
    tool: str
    arguments: dict


@dataclass(frozen=True)
class Plan:
    turns: list[list[Call]]
    helpers: dict[str, list[list[Call]]]
    ids: str  # "unique", "per turn" (counted from 0 in each), "same" or "empty" (for some)
    hook: str | None

    @property
    def payments(self):
        turns = [turn for script in (self.turns, *self.helpers.values()) for turn in script]
        return Counter(_payment(call.arguments) for turn in turns for call in turn if call.tool == "pay")


def _payment(arguments):
    return arguments["to"], arguments["amount"]


def draw(seed):
    """Ids and hooks take turns, so that a dozen seeds meet each of them."""
    chance, serial = random.Random(seed), count()
    ids = ("unique", "per turn", "empty", "unique", "same", "unique")[seed % 6]
    hook = (None, "changing", "watching", None)[seed % 4]
    names = ["helper_a", "helper_b"][: chance.choice([0, 0, 1, 2, 2])]

    def id_at(position):
        odd = {"per turn": f"call-{position}", "same": "call", "empty": chance.choice(["", None])}
        return odd.get(ids) if odd.get(ids) is not None else f"call-{next(serial)}"

    def pay():  # from few values, so that calls repeat
        return "pay", {"to": chance.choice(["ann", "bob"]), "amount": chance.choice([1, 2])}

    def turn(*others):
        calls = [pay() for _ in range(chance.randint(1, 3))] + list(others)
        calls += [("look", {"at": "books"})] * chance.randint(0, 1)
        chance.shuffle(calls)
        return [Call(id_at(position), *call) for position, call in enumerate(calls)]

    turns = [turn() for _ in range(chance.randint(0, 1))]
    turns.insert(chance.randint(0, len(turns)), turn(*[(name, {"input": "Pay."}) for name in names]))
    return Plan(turns, {name: [turn() for _ in range(chance.randint(1, 2))] for name in names}, ids, hook)


def play(desk, seed, build, *, refuses=lambda plan: None):
    """`refuses(plan)` names the error, or a tuple of them, with which a plan may be stopped."""
    plan, ran, asked = draw(seed), [], []
    chance = random.Random(f"decisions {seed}")
    try:
        run = build(plan, ran)[1]().run
    except Exception as error:
        if not type(error).__name__.startswith(refuses(plan) or ()):
            raise
        assert ran == [], plan
        return

    crash_at = chance.choice([0, 1, None, None, None])
    for park in range(MOST_PARKS):
        actions = desk.actions(run)
        asked += actions
        before = list(ran)
        for action in chance.sample(actions, len(actions)):
            edit = {**YES, "edited": {"payload.amount": chance.choice([2, 3])}}
            decision = chance.choice([YES, YES, NO, edit if action["editable"] else YES])
            desk.reviewer.ok(f"/actions/{action['id']}/decision", **decision)
        assert ran == before, plan
        if park == crash_at:
            desk.crash_and_retry(_dying(build(plan, ran)[0]), run)
        run = build(plan, ran)[0].resume(run.id)
        if run.status != "parked":
            break

    actions = [desk.reviewer.read(f"/actions/{action['id']}") for action in asked]
    _check(plan, ran, run, actions, refuses(plan))
    if plan.hook != "changing" and plan.ids == "unique" and run.status == "completed":
        assert Counter(_payment(action["payload"]) for action in asked) == plan.payments, plan


def _dying(durable):
    """A worker that is killed once its agent has stopped, before the server hears of that."""
    connection = durable.client._api.connection
    request = connection.request

    async def until_the_report(io, method, path, *more, **how):
        if path.startswith("runs/") and path.endswith(("/park", "/result")):
            raise Crash
        return await request(io, method, path, *more, **how)

    connection.request = until_the_report
    return durable


def _check(plan, ran, run, actions, refusal):
    story = (
        plan,
        run.result_detail,
        [(one["payload"], one["status"], one["result_detail"]) for one in actions],
    )
    stopped = run.status == "failed" and refusal and run.result_detail.startswith(refusal)
    assert run.status == "completed" or stopped, story

    approved = [action for action in actions if action["decision"]["verdict"] == "approve"]
    executed = [action for action in approved if action["status"] == "executed"]
    assert Counter(ran) == Counter(_payment(one["decision"]["final_payload"]) for one in executed), story
    if stopped:
        return
    unused = [action for action in approved if action not in executed]
    assert all((action["result_detail"] or "").startswith("NotRun") for action in unused), story
    if plan.hook != "changing":
        assert unused == [], story
