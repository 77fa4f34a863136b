import pytest

from tests.harness.cast import set_policies
from tests.harness.passkeys import POLICIES, enrol


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    """The real hasher is slow on purpose. The acceptance tier uses it."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def on_localhost(settings):
    """A base URL that can have passkeys."""
    settings.HITL_BASE_URL = "http://localhost:8000"


@pytest.fixture
def laptop(cast, on_localhost):
    """The reviewer's passkey, under policies that ask for one."""
    set_policies(POLICIES)
    return enrol(cast.reviewer)


@pytest.fixture
def phone(cast, laptop):
    """The teammate's."""
    return enrol(cast.teammate, "Phone")
