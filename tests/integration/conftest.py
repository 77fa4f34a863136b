import pytest


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    """The real hasher is slow on purpose. The acceptance tier uses it."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
