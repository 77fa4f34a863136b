"""Recounts every bound from the audit record, and holds that against what callers were told.

It shares no code with hitl. For each action it lists what stood against approving it unasked. Anything on
that list is a violation if it was approved. If it was not, a list of one shows that this bound was reached.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from fractions import Fraction
from itertools import groupby

from tests.faults.bounds.plans import MOST_PENDING, TEAM
from tests.faults.bounds.record import actions_in, timed_out

_NEVER = datetime.max.replace(tzinfo=UTC)


class Bound(StrEnum):
    COUNT = "a limit's count"
    TOTAL = "a limit's total"
    AMOUNT = "an amount that cannot be added"
    TRUST = "trust not yet earned"
    LOST_TRUST = "trust lost with a spot check"
    SUSPENSION = "a suspension"
    PERSON = "only a person approves what has a review_reason"
    USES = "a standing approval's uses"
    SPENDING = "a standing approval's total"
    TIME = "a standing approval's time"
    LIKENESS = "a standing approval's likeness"
    SESSION = "a standing approval's session"
    WHEN = "a standing approval's conditions"
    REVOKED = "a standing approval revoked"
    GIVER_LEFT = "a standing approval whose giver left"
    POLICY_CHANGED = "a standing approval whose policy changed"
    AGENT_PAUSED = "a standing approval whose agent was paused"
    PAUSE = "a pause"
    DEADLINE = "a deadline, held for a pause"
    MOST_PENDING = "the most pending"


# Further things that a round must come to, or it has not shown that the bounds hold through them.
SITUATIONS = [
    "a total met exactly",
    *(f"a full window after {change}" for change in ("an edit", "a rename", "a removal")),
    "a suspension after a change of its policy",
    "an approval on earned trust",
    "an action covered by a standing approval",
    "a key repeated",
    *(f"a pause refusing to {what}" for what in ("park", "claim", "approve")),
]


class BoundsChecker:
    """`violations` has sentences by bound, and `reached` counts.

    No lock orders a park with the loss of trust, so it must heed a loss only `unseen_s` after its commit.
    """

    def __init__(self, events, told, *, unseen_s):
        self.violations = defaultdict(list)
        self.reached = Counter(dict.fromkeys([*Bound, *SITUATIONS], 0))
        self.actions = actions_in(events)
        self._events, self._unseen = events, timedelta(seconds=unseen_s)
        self._of_type = _grouped(events, lambda one: one.type)
        self._pauses = {agent: list(self._pauses_of(agent)) for agent in MOST_PENDING}
        self._changes = _grouped(self._policy_changes(), lambda one: one[0])
        self._resumptions = _grouped(
            self._of_type["policy.resumed"],
            lambda one: self.actions[one.content["before"]["action"]].policy["kind"],
        )
        in_order = sorted(self.actions.values(), key=lambda one: one.created.at)
        self._disagreements = _grouped(filter(_is_failed_check, in_order), lambda one: one.policy["kind"])
        for alike in _grouped(in_order, lambda one: (one.agent, one.policy["kind"])).values():
            self._check_policy(alike)
        self._check_standing(in_order)
        self._check_pauses()
        for action in in_order:
            self._check_decider(action)
            self._check_deadlines(action)
        self._check_most_pending()
        self._check_answers(told)

    @property
    def missed(self):
        return [name for name, count in self.reached.items() if not count]

    def _weigh(self, action, against, *, is_approved):
        for bound in against if is_approved else ():
            self.violations[bound].append(f"{action} was approved unasked, despite {bound}")
        if len(against) == 1 and not is_approved:
            self.reached.update(against)

    # Limits and spot checks

    def _check_policy(self, actions):
        """The actions of one agent under one policy, in order of arrival."""
        if actions[0].policy["decide"] != "approve":
            return
        approved = [one for one in actions if one.is_approved_unasked and "limit" in one.policy]
        checks = [one for one in actions if one.review_reason == "spot_check"]
        newest = actions[0].policy
        for action in actions:
            against = self._against_limit(action, action.policy, approved)
            if action.review_reason == "limit" and not against:
                self.violations["room under a limit"].append(f"{action} was held back, though it fitted")
            newest = max(newest, action.policy, key=lambda policy: policy["version"])
            if newest["version"] > action.policy["version"] and action.is_approved_unasked:
                against |= self._against_limit(action, newest, approved)  # it came after the edit
            against |= self._against_trust(action, checks) | self._against_suspension(action)
            if self._is_paused(action.agent, action.created.committed):
                against.add(Bound.PAUSE)
            self._weigh(action, against, is_approved=action.is_approved_unasked)

    def _against_limit(self, action, policy, approved):
        if not (limit := policy.get("limit")):
            return set()
        at = action.created.at
        first, last = (
            bisect_right(approved, moment, key=lambda one: one.created.at)
            for moment in (at - timedelta(seconds=limit["per"]), at)
        )
        window = [*(one for one in approved[first:last] if one is not action), action]
        against = set()
        if limit["count"] and len(window) > limit["count"]:
            against.add(Bound.COUNT)
        if limit["of"]:
            if _amount(action, limit["of"]) is None:
                return against | {Bound.AMOUNT}
            total = sum(_amount(one, limit["of"]) or 0 for one in window)
            self.reached["a total met exactly"] += total == limit["total"] and action.is_approved_unasked
            if total > limit["total"]:
                against.add(Bound.TOTAL)
        if against and action.review_reason == "limit":
            for how in self._changes_between(policy, window[0].created.committed, action.created.committed):
                self.reached[f"a full window after {how}"] += 1
        return against

    def _against_trust(self, action, checks):
        policy, created = action.policy, action.created
        if "spot_check" not in policy:
            return set()
        passes = [
            one.approval.committed
            for one in checks
            if _is_passed_check(one)
            and one.policy["version"] == policy["version"]
            and one.approval.committed < created.committed
        ]

        def suffice_since(moments):
            since = max(moments, default=None)
            return sum(not since or one > since for one in passes) >= policy.get("spot_check_first", 10)

        resumptions = self._resumptions[policy["kind"]]
        if not suffice_since(one.at - self._unseen for one in resumptions if one.committed < created.at):
            return {Bound.TRUST}
        losses = (one for check in checks for one in check.events if _drops_a_check(one))
        if not suffice_since(one.at for one in losses if one.committed + self._unseen < created.at):
            return {Bound.LOST_TRUST}
        self.reached["an approval on earned trust"] += action.is_approved_unasked
        return set()

    def _against_suspension(self, action):
        """It goes by what people did, not by whether hitl says that it suspended the policy."""
        kind, now = action.policy["kind"], action.created.committed
        disagreements = (one.settled.committed for one in self._disagreements[kind])
        since = max((one for one in disagreements if one < now), default=None)
        if not since or any(since < one.committed < now for one in self._resumptions[kind]):
            return set()
        if action.review_reason == "suspended" and self._changes_between(action.policy, since, now):
            self.reached["a suspension after a change of its policy"] += 1
        return {Bound.SUSPENSION}

    def _check_decider(self, action):
        if not (action.review_reason and action.settled):
            return
        if action.approval and action.approval.actor_type != "reviewer":
            self.violations[Bound.PERSON].append(f"{action} ({action.review_reason}) was approved by nobody")
        self.reached[Bound.PERSON] += bool(timed_out(action.settled))

    def _policy_changes(self):
        for one in self._events:
            if one.type in {"policy.changed", "policy.deleted"}:
                before, after = one.content["before"], one.content["after"]
                how = (
                    "a removal" if not after else "an edit" if after["name"] == before["name"] else "a rename"
                )
                yield before["kind"], one.committed, how

    def _changes_between(self, policy, start, end):
        return {how for _, moment, how in self._changes[policy["kind"]] if start < moment < end}

    # Standing approvals

    def _check_standing(self, actions):
        actions = [one for one in actions if one.policy["decide"] == "review"]
        covered = _grouped((one for one in actions if one.is_approved_unasked), lambda one: one.standing)
        asked = [one for one in actions if "standing" in one.policy and not one.is_approved_unasked]
        for grant in self._of_type["standing.granted"]:
            name, terms = grant.facts["name"], grant.content["after"]
            model = self.actions[terms["action"]]
            uses, began = covered.pop(name, []), model.approval.at
            endings = list(self._endings(name, model, until=began + timedelta(seconds=terms["for_s"])))
            first, last = (
                bisect_right(asked, moment, key=lambda one: one.created.at)
                for moment in (grant.committed, began + timedelta(seconds=terms["for_s"] + 1))
            )
            for action in [*uses, *(one for one in asked[first:last] if one.agent == model.agent)]:
                against = {why for why, moment in endings if moment < action.created.committed}
                against |= _unlike(action, model) | _beyond(action, model, terms, uses)
                self._weigh(action, against, is_approved=action.is_approved_unasked)
            self.reached["an action covered by a standing approval"] += len(uses)
        for action in (one for uses in covered.values() for one in uses):
            self.violations[Bound.LIKENESS].append(f"{action} was approved unasked, under no approval")

    def _endings(self, name, model, *, until):
        """What ended it before its time was up."""
        given = model.approval
        revocations = (one for one in self._of_type["standing.ended"] if one.facts["name"] == name)
        departures = (one for one in self._of_type["user.changed"] if one.facts["name"] == given.actor_name)
        moments = {
            Bound.REVOKED: [
                one.committed for one in revocations if one.content["after"]["ending"] == "revoked"
            ],
            Bound.GIVER_LEFT: [
                one.committed for one in departures if TEAM not in one.content["after"]["teams"]
            ],
            Bound.POLICY_CHANGED: [moment for _, moment, _ in self._changes[model.policy["kind"]]],
            Bound.AGENT_PAUSED: [start.committed for start, _ in self._pauses[model.agent]],
        }
        return ((why, one) for why in moments for one in moments[why] if given.committed < one < until)

    # Pauses

    def _pauses_of(self, agent):
        """The events that begin and end each. The last may have no end."""
        starts, ends = (
            [one for one in self._of_type[name] if one.facts["name"] == agent]
            for name in ("agent.paused", "agent.resumed")
        )
        return zip(starts, [*ends, None], strict=False)

    def _is_paused(self, agent, moment, *, until="committed"):
        return any(
            start.committed < moment < (getattr(end, until) if end else _NEVER)
            for start, end in self._pauses[agent]
        )

    def _check_pauses(self):
        forbidden = [one.created for one in self.actions.values() if one.is_new_work]
        for name in ("action.approved", "action.claimed", "run.running", "action.restarted"):
            forbidden += self._of_type[name]
        for one in forbidden:
            if self._is_paused(one.agent, one.committed):
                self.violations[Bound.PAUSE].append(f"{one.subject} came to {one.type} during a pause")

    def _check_deadlines(self, action):
        """A step lasts from the action's arrival, its escalation or its restart."""
        steps = iter([action.policy, *action.policy["escalate"]])
        step, began, expires_in = next(steps), action.created.at, action.ask.get("expires_in")
        worthless_at = began + timedelta(seconds=expires_in) if expires_in else _NEVER
        for one in action.events:
            due, fires = (
                began + timedelta(seconds=step["timeout"]),
                timed_out(one) or one.type == "action.escalated",
            )
            if one.type == "action.expired" and one.committed >= worthless_at:
                return
            if (fires or one.type in {"action.held", "action.restarted"}) and one.committed < due:
                self.violations[Bound.DEADLINE].append(f"{action} came to {one.type} early")
            if fires and self._is_paused(action.agent, one.committed):
                self.violations[Bound.PAUSE].append(f"{action} came to {one.type} during a pause")
            elif fires and self._is_paused(action.agent, due, until="at"):
                self.violations[Bound.DEADLINE].append(
                    f"{action} ran out in a pause, and did not start again"
                )
            if one.type == "action.escalated":
                step, began = next(steps), one.at
            elif one.type == "action.restarted":
                began = one.at
                self.reached[Bound.DEADLINE] += 1

    def _check_most_pending(self):
        """What a running run parks takes no turn, so it is left out."""
        for agent, most in MOST_PENDING.items():
            pending = set()
            own = (one for one in self._events if most and one.agent == agent and one.subject in self.actions)
            for _, together in groupby(own, lambda one: one.committed):
                changed = [(self.actions[one.subject], one) for one in together]
                added = {action for action, one in changed if one is action.created and action.is_new_work}
                settled = {action for action, one in changed if one is action.settled}
                others = pending - settled
                pending = others | (added - settled)
                if added and others and len(others) + len(added) > most:
                    sentence = f"{agent} parked {len(added)} with {len(others)} pending"
                    self.violations[Bound.MOST_PENDING].append(sentence)

    # What callers were told

    def _check_answers(self, told):
        wrong = [f"{one.id} is not as it was shown" for one in told.shown if not self._is_as_shown(one)]
        by_key = _grouped(self.actions.values(), lambda one: one.ask["idempotency_key"])
        wrong += [f"the key {key} made {len(made)} actions" for key, made in by_key.items() if len(made) > 1]
        claimed = {one.subject for one in self._of_type["action.claimed"]}
        wrong += [f"the claim on {one} is not in the record" for one in set(told.claimed) - claimed]
        ended = {one.facts["name"] for one in self._of_type["standing.ended"]}
        wrong += [f"the revocation of {one} is not in the record" for one in set(told.revoked) - ended]
        if wrong:
            self.violations["what callers were told"] = wrong
        self.reached["a key repeated"] += len(told.repeats)
        self.reached[Bound.MOST_PENDING] += told.refused["park", "too_many_pending"]
        for what in ("park", "claim", "approve"):
            self.reached[f"a pause refusing to {what}"] += told.refused[what, "agent_paused"]

    def _is_as_shown(self, shown):
        action = self.actions.get(shown.id)
        if not action or (action.ask["idempotency_key"], action.review_reason) != (
            shown.key,
            shown.review_reason,
        ):
            return False
        recorded = action.approval and (action.approval.actor_type, action.standing)
        return not shown.approved_by or recorded == (shown.approved_by, shown.standing)


