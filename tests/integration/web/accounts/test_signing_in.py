from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from approvals.models import Event
from approvals.realtime.revocations import user_topic
from approvals.realtime.wakeups import Subscription
from approvals.web.accounts import invitations, throttling
from tests.harness.cast import PASSWORD
from tests.integration.web.accounts.pages import recorded, sign_in, signed_in_as, words

NEW_PASSWORD = dict.fromkeys(["new_password1", "new_password2"], "a long and rare phrase")


def fail(name, times=5, **meta):
    return [sign_in(name, "wrong", **meta).status_code for _ in range(times)]


def test_signing_in_failing_and_signing_out_are_recorded(dana, client):
    assert "do not match" in words(sign_in("dana", "wrong", client=client))
    assert sign_in("dana", client=client).url == "/"
    assert client.get("/logout/").status_code == 405
    assert signed_in_as(client) == "dana"
    assert client.post("/logout/").url == "/login/"
    assert signed_in_as(client) is None
    assert recorded() == [(f"user.{what}", "dana") for what in ("sign_in_failed", "signed_in", "signed_out")]


def test_sockets_hear_of_a_sign_out_only_once_the_session_is_gone(dana, client):
    client.force_login(dana)
    sessions_when_told = []
    subscription = Subscription(lambda hint: sessions_when_told.append(Session.objects.count()))
    subscription.add(user_topic(dana.pk))
    client.post("/logout/")
    subscription.close()
    assert sessions_when_told == [0]


def test_what_was_typed_as_an_unknown_name_is_stored_nowhere(dana):
    fail("my-secret-password", 2)
    assert recorded() == [("user.sign_in_failed", "(unknown)")] * 2
    assert_stored_nowhere("my-secret")


def assert_stored_nowhere(text):
    with connection.cursor() as cursor:
        for table in connection.introspection.django_table_names(only_existing=True):
            cursor.execute(f'SELECT * FROM "{table}"')
            assert text not in repr(cursor.fetchall()), table


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000, "ünï\u202e"])
def test_an_odd_name_gets_the_form_again(dana, name):
    assert sign_in(name).status_code == 200


def test_sign_in_goes_on_to_this_site_alone(dana, client):
    form = {"username": "dana", "password": PASSWORD}
    assert client.post("/login/?next=/actions/1/", form).url == "/actions/1/"
    assert client.post("/login/?next=https://example.com/", form).url == "/"


def test_five_failures_lock_that_name_at_that_address_for_a_while(dana, time_machine):
    assert fail("dana") == [200, 200, 200, 200, 429]
    locked = sign_in("dana")
    assert (locked.status_code, locked["Retry-After"]) == (429, "900")
    assert len(recorded()) == 5
    assert sign_in("dana", REMOTE_ADDR="192.0.2.7").status_code == 302

    time_machine.move_to(timezone.now() + timedelta(minutes=14))
    assert fail("dana", 1) == [429]
    time_machine.move_to(timezone.now() + timedelta(minutes=2))
    assert sign_in("dana").status_code == 302


@pytest.mark.one_database
def test_a_link_lets_someone_in_who_is_locked_out(dana, client):
    fail("dana")
    client.post(invitations.link_for(dana), {"password": "a long and rare phrase"})
    assert sign_in("dana", "a long and rare phrase").status_code == 302


@pytest.mark.slow
@pytest.mark.one_database
def test_an_address_that_tries_name_after_name_is_stopped_at_fifty(dana):
    assert [fail(f"name-{number}", 1)[0] for number in range(50)] == [200] * 49 + [429]
    assert sign_in("dana").status_code == 429
    assert sign_in("dana", REMOTE_ADDR="192.0.2.7").status_code == 302


