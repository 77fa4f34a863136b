import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.test import Client
from django.utils import timezone

from approvals.models import Event
from approvals.web.accounts import demo_link, first_admin, invitations
from approvals.web.admin.base import url_of
from tests.integration.web.accounts.pages import recorded, sign_in, signed_in_as, words
from tests.integration.web.accounts.support import NEW
from tests.integration.web.admin.pages import Visitor

one_database = pytest.mark.one_database


@pytest.fixture(autouse=True)
def _same_host_as_the_links(settings):
    settings.HITL_BASE_URL = "http://testserver"


@one_database
def test_the_first_link_makes_an_admin_who_reviews_and_signs_them_in(database, client):
    link = first_admin.link()
    assert client.get(link).status_code == client.head(link).status_code == 200
    assert not User.objects.exists()
    assert not Event.objects.exists()

    assert client.post(link, {"username": "ada", "password": NEW}).url == "/"

    ada = User.objects.get()
    assert (ada.is_superuser, ada.groups.get().name, signed_in_as(client)) == (True, "Reviewers", "ada")
    assert first_admin.link() is None
    assert Client().post(link, {"username": "eve", "password": NEW}).status_code == 404
    ada.delete()
    assert client.get(link).status_code == 404
    assert client.get(first_admin.link()).status_code == 200


@one_database
@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"password": "password"}, "too common"),
        ({"password": "x9!"}, "too short"),
        ({"username": "a b"}, "valid username"),
        ({"username": "a\0"}, "Null characters"),
        ({"email": "nobody"}, "valid email"),
    ],
)
def test_a_mistake_is_named_and_does_not_use_the_first_link_up(database, client, fields, error):
    link = first_admin.link()
    assert error in words(client.post(link, {"username": "ada", "password": NEW} | fields))
    assert client.get(link).status_code == 200


@one_database
def test_the_first_link_cannot_be_guessed_and_lasts_a_day(database, client, time_machine):
    link = first_admin.link()
    for wrong in ("/setup/", "/setup/?token=admin", link[:-1], link + "%00"):
        assert client.post(wrong, {"username": "eve", "password": NEW}).status_code == 404
    time_machine.move_to(timezone.now() + timedelta(hours=25))
    assert client.get(link).status_code == 404


@one_database
def test_an_invitation_sets_a_password_once_and_ends_other_sessions(dana, client):
    elsewhere = Client()
    sign_in("dana", client=elsewhere)
    link = invitations.link_for(User.objects.get(username="dana"))
    assert client.get(link).status_code == client.head(link).status_code == 200
    assert "too common" in words(client.post(link, {"password": "password"}))

    client.post(link, {"password": NEW})

    assert (signed_in_as(client), signed_in_as(elsewhere)) == ("dana", None)
    assert ("user.password_set", "dana") in recorded()
    assert Client().get(link).status_code == 404
    assert sign_in("dana", NEW).status_code == 302


@one_database
def test_an_invitation_is_for_one_active_person_for_three_days(dana, cast, client, time_machine):
    link = invitations.link_for(dana)
    for other in (cast.admin.user.pk, "9" * 30, "²", ""):
        assert client.get(link.replace(f"={dana.pk}.", f"={other}.")).status_code == 404
    User.objects.update(is_active=False)
    assert client.get(link).status_code == 404
    User.objects.update(is_active=True)
    assert client.get(link).status_code == 200
    time_machine.move_to(timezone.now() + timedelta(days=3, minutes=1))
    assert client.get(link).status_code == 404


@one_database
def test_the_demo_link_signs_in_on_a_demo_alone(dana, client, settings):
    link = demo_link.link_for(dana)
    assert client.get(link).status_code == 404
    settings.HITL_DEMO = True
    assert client.get(link[:-1]).status_code == 404
    assert signed_in_as(client) is None
    client.get(link)
    assert signed_in_as(client) == "dana"


@pytest.mark.slow
@one_database
def test_only_the_latest_invitation_works_and_undoing_a_change_revives_none(dana, cast, client):
    admin, here = Visitor(cast.admin), url_of(dana)
    assert cast.teammate

    def invite():
        return re.search(r"http\S+token=\S+", admin.send(url_of(dana, "invite")).text)[0]

    first, latest = invite(), invite()
    assert (client.get(first).status_code, client.get(latest).status_code) == (404, 200)
    for change, undo in [({"is_active": None}, {"is_active": "on"}), ({"email": ""}, {"email": dana.email})]:
        link = invite()
        admin.send(here, first_name=link[-8:])
        assert client.get(link).status_code == 200
        admin.send(here, **change)
        admin.send(here, **undo)
        assert client.get(link).status_code == 404


@one_database
def test_a_link_from_before_links_had_salts_still_works(dana, client):
    assert (
        client.get(f"/password/set/?token={dana.pk}.{default_token_generator.make_token(dana)}").status_code
        == 200
    )
