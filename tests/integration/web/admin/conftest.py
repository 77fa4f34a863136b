import pytest

from tests.integration.web.admin.pages import Visitor


@pytest.fixture
def admin(cast):
    return Visitor(cast.admin)


@pytest.fixture
def auditor(cast):
    return Visitor(cast.auditor)