@pytest.mark.one_database
def test_a_forwarded_address_does_not_escape_the_lock_unless_a_trusted_proxy_wrote_it(dana, settings):
    fail("dana")
    assert sign_in("dana", HTTP_X_FORWARDED_FOR="192.0.2.7").status_code == 429
    settings.HITL_TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    assert sign_in("dana", HTTP_X_FORWARDED_FOR="192.0.2.7").status_code == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "client_address"),
    [
        ("192.0.2.1", "192.0.2.2", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.9, 192.0.2.2", "192.0.2.2"),
        ("10.0.0.1", "192.0.2.9, 192.0.2.2, 10.0.0.2", "192.0.2.2"),
        ("::ffff:10.0.0.1", "192.0.2.2", "192.0.2.2"),
        ("10.0.0.1", "192.0.2.2, nonsense", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("2001:db8:1:2:3:4:5:6", "", "2001:db8:1:2::"),
    ],
)
def test_the_client_is_the_nearest_untrusted_address(rf, settings, peer, forwarded, client_address):
    settings.HITL_TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    request = rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert throttling.client_address(request) == client_address


@pytest.mark.one_database
def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(dana, client):
    elsewhere = Client()
    sign_in("dana", client=elsewhere)
    sign_in("dana", client=client)
    assert "incorrectly" in words(client.post("/password/", NEW_PASSWORD | {"old_password": "wrong"}))

    client.post("/password/", NEW_PASSWORD | {"old_password": PASSWORD})

    assert (signed_in_as(client), signed_in_as(elsewhere)) == ("dana", None)
    assert recorded()[-1] == ("user.password_changed", "dana")


@pytest.mark.one_database
def test_guessing_the_old_password_is_throttled_and_no_guess_is_stored(dana, client):
    sign_in("dana", client=client)
    guesses = ["a long and wrong phrase"] * 5 + [PASSWORD]
    answers = [client.post("/password/", NEW_PASSWORD | {"old_password": guess}) for guess in guesses]
    assert [answer.status_code for answer in answers] == [200] * 4 + [429] * 2
    assert User.objects.get(pk=dana.pk).check_password(PASSWORD)
    assert_stored_nowhere("a long and")


@pytest.mark.parametrize("meanwhile", [{"is_active": False}, {"is_superuser": False}, {"password": "!"}])
def test_changing_a_password_undoes_nothing_that_an_admin_does_meanwhile(
    dana, client, monkeypatch, meanwhile
):
    row, set_password = User.objects.filter(pk=dana.pk), User.set_password
    row.update(is_superuser=True)
    sign_in("dana", client=client)

    def set_slowly(user, password):
        row.update(**meanwhile)
        set_password(user, password)

    monkeypatch.setattr(User, "set_password", set_slowly)
    assert client.post("/password/", NEW_PASSWORD | {"old_password": PASSWORD}).status_code == 302
    assert row.values(*meanwhile).get() == meanwhile


@pytest.mark.one_database
def test_djangos_own_commands_leave_a_record(dana, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: "a long and rare phrase")
    call_command("changepassword", "dana")
    call_command("createsuperuser", "--no-input", username="root", email="")
    dana.save()
    changed, created = Event.objects.order_by("id").filter(type__startswith="user.")[1:]
    assert (changed.type, changed.facts["name"]) == ("user.password_set", "dana")
    assert (created.type, created.content.fields["after"]["admin"]) == ("user.created", True)


@pytest.mark.one_database
def test_a_form_from_another_origin_is_refused_by_naming_the_setting(dana, caplog):
    strict = Client(enforce_csrf_checks=True)
    response = sign_in("dana", client=strict, HTTP_ORIGIN="https://approvals.example.com")
    assert response.status_code == 403
    for said in (words(response), caplog.text):
        assert "HITL_BASE_URL" in said
        assert "https://approvals.example.com" in said
    assert signed_in_as(strict) is None


@pytest.mark.one_database
def test_a_form_with_no_origin_is_refused_by_naming_the_header(dana, caplog):
    response = sign_in("dana", client=Client(enforce_csrf_checks=True), HTTP_ORIGIN="null")
    assert response.status_code == 403
    for said in (words(response), caplog.text):
        assert "Referrer-Policy: no-referrer" in said
        assert "HITL_BASE_URL" not in said
