"""`hitl key add`, in the test's process."""

from argparse import Namespace

import pytest
from django.core.management import CommandError

from approvals.models import Agent, Event, Key
from hitl.commands import people


@pytest.fixture
def add_key(database, monkeypatch):
    monkeypatch.setattr(people, "prepare", lambda: None)
    defaults = dict.fromkeys(["agent", "user", "owner", "expires_in"]) | {"read_only": False}
    return lambda **options: people.add_key(Namespace(**defaults | options))


def test_an_owner_is_set_recorded_and_kept(add_key, cast):
    for owner in (cast.reviewer.name, cast.lead.name.upper(), cast.lead.name, None):
        add_key(agent="bot", owner=owner)
    events = Event.objects.filter(type__startswith="agent.").order_by("id")
    assert [(one.type, one.content.fields["after"]["owner"]) for one in events] == [
        ("agent.created", "reviewer"),
        ("agent.changed", "lead"),
    ]
    assert (Agent.objects.get().owner_name, Key.objects.count()) == ("lead", 4)


def test_a_read_only_key_is_recorded_as_one(add_key, cast):
    add_key(user=cast.auditor.name, read_only=True)
    assert Key.objects.get().read_only
    assert Event.objects.get(type="key.created").content.fields["after"]["read_only"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": "bot", "owner": "leed"}, "no person called “leed”; did you mean “lead”"),
        ({"agent": "bot", "owner": ""}, "no person called"),
        ({"user": "lead", "owner": "lead"}, "--owner goes with --agent"),
        ({"agent": "bot", "read_only": True}, "--read-only goes with --user"),
    ],
)
def test_a_mistake_makes_no_key_and_no_agent(add_key, cast, options, message):
    assert cast.lead
    with pytest.raises(CommandError, match=message):
        add_key(**options)
    assert (Key.objects.count(), Agent.objects.count()) == (0, 0)
