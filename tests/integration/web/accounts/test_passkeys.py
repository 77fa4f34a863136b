"""Adding and removing passkeys, signing in with one, and an admin's reset."""

from argparse import Namespace

import pytest
from django.conf import settings as configured
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.test import Client

from approvals.config import passkeys as changes
from approvals.models import Event, Identity, Passkey
from approvals.security import passkeys
from approvals.web.admin.base import url_of
from hitl.commands import people as commands
from tests.harness.cast import set_policies
from tests.harness.passkeys import POLICIES, Authenticator, enrol
from tests.harness.push import Subscription
from tests.integration.audit.history import faults
from tests.integration.devices import add_device, removals
from tests.integration.passkeys import approval
from tests.integration.web.accounts.pages import recorded, sign_in, signed_in_as, words
from tests.integration.web.admin.pages import Visitor

pytestmark = pytest.mark.usefixtures("on_localhost")


@pytest.fixture
def tab(cast):
    sign_in(cast.reviewer.name, client=(client := Client()))
    return client


def prompt_for(client, path="/passkeys/", **form):
    return client.post(path, form | {"step": "prompt"}).json()


def adding(client, new, existing=None, **options):
    prompt = prompt_for(client, name="Laptop")
    form = {"name": "Laptop", "ticket": prompt["ticket"], "new_passkey": new.create(prompt, **options)}
    return form | (existing.fields(prompt) if existing else {})


def removing(client, row, device):
    return {"remove": row.id} | device.fields(prompt_for(client, remove=row.id))


def send(client, form, path="/passkeys/"):
    return words(client.post(path, form, follow=True))


def signing_in(device, **options):
    return device.fields(prompt_for(Client(), "/login/passkey/"), **options)


def who_gets_in(form):
    (client := Client()).post("/login/passkey/", form)
    user_id = client.session.get(SESSION_KEY)
    return user_id and User.objects.get(pk=user_id).username


def test_the_first_needs_a_fresh_sign_in_and_later_changes_an_existing_passkey_too(cast, tab):
    first, second, stranger = Authenticator(), Authenticator(), enrol(cast.teammate)
    assert "not verified" in send(tab, adding(tab, first, verified=False))
    assert "origin" in send(tab, adding(tab, first, origin="http://localhost:1"))
    assert "added already" in send(tab, adding(tab, stranger))
    assert tab.post("/passkeys/?next=/insights/", adding(tab, first)).url == "/insights/"
    row = cast.reviewer.user.passkeys.get()

    assert "needs your passkey" in send(tab, adding(tab, second))
    assert "needs your passkey" in send(tab, {"remove": row.id})
    assert "not one of yours" in send(tab, adding(tab, second, stranger))
    assert "removed already" in send(tab, {"remove": stranger.row.id})
    assert "is added" in send(tab, adding(tab, second, first))
    other = cast.reviewer.user.passkeys.last()
    assert "did not confirm" in send(tab, removing(tab, row, second) | {"remove": other.id})
    assert "is removed" in send(tab, removing(tab, row, second))

    assert list(Passkey.objects.all()) == [stranger.row, other]
    mine = [what for what, name in recorded("user.passkey") if name == "reviewer"]
    assert mine == ["user.passkey_added", "user.passkey_added", "user.passkey_removed"]
    assert faults() == []


def test_an_old_session_or_one_from_a_passkey_changes_nothing(cast, tab, time_machine):
    laptop = enrol(cast.reviewer)
    time_machine.move_to(laptop.row.created_at.timestamp() + 540)
    forms = [adding(tab, Authenticator(), laptop), removing(tab, laptop.row, laptop)]
    time_machine.shift(70)
    (by_passkey := Client()).post("/login/passkey/", signing_in(laptop))
    for client in (tab, by_passkey):
        assert "Sign in again" in client.get("/passkeys/").text
        assert prompt_for(client, name="Laptop") == {}
        assert all("no longer fresh" in send(client, form) for form in forms)

    (thief := Client()).cookies.load({"hitl_session": tab.cookies[configured.SESSION_COOKIE_NAME].value})
    sign_in("reviewer", client=tab)
    assert signed_in_as(thief) is None
    assert "is added" in send(tab, forms[0])


@pytest.mark.parametrize("name", ["", " ", "x" * 61, "a\0b", "a\u202eb"])
def test_a_bad_name_is_refused_before_any_prompt(tab, name):
    assert prompt_for(tab, name=name) == {}
    assert "errorlist" in send(tab, {"name": name})


@pytest.mark.parametrize(
    ("base_url", "cause"),
    [
        ("http://127.0.0.1:8000", "not an IP address"),
        ("https://[::1]", "not an IP address"),
        ("http://hitl.test", "they need https"),
        ("http://notlocalhost", "they need https"),
        ("http://hitl.localhost", None),
        ("https://hitl.test/review", None),
    ],
)
def test_a_base_url_that_cannot_have_them_is_explained(tab, settings, base_url, cause):
    settings.HITL_BASE_URL = base_url
    assert (cause or "Add a passkey") in tab.get("/passkeys/").text
    assert ("create" in prompt_for(tab, name="A")) == (not cause)
    assert ("Use a passkey" in Client().get("/login/").text) == (not cause)


