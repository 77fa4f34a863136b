"""The queue's rows and counts. Every query here uses an index, and none loads an action's content."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Count, Q, QuerySet, TextField, prefetch_related_objects
from django.db.models.functions import Cast
from django.db.models.lookups import Exact
from django.http import QueryDict

from approvals.domain.actors import Actor
from approvals.formats import exact_json
from approvals.models import Action, Audience, Run, Subject
from approvals.reads import queries
from approvals.security import access, deciders
from approvals.security.access import S
from approvals.security.teams import deciding_teams

VIEWS = {"review": "To review", "mine": "Mine", "attention": "Needs attention", "history": "History"}
PAGE_ROWS = 50
HISTORY_SCAN_ROWS = 20_000  # how many settled actions one page of the history looks through

_SAMPLED_FOR_FILTERS = 500
_CURSOR = re.compile(r"([0-9])\.([0-9]{1,17})\.([0-9a-f]{32})")
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted. All of it is in the page's address."""

    view: str = "review"
    q: str = ""
    kind: str = ""
    agent: str = ""
    team: str = ""
    after: str = ""

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        given = {name: exact_json.storable(query.get(name, "").strip())[:200] for name in vars(cls())}
        given["view"] = given["view"] if given["view"] in VIEWS else cls.view
        given["after"] = given["after"] if _CURSOR.fullmatch(given["after"]) else ""
        return cls(**given)

    @property
    def query(self) -> str:
        given = {name: value for name, value in vars(self).items() if value != getattr(Selection, name)}
        return f"?{urlencode(given)}" if given else ""

    @property
    def is_filtered(self) -> bool:
        return bool(self.kind or self.agent or self.team)

    @property
    def first_page(self) -> Self:
        return replace(self, after="")

    @property
    def unfiltered(self) -> "Selection":
        return Selection(self.view)

    @property
    def in_history(self) -> Self:
        return replace(self, view="history", after="")


@dataclass(frozen=True)
class QueueRow:
    subject: Subject
    is_heading: bool = False  # a run, above its actions
    is_nested: bool = False
    is_stranded: bool = False

    @cached_property
    def key(self) -> str:
        return self.subject.id.hex

    @cached_property
    def version(self) -> str:
        """Differs whenever the row would look different."""
        marks = "s" * self.is_stranded + "h" * self.is_heading + "n" * self.is_nested
        return f"{self.subject.chain_length}{marks}"


@dataclass(frozen=True)
class QueuePage:
    rows: list[QueueRow]
    next_page: Selection | None


