"""Kinds that a policy might approve, and for an admin a draft of one, with its replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from django.db.models.functions import Length
from django.urls import reverse

from approvals import clock
from approvals.config import policy_file, replay
from approvals.domain import policies
from approvals.domain.policies import Decide, Rule
from approvals.domain.states import Verdict
from approvals.domain.suggestions import drafts
from approvals.domain.suggestions.drafts import Example, NoDraft
from approvals.errors import Invalid
from approvals.models import Action, Content
from approvals.models.base import first_id_at
from approvals.reads import wording
from approvals.web.review.insights.figures import Tally

ENOUGH_APPROVALS = 20
MOST_EXAMPLES = 300
LARGEST_EXAMPLE = 50_000  # characters of a stored ask, without its context
REPLAY_DAYS = 90
MOST_REPLAYED = 5000
_LONGEST_LINK = 6000  # nginx takes 8 KiB, and Daphne 16 with the form's Referer


def agents_for(kind: str, tally: Tally, rules: Sequence[Rule]) -> list[str]:
    """Whose actions make the kind worth a draft, the busiest first. Empty if it is not."""
    if not tally.is_always_approved:
        return []
    asked = Counter({agent: n for agent, n in tally.untouched.items() if _may_ask_one(rules, kind, agent)})
    if asked.total() < ENOUGH_APPROVALS:
        return []
    approving = {(rule.kind, rule.agent) for rule in rules if rule.decide == Decide.APPROVE}
    saved = {agent for agent in asked if (drafts.glob_for(kind), drafts.glob_for(agent)) in approving}
    # Once a draft is saved, the finding stays only for agents that could have one too.
    least = drafts.ENOUGH_EXAMPLES if saved else 1
    return [agent for agent, count in asked.most_common() if count >= least and agent not in saved]


def _may_ask_one(rules: Sequence[Rule], kind: str, agent: str) -> bool:
    """As far as can be told without reading a payload."""
    for rule in _reaching(rules, kind, agent):
        if drafts.asks_one_person(rule) or not rule.when:
            return drafts.asks_one_person(rule)
    return True


def _reaching(rules: Sequence[Rule], kind: str, agent: str) -> list[Rule]:
    return [rule for rule in rules if fnmatchcase(kind, rule.kind) and fnmatchcase(agent, rule.agent)]


def offer(kind: str, agent: str, rules: Sequence[Rule], *, since: datetime) -> dict[str, Any]:
    """What the draft's page shows. It reads every team's actions, so it is only for an admin."""
    examples = list(_examples(kind, agent, _reaching(rules, kind, agent), since))
    draft = drafts.derive(kind, agent, examples, taken={rule.name for rule in rules})
    try:
        toml = policy_file.write([draft.rule])
    except Invalid:
        raise NoDraft(f"A condition of the policy “{draft.before}” cannot be copied into a draft.") from None
    place = {"before": draft.before} if draft.before else {}
    link = reverse("admin:approvals_policy_add", query={"draft": toml, **place})
    replayed = replay.replay(
        draft.placed_in(rules), since=clock.now() - timedelta(days=REPLAY_DAYS), most=MOST_REPLAYED, kind=kind
    )
    return {
        "draft": draft,
        "sampled": len(examples),
        "checked": [
            (" and ".join(map(wording.condition, one.conditions)), one.why)
            for one in draft.fields
            if one.conditions
        ],
        "unchecked": [one for one in draft.fields if not one.conditions],
        "toml": toml,
        "link": link if len(link) <= _LONGEST_LINK else None,
        "replay": replayed,
        "replay_days": REPLAY_DAYS,
        "own": replayed.by_policy[draft.rule.name],
    }


def _examples(kind: str, agent: str, rules: Sequence[Rule], since: datetime) -> Iterator[Example]:
    untouched = Action.objects.filter(
        agent=agent,
        kind=kind,
        id__gte=first_id_at(since),
        decided_by_type="reviewer",
        verdict=Verdict.APPROVE,
        was_edited=False,
        approvals_needed=1,
        review_reason=None,
        is_question=False,
        erased_at=None,
    )
    arrivals = dict(untouched.order_by("-id").values_list("ask", "created_at")[:MOST_EXAMPLES])
    contents = Content.objects.alias(size=Length("body")).filter(id__in=arrivals, size__lte=LARGEST_EXAMPLE)
    reads_context = any(one.path.startswith("context") for rule in rules for one in rule.when)
    for content in contents.only("body").order_by("-id"):
        ask = whole = content.as_ask
        if reads_context:  # one at a time, since each may be megabytes
            whole = ask.model_copy(update={"context": Content.objects.get(id=content.id).context_value})
        yield Example(ask, arrivals[content.id], policies.choose(rules, agent=agent, ask=whole))
