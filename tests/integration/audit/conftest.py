import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from approvals.audit import seals
from approvals.models import Action, Event, Run, Seal
from tests.harness.databases import unguarded
from tests.integration.audit.history import Moves, faults, fresh


@pytest.fixture
def record(cast, do):
    """Three seals, over an executed action, a pending one and a parked run."""
    done = cast.agent.park(context={"summary": "Why"})
    do.comment(done, "Looks right")
    seals.seal_new_events()
    cast.reviewer.approve(done, edited={"payload.amount": 40})
    do.report(done, detail="Sent")
    seals.seal_new_events()
    pending, run = cast.agent.park(), cast.agent.park_run(version="v1")
    seals.seal_new_events()
    assert faults() == []
    return SimpleNamespace(done=fresh(done), pending=pending, run=run)


@pytest.fixture
def do(cast):
    return Moves(cast)