class Listing:
    def __init__(self, actor: Actor, selection: Selection) -> None:
        self.actor = actor
        self.selection = selection
        self._actions = access.visible(actor, Action.objects.all())
        self._runs = access.visible(actor, Run.objects.all())
        self._pending = self._actions.filter(status="pending")

    def read(self) -> Self:
        """Makes the queries for the rows and the counts now, rather than when they are first needed."""
        _ = self.page, self._totals, self._assigned
        return self

    def shown_to(self, actor: Actor) -> Self:
        """The same results, for someone with the same rights."""
        theirs = copy(self)
        theirs.actor = actor
        return theirs

    @property
    def counts(self) -> dict[str, int]:
        return self._totals | {"mine": self._assigned.get(self.actor.user_id, 0)}

    @property
    def tabs(self) -> Iterator[tuple[Selection, str, int | None]]:
        for view, label in VIEWS.items():
            yield replace(self.selection, view=view, after=""), label, self.counts.get(view)

    @cached_property
    def page(self) -> QueuePage:
        match self.selection.view:
            case "history":
                return self._history()
            case "attention":
                return self._attention()
        return self._waiting()

    @cached_property
    def suggestions(self) -> dict[str, list[str]]:
        """For the filters, from the head of the queue and the latest arrivals. Any other can be typed."""
        latest = Action.objects.order_by("-id").values("id")[:_SAMPLED_FOR_FILTERS]
        seen = {
            *self._by_urgency(self._pending).values_list("kind", "agent")[:_SAMPLED_FOR_FILTERS],
            *self._actions.filter(id__in=latest).values_list("kind", "agent"),
        }
        routed = Audience.teams.through.objects.values_list("group__name", flat=True)
        return {
            "kind": sorted({kind for kind, _ in seen}),
            "agent": sorted({agent for _, agent in seen}),
            "team": sorted(set(routed) if self.actor.is_admin else deciding_teams(self.actor.teams)),
        }

    @property
    def has_no_actions_yet(self) -> bool:
        if self.counts["review"]:
            return False
        history = Listing(self.actor, Selection("history")).page
        return not (history.rows or history.next_page)

    def departed(self, shown: Mapping[str, str]) -> list[QueueRow]:
        """Actions that a browser still shows although they have left the page, in their present state."""
        ids = []
        for key in shown.keys() - {row.key for row in self.page.rows}:
            with suppress(ValueError):
                ids.append(UUID(key))
        actions = self._actions.filter(id__in=ids).select_related("assignee") if ids else []
        return [QueueRow(action, is_nested=shown[action.id.hex].endswith("n")) for action in actions]

    @cached_property
    def _totals(self) -> dict[str, int]:
        return {
            "review": self._pending.count(),
            "attention": sum(one.count() for one in self._needing_attention),
        }

    @cached_property
    def _needing_attention(self) -> list[QuerySet[Any]]:
        """Stranded actions are included for admins, since only they can reroute one."""
        flagged = (self._actions.filter(needs_attention=True), self._runs.filter(needs_attention=True))
        return [*flagged, deciders.stranded()] if self.actor.is_admin else [*flagged]

    @cached_property
    def _assigned(self) -> dict[int | None, int]:
        taken = self._pending.filter(assignee__isnull=False)
        return dict(taken.values_list("assignee").annotate(number=Count("*")))

    def _waiting(self) -> QueuePage:
        actions = self._filtered(self._pending)
        if self.selection.view == "mine":
            actions = actions.filter(assignee=self.actor.user_id)
        if cursor := self._cursor:
            priority, moment, last = cursor
            later = Q(expires_at__gt=moment) | Q(expires_at=moment, id__gt=last)
            actions = actions.filter(Q(priority__gt=priority) | later, priority__gte=priority)
        found = self._fetch_page(self._by_urgency(actions))
        rows = list(self._grouped_by_run(found[:PAGE_ROWS]))
        if len(found) <= PAGE_ROWS:
            return QueuePage(rows, None)
        end = found[PAGE_ROWS - 1]
        return QueuePage(rows, self._after(end.id, end.expires_at, end.priority))

    def _history(self) -> QueuePage:
        """Settled actions and failed runs, the latest first."""
        settled, closed = self._past_cursor("settled_at"), self._past_cursor("closed_at")
        # A search that finds nothing would otherwise read every action there has ever been.
        moments = Action.objects.filter(settled).order_by("-settled_at").values_list("settled_at", flat=True)
        if edge := next(iter(moments[HISTORY_SCAN_ROWS : HISTORY_SCAN_ROWS + 1]), None):
            settled, closed = settled & Q(settled_at__gte=edge), closed & Q(closed_at__gte=edge)
        actions = self._filtered(self._actions).filter(settled).order_by("-settled_at", "-id")
        runs = self._filtered(self._runs).filter(closed, status="failed").order_by("-closed_at", "-id")
        found: list[Subject] = [*self._fetch_page(actions), *runs[: PAGE_ROWS + 1]]
        found.sort(key=lambda subject: (_ended_at(subject), subject.id), reverse=True)
        rows = [QueueRow(subject) for subject in found[:PAGE_ROWS]]
        if len(found) <= PAGE_ROWS:
            return QueuePage(rows, self._after(UUID(int=0), edge) if edge else None)
        end = found[PAGE_ROWS - 1]
        return QueuePage(rows, self._after(end.id, _ended_at(end)))

    def _past_cursor(self, column: str) -> Q:
        if not self._cursor:
            return Q((f"{column}__isnull", False))
        _, moment, last = self._cursor
        return Q((f"{column}__lte", moment)) & (Q((f"{column}__lt", moment)) | Q(id__lt=last))

    def _attention(self) -> QueuePage:
        wanted = Q(id__lt=self._cursor[2]) if self._cursor else Q()
        found: list[Subject] = []
        for subjects in self._needing_attention:
            found += self._filtered(subjects).filter(wanted).order_by("-id")[: PAGE_ROWS + 1]
        found.sort(key=lambda subject: subject.id, reverse=True)
        next_page = self._after(found[PAGE_ROWS - 1].id) if len(found) > PAGE_ROWS else None
        prefetch_related_objects([one for one in found if isinstance(one, Action)], "assignee")
        return QueuePage(
            [QueueRow(one, is_stranded=not one.needs_attention) for one in found[:PAGE_ROWS]], next_page
        )

    def _filtered(self, subjects: QuerySet[S]) -> QuerySet[S]:
        wanted = self.selection
        subjects = subjects.filter(queries.matching(subjects.model, wanted.q))
        if wanted.kind:
            subjects = subjects.filter(**{"kind" if subjects.model is Action else "workflow": wanted.kind})
        # Cast, or SQLite would leave the view's own index for the agent's, which holds all it has ever asked.
        if wanted.agent:
            subjects = subjects.filter(Exact(Cast("agent", TextField()), wanted.agent))
        if wanted.team:
            subjects = access.routed_to(replace(self.actor, teams=frozenset([wanted.team])), subjects)
        return subjects

    def _grouped_by_run(self, actions: Iterable[Action]) -> Iterator[QueueRow]:
        """A run takes the position of its most urgent action."""
        groups: dict[UUID, list[Action]] = {}
        for action in actions:
            groups.setdefault(action.run_id or action.id, []).append(action)
        runs = self._runs.in_bulk([key for key, group in groups.items() if group[0].run_id])
        for key, group in groups.items():
            if key in runs:
                yield QueueRow(runs[key], is_heading=True)
            yield from (QueueRow(action, is_nested=key in runs) for action in group)

    @cached_property
    def _cursor(self) -> tuple[int, datetime, UUID] | None:
        if not (parts := _CURSOR.fullmatch(self.selection.after)):
            return None
        return int(parts[1]), _EPOCH + int(parts[2]) * _MICROSECOND, UUID(parts[3])

    def _after(self, last: UUID, moment: datetime = _EPOCH, priority: int = 0) -> Selection:
        return replace(self.selection, after=f"{priority}.{(moment - _EPOCH) // _MICROSECOND}.{last.hex}")

    @staticmethod
    def _by_urgency(actions: QuerySet[Action]) -> QuerySet[Action]:
        return actions.order_by("priority", "expires_at", "id")

    @staticmethod
    def _fetch_page(actions: QuerySet[Action]) -> list[Action]:
        # With a join, SQLite reads every match before it applies the limit.
        return list(actions.prefetch_related("assignee")[: PAGE_ROWS + 1])


def _ended_at(subject: Subject) -> datetime:
    return (subject.settled_at if isinstance(subject, Action) else subject.closed_at) or _EPOCH