def _grouped(entries, key):
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _is_judged_check(action):
    return action.review_reason == "spot_check" and action.settled and action.settled.actor_type == "reviewer"


def _is_passed_check(action):
    return _is_judged_check(action) and action.approval and "edited" not in action.approval.content


def _is_failed_check(action):
    return _is_judged_check(action) and not _is_passed_check(action)


def _drops_a_check(event):
    return event.type == "action.expired" or timed_out(event)


def _amount(action, path):
    """None if it is missing, negative or not a number."""
    values = [action.ask]
    for key in path.split("."):
        values = [item for one in values for item in (one if key == "*" else [one.get(key)])]
    return sum(values) if all(type(one) in {int, Fraction} and one >= 0 for one in values) else None


def _unlike(action, model):
    """How it differs from the action that gave a standing approval."""
    against = set()
    if action.policy["version"] != model.policy["version"]:
        against.add(Bound.POLICY_CHANGED)
    if not action.session or action.session != model.session:
        against.add(Bound.SESSION)
    vary = model.policy["standing"]["vary"]
    approved = model.ask | model.approval.content  # with its edit
    if (action.agent, _fixed(action.ask, vary)) != (model.agent, _fixed(approved, vary)):
        against.add(Bound.LIKENESS)
    return against


def _fixed(ask, vary):
    """Of a value that may vary, only whether it is text is kept. The others are numbers."""
    parts = deepcopy(
        {name: ask.get(name) for name in ("kind", "payload", "preview", "target_url", "idempotent")}
    )
    for part, key in (path.split(".") for path in vary):
        parts[part][key] = isinstance(parts[part][key], str)
    return parts


def _beyond(action, model, terms, uses):
    """Which terms of a standing approval it is past, after those of `uses` that came no later."""
    against, given = set(), model.approval
    counted = [one for one in uses if one.created.committed <= action.created.committed and one is not action]
    if len(counted) >= terms["uses"]:
        against.add(Bound.USES)
    if "total" in terms:
        amounts = [_amount(one, terms["of"]) for one in (*counted, action)]
        if None in amounts or sum(amounts) > terms["total"]:
            against.add(Bound.SPENDING)
    ends_at = given.at + timedelta(seconds=min(terms["for_s"], model.policy["standing"]["longest"]))
    if action.created.committed <= given.committed or action.created.at >= ends_at:
        against.add(Bound.TIME)
    for condition in given.content["standing_when"]:
        assert condition["op"] == "lte", "the checker knows no other"
        value = action.ask["payload"][condition["path"].removeprefix("payload.")]
        if isinstance(value, str) or value > condition["value"]:
            against.add(Bound.WHEN)
    return against
