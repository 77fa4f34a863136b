from functools import cache
from importlib.metadata import version

import pytest

from tests.upgrades.loading import CLUSTER, Snapshot
from tests.upgrades.store import STORED, snapshot

RELEASED = {folder.name for folder in STORED.glob("*/")}


@pytest.fixture(scope="session", params=sorted({*RELEASED, version("hitl-approvals")}))
def release(request, tmp_path_factory):
    """`release("sqlite")` is what each version stored there. One not yet released stores it on the spot."""

    @cache
    def stored_on(database):
        if request.param in RELEASED:
            return Snapshot(STORED / request.param / database)
        folder = tmp_path_factory.mktemp("unreleased") / database
        snapshot(folder, CLUSTER if database == "postgresql" else "")
        return Snapshot(folder)

    return stored_on
