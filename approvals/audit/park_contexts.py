"""The context of each park of a run. The run's row holds only the latest, and its events hold them all."""

from collections.abc import Container
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from approvals.db.batches import ByteLength
from approvals.domain.events import PARKED
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Action, Event, Run

_PAGE_BYTES = 300_000  # of all the earlier contexts on one page
_COLUMNS = ("content__context", "content__context_holder__context")


@dataclass(frozen=True)
class Park:
    number: int
    event: Event
    context: Json = None  # None if it is shown under the park `same_as`, or is too long for the page
    same_as: int | None = None


def context_of(action: Action) -> Json:
    """The run's context as it was when this action was parked."""
    if not action.run_id or not action.park:
        return None
    parked = _parked(action.run_id).select_related("content")[action.park - 1]
    return parked.content.context_value if parked.content else None


def earlier(run: Run, numbers: Container[int | None]) -> list[Park]:
    """Those of these parks that came before the latest and have a context, newest first."""
    events = _parked(run.id).annotate(size=Coalesce(*map(ByteLength, _COLUMNS)))[: run.park - 1]
    wanted = [(number, event) for number, event in enumerate(events, 1) if event.size and number in numbers]
    fitting, room = [], _PAGE_BYTES
    for _, event in reversed(wanted):
        if event.size <= room:
            fitting.append(event.pk)
            room -= event.size
    texts = dict(Event.objects.filter(id__in=fitting).values_list("id", Coalesce(*_COLUMNS)))

    parks, shown = [], {run.ask.context_text: run.park}
    for number, event in reversed(wanted):
        if not (text := texts.get(event.pk)):
            parks.append(Park(number, event))
        elif text in shown:
            parks.append(Park(number, event, same_as=shown[text]))
        else:
            parks.append(Park(number, event, exact_json.loads(text)))
            shown[text] = number
    return parks


def _parked(run_id: UUID) -> QuerySet[Event]:
    return Event.objects.filter(chain=run_id, type__in=PARKED.names).order_by("position")
