import json
from contextlib import contextmanager

from django.apps import apps
from django.db import connection

from approvals.models import Action, Event, Run, Seal
from tests.harness.databases import unguarded

PRIVATE = "zq-private-zq"


ASK = {
    "title": f"Refund {PRIVATE}",
    "preview": PRIVATE,
    "payload": {"to": PRIVATE, "amount": 1},
    "context": {"summary": PRIVATE},
}


HOOK = f"https://hooks.invalid/{PRIVATE}"  # only where no worker runs


def stored_anywhere(text):
    return [model.__name__ for model in apps.get_models() if text in repr(list(model.objects.values_list()))]


def erased():
    return {one.id for model in (Action, Run) for one in model.objects.exclude(erased_at=None)}


def sealed_ids():
    ranges = (json.loads(seal.event_ids) for seal in Seal.objects.order_by("number"))
    return [one for each in ranges for first, last in each for one in range(first, last + 1)]


def event_ids():
    return list(Event.objects.order_by("id").values_list("id", flat=True))


@contextmanager
def tampering():
    with connection.constraint_checks_disabled(), unguarded():
        yield


def events(subject):
    return Event.objects.filter(chain=subject.id).order_by("position")
