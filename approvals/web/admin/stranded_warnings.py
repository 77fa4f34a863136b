"""What to warn of when a change of people or teams leaves too few to decide."""

from django.template.defaultfilters import pluralize
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from approvals.reads import queries
from approvals.security import deciders
from approvals.security.deciders import Roster
from approvals.web.admin.base import url_of
from approvals.web.admin.policies import flags
from approvals.web.rendering import text

_NAMED = 3


def concerns(before: Roster) -> list[str]:
    """Call it once the change is written, with the roster from before."""
    after = Roster.read()
    someone_left = any(ids - after.members.get(team, frozenset()) for team, ids in before.members.items())
    return [*_waiting_actions(before, after), *_policies(before, after)] if someone_left else []


def _waiting_actions(before: Roster, after: Roster) -> list[str]:
    stranded = deciders.newly_stranded(after, before=before)
    if not (count := stranded.count()):
        return []
    named = ((url_of(one), text(Truncator(one.title).chars(80))) for one in stranded.order_by("id")[:_NAMED])
    return [
        format_html(
            "Too few people are left to decide {} waiting action{}: {}{}.",
            f"{count:,}",
            pluralize(count),
            format_html_join(", ", '“<a href="{}">{}</a>”', named),
            f" and {count - _NAMED:,} more" if count > _NAMED else "",
        )
    ]


def _policies(before: Roster, after: Roster) -> list[str]:
    rules = queries.published_rules()
    return flags.added(flags.of_all(rules, before), flags.of_all(rules, after))
