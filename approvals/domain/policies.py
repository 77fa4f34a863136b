"""Which policy applies to an action, and what it then does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Self

from approvals.domain.allowances import Limit, Mistake, StandingTerms
from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, all_hold
from approvals.domain.fields import has_control_characters
from approvals.domain.states import Verdict
from approvals.domain.working_hours import WorkingHours
from approvals.formats import exact_json, paths, templates
from approvals.formats.exact_json import Json

DEFAULT_TEAM = "Reviewers"
AUDITORS = "Auditors"
DEFAULT_TIMEOUT_S = 72 * 3600
MOST_STEPS = 10
MOST_APPROVALS = 100
MOST_ALSO = 10
LONGEST_SUMMARY = 200

# Frozen only when set, so that a policy without them is frozen as it was before they existed.
_OPTIONAL = (
    *("limit", "spot_check", "spot_check_first", "standing", "state_id"),
    *("also", "requester", "clock", "summary", "hours", "chat", "confirm"),
)


class Decide(StrEnum):
    REVIEW = "review"
    APPROVE = "approve"
    REJECT = "reject"


class OnTimeout(StrEnum):
    ABANDON = "abandon"
    REJECT = "reject"
    APPLY_RECOMMENDATION = "apply_recommendation"


class Requester(StrEnum):
    """What the person for whom the agent acts may do."""

    MAY_DECIDE = "may_decide"
    EXCLUDED = "excluded"
    ONLY = "only"


class Clock(StrEnum):
    WALL = "wall"
    WORKING_HOURS = "working_hours"


class Confirm(StrEnum):
    """What each approval needs, beyond being signed in."""

    PASSKEY = "passkey"


@dataclass(frozen=True)
class Step:
    team: str
    timeout: int


@dataclass(frozen=True)
class Also:
    """A further team whose approvals are needed."""

    team: str
    approvals: int = 1


@dataclass(frozen=True)
class Rule:
    """A policy as it stood at one moment. Durations are in seconds; the default rule has no name."""

    name: str | None = None
    kind: str = "*"
    agent: str = "*"
    when: tuple[Condition, ...] = ()
    decide: Decide = Decide.REVIEW
    team: str = DEFAULT_TEAM
    approvals: int = 1
    timeout: int = DEFAULT_TIMEOUT_S
    escalate: tuple[Step, ...] = ()
    on_timeout: OnTimeout = OnTimeout.ABANDON
    version: int = 0
    unjudged: bool = False  # it matched although a condition could not be judged
    limit: Limit | None = None
    spot_check: int | Decimal | None = None  # a share
    spot_check_first: int = 10
    standing: StandingTerms | None = None
    state_id: int | None = None  # of the `PolicyState`; like `version`, it is set by publishing
    also: tuple[Also, ...] = ()
    requester: Requester = Requester.MAY_DECIDE
    clock: Clock = Clock.WALL
    summary: str | None = None
    hours: Mapping[str, WorkingHours] | None = None  # by team; like `unjudged`, it is set by parking
    chat: bool = False
    confirm: Confirm | None = None

    @property
    def teams(self) -> list[str]:
        """All that stand for `team` by the last step, in order."""
        return list(dict.fromkeys([self.team, *(step.team for step in self.escalate)]))

    @property
    def further_teams(self) -> list[str]:
        return [one.team for one in self.also]

    @property
    def approvals_in_all(self) -> int:
        return self.approvals + sum(one.approvals for one in self.also)

    @property
    def restricts_approvers(self) -> bool:
        """Whether it matters which of an audience's people approve, and not only how many."""
        return bool(self.also) or self.requester == Requester.EXCLUDED

    @property
    def no_timeout_approves(self) -> bool:
        # What an approving policy leaves to people would otherwise get round its bounds by waiting.
        return bool(self.also or self.confirm) or self.decide == Decide.APPROVE

    def step(self, number: int) -> Step:
        """`number` counts the escalations so far."""
        return self.escalate[number - 1] if number else Step(self.team, self.timeout)

    def step_hours(self, step: int) -> WorkingHours | None:
        """None if all time counts."""
        return self.hours.get(self.step(step).team) if self.hours else None

    def step_end(self, step: int, start: datetime, seconds: int | None = None) -> datetime:
        """When that step's time, or else `seconds` of it, runs out."""
        length, hours = timedelta(seconds=seconds or self.step(step).timeout), self.step_hours(step)
        return hours.after(start, length) if hours else start + length

    def mistake(self) -> Mistake | None:
        """The field that does not fit the others, and why. A table's field is named as in `limit.of`."""
        for name in ("limit", "spot_check"):
            if getattr(self, name) is not None and self.decide != Decide.APPROVE:
                return name, "is only for a policy that approves at once"
        if self.spot_check is not None and not 0 < self.spot_check <= 1:
            return "spot_check", "must be a share above 0 and up to 1, such as 0.05 for one in twenty"
        if self.spot_check is None and self.spot_check_first != Rule.spot_check_first:
            return "spot_check_first", "has no effect without spot_check"
        if self.standing and self.decide != Decide.REVIEW:
            return "standing", "is only for a policy that asks people"
        if self.standing and self.approvals_in_all > 1:
            return "standing", f"cannot be combined with {'also' if self.also else 'several approvals'}"
        if self.standing and self.confirm:
            return "standing", "cannot be combined with confirm"
        if self.requester == Requester.ONLY and self.approvals > 1:
            return "requester", "can be only with approvals = 1, since one person counts once"
        if wrong_team := self._also_mistake():
            return "also", wrong_team
        if wrong_text := self.summary is not None and _summary_mistake(self.summary):
            return "summary", wrong_text
        for name, table in (("limit", self.limit), ("standing", self.standing)):
            if wrong := table and table.mistake():
                return f"{name}.{wrong[0]}", wrong[1]
        return None

    def _also_mistake(self) -> str | None:
        if len(self.also) > MOST_ALSO:
            return f"may have {MOST_ALSO} teams at most"
        named = {self.team.casefold()}
        for one in self.also:
            if one.team.casefold() == AUDITORS.casefold():
                return f"{AUDITORS} only read the history, so they could never approve"
            if one.team.casefold() in named:
                return f"{one.team} is asked twice; name it once, with more approvals"
            named.add(one.team.casefold())
        return None

    def document(self) -> dict[str, Json]:
        parts = {"when": [vars(one) for one in self.when], "escalate": [vars(one) for one in self.escalate]}
        fields = vars(self) | parts
        if self.limit:
            fields["limit"] = vars(self.limit)
        if self.standing:
            fields["standing"] = vars(self.standing) | {"vary": list(self.standing.vary)}
        if self.also:
            fields["also"] = [vars(one) for one in self.also]
        if self.hours:
            fields["hours"] = {team: hours.document() for team, hours in self.hours.items()}
        unset = {name for name in _OPTIONAL if fields[name] == getattr(Rule, name)}
        return {name: value for name, value in fields.items() if name not in unset}

    def freeze(self) -> str:
        return exact_json.dumps(self.document())

    @classmethod
    @lru_cache(maxsize=1024)
    def thaw(cls, text: str) -> Self:
        fields = exact_json.loads(text)
        fields["when"] = tuple(map(Condition.from_stored, fields["when"]))
        fields["escalate"] = tuple(Step(**step) for step in fields["escalate"])
        fields["decide"] = Decide(fields["decide"])
        fields["on_timeout"] = OnTimeout(fields["on_timeout"])
        if limit := fields.get("limit"):
            fields["limit"] = Limit(**limit)
        if standing := fields.get("standing"):
            fields["standing"] = StandingTerms(**standing | {"vary": tuple(standing["vary"])})
        fields["also"] = tuple(Also(**one) for one in fields.get("also", ()))
        fields["requester"] = Requester(fields.get("requester", cls.requester))
        fields["clock"] = Clock(fields.get("clock", cls.clock))
        if confirm := fields.get("confirm"):
            fields["confirm"] = Confirm(confirm)
        if hours := fields.get("hours"):
            fields["hours"] = {team: WorkingHours.from_stored(one) for team, one in hours.items()}
        return cls(**fields)

    def judge(self, agent: str, ask: Ask) -> bool | None:
        if not (fnmatchcase(ask.kind, self.kind) and fnmatchcase(agent, self.agent)):
            return False
        return all_hold(condition.judge(ask) for condition in self.when)

    def timeout_outcome(self, ask: Ask) -> OnTimeout:
        """What the last deadline will really do to this ask, if nobody edits it."""
        if self.on_timeout != OnTimeout.APPLY_RECOMMENDATION:
            return self.on_timeout
        recommendation = ask.recommendation
        if not recommendation:
            return OnTimeout.ABANDON
        lacks_answer = ask.is_question and recommendation.answer is None
        if ask.recommends_approval and (self.unjudged or self.no_timeout_approves or lacks_answer):
            return OnTimeout.ABANDON
        return self.on_timeout


def choose(rules: Iterable[Rule], *, agent: str, ask: Ask) -> Rule:
    """The first rule that matches, or the default."""
    for rule in rules:
        judged = rule.judge(agent, ask)
        # A policy has no answer to give, so it cannot approve a question.
        if judged is False or (rule.decide == Decide.APPROVE and (judged is None or ask.is_question)):
            continue
        return rule if judged else replace(rule, unjudged=True)
    return Rule(timeout=ask.expires_in or DEFAULT_TIMEOUT_S)


def verdict_at_once(rule: Rule) -> Verdict | None:
    return None if rule.decide == Decide.REVIEW or rule.unjudged else Verdict(rule.decide)


def _summary_mistake(template: str) -> str | None:
    if not template.strip() or has_control_characters(template) or len(template) > LONGEST_SUMMARY:
        return f"must be one line of up to {LONGEST_SUMMARY} characters"
    try:
        named = [path for _, path in templates.parts(template) if path is not None]
    except ValueError as error:
        return str(error)
    for path in named:
        if paths.split(path)[0] != "payload" or "" in paths.split(path):
            return f"{{{path}}} must be a path in the payload, as in {{payload.amount}}"
    return None
