"""Adding, testing and removing devices, and browsers that people share."""

from random import Random

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection
from django.test import Client

from approvals.config.devices import MOST_PER_PERSON
from approvals.errors import Conflict
from approvals.models import Delivery, Device, Event, StoredSecret
from approvals.web.admin.base import url_of
from tests.harness.cast import PASSWORD
from tests.harness.push import Subscription
from tests.harness.waits import at_once
from tests.integration.audit.history import faults
from tests.integration.devices import add_device, removals, server_key
from tests.integration.web.accounts.support import NEW
from tests.integration.web.admin.pages import Visitor

SERVICE = "http://127.0.0.1:1"  # no engine runs here, so nothing is sent


def subscribe(client, subscription=None, **fields):
    key = client.post("/devices/key/").json()["key"]
    form = (subscription or Subscription(SERVICE)).fields | {"name": "Phone", "server_key": key}
    return client.post("/devices/", form | fields, follow=True)


def sign_in(client, name):
    return client.post("/login/", {"username": name, "password": PASSWORD}, follow=True)


@pytest.fixture
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def test_a_device_is_added_listed_tested_and_removed_by_its_owner_alone(client, cast):
    client.force_login(cast.reviewer.user)
    client.get("/notifications/")
    assert not StoredSecret.objects.exists()
    page = subscribe(client, name="<b>Mine</b>").text
    assert "This device</span>" in page
    assert "&lt;b&gt;Mine" in page
    assert "<b>Mine" not in page
    assert Event.objects.get(type="user.device_added").content.fields["after"] == {"device": "<b>Mine</b>"}
    here = f"/devices/{Device.objects.get().id}/"

    other = Client()
    other.force_login(cast.admin.user)
    assert "Mine" not in other.get("/notifications/").text
    assert [other.post(f"{here}{what}/").status_code for what in ("test", "remove")] == [404, 404]
    assert Client().post(f"{here}remove/").url == "/login/?next=/notifications/"

    for _ in range(2):
        assert "A test is on its way" in client.post(f"{here}test/", follow=True).text
    assert Delivery.objects.get().event_type == "test"
    assert "was removed" in client.post(f"{here}remove/", follow=True).text
    assert (Device.objects.count(), removals(), faults()) == (0, [("reviewer", "reviewer", "asked")], [])
    assert "A removed device" in other.get("/admin/approvals/delivery/").text


def test_a_subscription_that_cannot_work_is_refused_with_its_cause(client, cast, settings):
    settings.HITL_ALLOWED_TARGETS = []
    client.force_login(cast.reviewer.user)
    good = Subscription("https://push.example")
    for fields, cause in [
        ({"endpoint": "http://127.0.0.1/s3cret"}, "HITL_ALLOWED_TARGETS"),
        ({"endpoint": "https://localhost/s3cret"}, "HITL_ALLOWED_TARGETS"),
        ({"endpoint": "ftp://push.example/s3cret"}, "http or https URL"),
        ({"endpoint": "https://ann:s3cret@push.example/"}, "no login"),
        ({"endpoint": "https://push.example/" + "s3cret" * 1000}, "characters at most"),
        ({"endpoint": ""}, "endpoint: must be"),
        ({"p256dh": "B" + "A" * 86}, "P-256 public key"),
        ({"p256dh": "é\x00"}, "P-256 public key"),
        ({"auth": "s3cret"}, "16 bytes"),
        ({"server_key": "another"}, "another key"),
    ]:
        page = subscribe(client, good, name="Typed", **fields).text
        assert cause in page, fields
        assert 'value="Typed"' in page
        assert not any(secret in page for secret in ("s3cret", *good.fields.values()))
    for name, cause in [(" ", "required"), ("n" * 61, "at most 60"), ("\x00", "Null characters")]:
        assert cause in subscribe(client, good, name=name).text
    assert not Device.objects.exists()


def test_no_race_gives_a_person_more_than_the_most(client, cast):
    person = cast.reviewer
    client.force_login(person.user)
    subscribe(client)

    def add():
        try:
            return add_device(person, Subscription(SERVICE))
        except Conflict:
            return None
        finally:
            connection.close()

    for _ in range(MOST_PER_PERSON - 3):
        add_device(person, Subscription(SERVICE))
    assert len(list(filter(None, at_once([add] * 6)))) == 2
    assert "Notifications are on" in subscribe(client).text  # in place of what this browser was
    del client.cookies["hitl_device"]
    assert "Remove one first" in subscribe(client).text
    assert Device.objects.count() == MOST_PER_PERSON


@pytest.mark.slow
def test_a_browser_is_only_ever_the_device_of_whoever_last_used_it(quick_passwords, cast):
    """Against a model: people sign in and out of two browsers, subscribe there, and let sessions expire."""
    names, random = [cast.reviewer.name, cast.teammate.name], Random(3)
    browsers = {name: Client() for name in ("first", "second")}
    signed_in, owners = {}, {}
    for _ in range(80):
        name, client = random.choice(list(browsers.items()))
        step = random.choice(["in", "in", "subscribe", "subscribe", "subscribe", "out", "expire"])
        if step == "in":
            signed_in[name] = random.choice(names)
            client.post("/login/", {"username": signed_in[name], "password": PASSWORD})
            if owners.get(name) != signed_in[name]:
                owners.pop(name, None)
        elif step == "out":
            client.post("/logout/")
            signed_in.pop(name, None)
            owners.pop(name, None)
        elif step == "expire":
            Session.objects.all().delete()
            signed_in.clear()
        elif name in signed_in:
            subscribe(client, name=name)
            owners[name] = signed_in[name]
        assert sorted(Device.objects.values_list("name", "user__username")) == sorted(owners.items())
    assert {cause for *_, cause in removals()} == {"replaced", "signed_out", "another_signed_in"}
    assert any(actor == "not signed in" for _, actor, _ in removals())


def test_an_endpoint_belongs_to_whoever_gave_it_last(client, cast):
    subscription = Subscription(SERVICE)
    add_device(cast.teammate, subscription)
    client.force_login(cast.reviewer.user)
    subscribe(client, subscription)
    assert Device.objects.get().user == cast.reviewer.user
    assert removals() == [("teammate", "reviewer", "replaced")]


@pytest.mark.slow
def test_a_new_password_removes_the_devices_that_it_signs_out(quick_passwords, client, cast, monkeypatch):
    for person in (cast.reviewer, cast.teammate, cast.lead, cast.outsider):
        add_device(person, Subscription(SERVICE))
    sign_in(client, "reviewer")
    subscribe(client, name="Here")
    client.post("/password/", {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW})
    Visitor(cast.admin).send(url_of(cast.teammate.user, "password"), new_password1=NEW, new_password2=NEW)
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    call_command("changepassword", "lead")

    assert list(map(str, Device.objects.all())) == ["Phone (outsider)", "Here (reviewer)"]
    assert [cause for *_, cause in removals()] == ["new_password"] * 3


def test_after_a_lost_key_people_are_told_to_subscribe_again(quick_passwords, client, cast, settings):
    assert cast.reviewer
    sign_in(client, "reviewer")
    subscribe(client)
    old = server_key()
    assert "have stopped" not in sign_in(client, "reviewer").text

    settings.SECRET_KEY = "another secret key"
    assert "Notifications to Phone have stopped." in sign_in(client, "reviewer").text
    assert "Stopped" in client.get("/notifications/").text
    assert "Stopped" not in subscribe(client).text
    assert Device.objects.get().server_key == server_key() != old
