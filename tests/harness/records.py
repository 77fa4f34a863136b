"""Looking at what the database now holds."""

from contextlib import contextmanager

import pytest

from approvals.errors import Refusal
from approvals.models import Event
from approvals.reads import documents


def now(subject):
    return type(subject).objects.get(id=subject.id)


def shown(action):
    return documents.action(now(action))


def story(subject):
    """The events of its own chain, without their prefix."""
    return [
        event.type.partition(".")[2] for event in Event.objects.filter(chain=subject.id).order_by("position")
    ]


@contextmanager
def refused(status, code=None, saying=None):
    with pytest.raises(Refusal, match=saying) as caught:
        yield
    assert (caught.value.status, caught.value.code) == (status, code or caught.value.code), caught.value
