import pytest
from django.test import Client


@pytest.fixture
def client_of(database):
    def signed_in(person, **options):
        client = Client(**options)
        client.force_login(person.user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    return signed_in


@pytest.fixture
def desk(client_of, cast):
    return client_of(cast.reviewer)
