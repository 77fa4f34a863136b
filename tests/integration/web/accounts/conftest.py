import pytest
from django.contrib.auth.models import User

from tests.harness.cast import PASSWORD


@pytest.fixture
def dana(cast, settings):
    """A reviewer whose password is quick to check, in this process."""
    user = cast.reviewer.user
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    user.set_password(PASSWORD)
    User.objects.filter(pk=user.pk).update(username="dana", password=user.password)
    user.refresh_from_db()
    return user
