"""What a standing approval covers, in one sentence. It reads the same before it is given and afterwards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from approvals.domain.allowances import Bound
from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, Op
from approvals.domain.edits import Proposal
from approvals.formats import durations, exact_json, paths
from approvals.formats.exact_json import Json
from approvals.models import Action, StandingApproval
from approvals.reads import wording
from approvals.web import rendering

_ANY = {
    "string": "any text",
    "number": "any number",
    "boolean": "true or false",
    "array": "any list",
    "object": "any object",
}


@dataclass(frozen=True)
class Coverage:
    action: Action
    approved: Proposal
    seconds: int
    conditions: list[Condition]
    bound: Bound

    @classmethod
    def of(cls, one: StandingApproval) -> "Coverage":
        seconds = round((one.expires_at - one.created_at).total_seconds())
        return cls(one.action, one.action.current, seconds, one.conditions, one.bound)

    @property
    def digest(self) -> str:
        """A confirmation carries this, to show that it is of the very sentence and edits that were seen."""
        return exact_json.fingerprint([str(self.action.id), str(self.sentence), self.approved.parts])

    @property
    def sentence(self) -> SafeString:
        action, uses = self.action, self.bound.count
        assert action.rule.standing
        ranges, others = _ranges(self.conditions)
        differences = [
            format_html("{} can be {}", _code(path), ranges.pop(path, None) or _stressed(anything))
            for path, anything in self._differences()
        ]
        provisos = [format_html("{} is {}", _code(path), words) for path, words in ranges.items()]
        provisos += [rendering.text(wording.condition(one)) for one in others]
        if self.bound.of:
            total = exact_json.dumps(self.bound.total)
            provisos.append(format_html("{} adds up to at most {}", _code(self.bound.of), total))
        return format_html(
            "For {time}, {count} of kind {kind} from {agent} in {session} will be approved with nobody asked "
            "if {subject} the same preview, payload{files} and target{differences}{provisos}.",
            time=durations.in_words(self.seconds),
            count="1 later action" if uses == 1 else f"up to {uses:,} later actions",
            kind=_code(action.kind),
            agent=_code(action.agent_id),
            session=_stressed("any session")
            if action.rule.standing.across_sessions
            else format_html("the session {}", _code(action.session or "")),
            subject="it has" if uses == 1 else "they have",
            files=", files" * bool(action.attachments),
            differences=_clause(", except that ", differences),
            provisos=_clause(", provided that ", provisos),
        )

    def _differences(self) -> Iterable[tuple[str, str]]:
        action = self.action
        values = varied(action, self.approved.as_ask(action.asked))
        return [(paths.join(path), _ANY[exact_json.type_name(value)]) for path, value in values.items()]


def varied(action: Action, approved: Ask) -> dict[paths.Path, Json]:
    """The values that may differ. A varied value keeps its type, so one that is null or absent stays so."""
    assert action.rule.standing
    listed, given = list(map(paths.split, action.rule.standing.vary)), approved.given()
    found = {
        path: paths.lookup(given, path)
        for path in listed
        if not any(outer != path and paths.covers(outer, path) for outer in listed)
    }
    return {path: value for path, value in found.items() if value is not None and value is not paths.MISSING}


def _ranges(conditions: list[Condition]) -> tuple[dict[str, str], list[Condition]]:
    """The least and the most of each path in words, and the conditions that this leaves."""
    ends: dict[str, dict[Op, str]] = {}
    others = []
    for one in conditions:
        if one.op in (Op.GTE, Op.LTE) and one.op not in ends.setdefault(one.path, {}):
            ends[one.path][one.op] = exact_json.dumps(one.value)
        else:
            others.append(one)
    return {path: _range(end.get(Op.GTE), end.get(Op.LTE)) for path, end in ends.items()}, others


def _range(least: str | None, most: str | None) -> str:
    if least and most:
        return f"from {least} to {most}"
    return f"at most {most}" if most else _stressed(f"any number from {least} up")


def _clause(lead: str, parts: list[SafeString]) -> str:
    def joined() -> Iterator[tuple[str, SafeString]]:
        for index, part in enumerate(parts):
            yield (lead if index == 0 else " and " if index == len(parts) - 1 else ", "), part

    return format_html_join("", "{}{}", joined())


def _code(text: str) -> SafeString:
    return format_html("<code>{}</code>", rendering.text(text))


def _stressed(words: str) -> SafeString:
    """For what has no bound."""
    return format_html("<mark>{}</mark>", words)