def test_a_passkey_for_an_earlier_host_does_not_stand_in_the_way(cast, tab, settings):
    old = enrol(cast.reviewer)
    settings.HITL_BASE_URL = "https://hitl.test"
    assert "made for localhost" in tab.get("/passkeys/").text
    assert who_gets_in(signing_in(old)) is None
    assert "is added" in send(tab, adding(tab, Authenticator()))


def test_signing_in_works_once_keeps_next_and_is_recorded(cast):
    laptop = enrol(cast.reviewer)
    onward = [
        Client().post(f"/login/passkey/?next={path}", form := signing_in(laptop)).url
        for path in ("/insights/", "//elsewhere.test/")
    ]
    assert onward == ["/insights/", "/"]
    assert Client().post("/login/passkey/?next=/insights/", form).url == "/login/?next=%2Finsights%2F"
    assert [who_gets_in(one) for one in (signing_in(Authenticator()), {}, {"passkey": "\0"})] == [None] * 3
    assert who_gets_in(signing_in(laptop, verified=False)) is None

    events = Event.objects.filter(channel="passkey").order_by("id")
    names = ["reviewer", *["(unknown)"] * 3, "reviewer"]
    wanted = [("user.signed_in", "reviewer")] * 2 + [("user.sign_in_failed", name) for name in names]
    assert [(event.type, event.facts["name"]) for event in events] == wanted


def test_failures_are_throttled_with_those_of_the_password(cast):
    laptop = enrol(cast.reviewer)
    for _ in range(4):
        assert who_gets_in(signing_in(laptop, verified=False)) is None
    sign_in("reviewer", "wrong")
    assert Client().post("/login/passkey/", signing_in(laptop)).status_code == 429


@pytest.mark.parametrize("why", ["inactive", "single sign-on", "no password"])
def test_a_passkey_does_not_let_in_whom_nothing_else_here_would(cast, settings, why):
    laptop, person = enrol(cast.reviewer), User.objects.filter(username="reviewer")
    if why == "single sign-on":
        settings.HITL_OIDC_ISSUER = "http://localhost:1"
        Identity.objects.create(user=cast.reviewer.user, issuer=settings.HITL_OIDC_ISSUER, subject="1")
    else:
        person.update(**{"is_active": False} if why == "inactive" else {"password": "!"})
    assert who_gets_in(signing_in(laptop)) is None


def test_someone_who_uses_single_sign_on_adds_one_and_approves_with_it(cast, tab, settings):
    settings.HITL_OIDC_ISSUER = "http://localhost:1"
    Identity.objects.create(user=cast.reviewer.user, issuer=settings.HITL_OIDC_ISSUER, subject="1")
    set_policies(POLICIES)
    assert "is added" in send(tab, adding(tab, laptop := Authenticator()))
    assert laptop.confirm(approval(cast.reviewer, cast.agent.park())).status == "approved"


def test_an_admin_resets_anyone_s_but_their_own_which_takes_the_command(cast, monkeypatch):
    admin = Visitor(cast.admin)
    enrol(cast.reviewer, "Phone", existing=enrol(cast.reviewer))
    enrol(cast.admin)
    page = admin.open(url_of(cast.reviewer.user))
    assert "Laptop, Phone" in page.text
    assert "Removed 2 passkeys" in admin.send(page.links["Reset passkeys"]).text
    assert "cannot reset your own" in send(admin.client, {}, url_of(cast.admin.user, "passkeys"))
    assert Passkey.objects.get().user == cast.admin.user

    monkeypatch.setattr(commands, "prepare", lambda: None)
    with pytest.raises(CommandError, match="did you mean “admin”"):
        commands.reset_passkeys(Namespace(name="admim"))
    commands.reset_passkeys(Namespace(name="admin"))
    removals = Event.objects.filter(type="user.passkey_removed").order_by("id")
    assert [event.actor_name for event in removals] == ["admin", "admin", "command line"]
    assert not Passkey.objects.exists()


def test_a_reset_signs_the_lost_device_out_and_stops_its_notifications(cast, tab):
    (by_passkey := Client()).post("/login/passkey/", signing_in(enrol(cast.reviewer)))
    sign_in(cast.teammate.name, client=(teammate := Client()))
    add_device(cast.reviewer, Subscription("http://127.0.0.1:1"))  # no engine runs here, so nothing is sent
    form = adding(tab, Authenticator())
    changes.reset(cast.reviewer.user, actor=cast.admin.actor)

    send(tab, form)
    assert [signed_in_as(one) for one in (tab, by_passkey, teammate)] == [None, None, "teammate"]
    assert (Passkey.objects.exists(), removals()) == (False, [("reviewer", "admin", "passkeys_reset")])
    assert (recorded("user.signed_out"), faults()) == ([("user.signed_out", "reviewer")], [])

    sign_in("reviewer", client=tab)
    assert "is added" in send(tab, adding(tab, Authenticator()))


def test_a_request_that_began_before_a_reset_adds_no_first_passkey(cast, tab, monkeypatch):
    enrol(cast.reviewer)
    form, created = adding(tab, Authenticator()), passkeys.created

    def reset_meanwhile(*arguments, **options):
        changes.reset(cast.reviewer.user, actor=cast.admin.actor)
        return created(*arguments, **options)

    monkeypatch.setattr(passkeys, "created", reset_meanwhile)
    assert "signed out" in words(tab.post("/passkeys/", form))
    assert not Passkey.objects.exists()
