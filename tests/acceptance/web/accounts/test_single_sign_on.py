import time

import pytest
from django.contrib.auth.models import Group, User
from playwright.sync_api import expect

from approvals.models import Event
from tests.acceptance.web.accounts.signing_on import (
    SAM,
    back_from_provider,
    is_signed_in,
    new_browser,
    teams_of,
)
from tests.harness.processes import hitl

pytestmark = pytest.mark.one_database


def test_one_click_signs_in_and_goes_on_to_the_page_asked_for(site, provider, visit):
    provider.will_vouch_for(SAM)
    page = visit(site, None, "/password/")
    page.get_by_role("link", name="Continue with Example ID").click()

    expect(page.get_by_text("Your account has no password here")).to_be_visible()
    assert page.errors == []
    sam = User.objects.get()
    assert (sam.email, sam.is_superuser, teams_of("sam")) == (SAM["email"], False, ["Reviewers", "Support"])
    assert Event.objects.get(type="user.signed_in").channel == "sso"


def test_each_sign_in_brings_the_mapped_teams_up_to_date_and_records_it(attempt):
    attempt(SAM)
    User.objects.get().groups.add(Group.objects.get(name="Auditors"))
    attempt(SAM)
    assert not Event.objects.filter(type="user.changed").exists()

    attempt(SAM | {"preferred_username": "samuel"}, token={"groups": ["leads", "it"]})

    assert teams_of("sam") == ["Auditors", "Leads"]
    assert User.objects.get().is_superuser
    change = Event.objects.get(type="user.changed").content.fields
    assert change["before"]["teams"] == ["Auditors", "Reviewers", "Support"]
    assert change["after"]["admin"]


def test_someone_who_has_lost_every_group_loses_their_teams_and_is_refused(attempt):
    attempt(SAM | {"groups": ["support", "it"]})
    assert attempt(SAM | {"groups": None}).status_code == 403
    assert (teams_of("sam"), User.objects.get().is_superuser) == ([], False)


def test_a_stranger_to_every_mapped_group_gets_no_account(attempt):
    assert "None of your groups" in attempt(SAM | {"groups": "it support"}).text
    assert not User.objects.exists()


def test_a_deactivated_person_stays_out(attempt):
    attempt(SAM)
    User.objects.update(is_active=False)
    assert "deactivated" in attempt(SAM).text


def test_a_local_account_is_never_taken_over_by_name_or_address(attempt, cast):
    admin = cast.admin.user
    attempt(SAM | {"preferred_username": "Admin", "email": admin.email, "email_verified": True})

    assert Event.objects.get(type="user.signed_in").actor_name == "Admin-2"
    assert not User.objects.get(username="Admin-2").is_superuser
    assert teams_of("admin") == []


def test_an_odd_name_is_tamed_and_an_unverified_address_is_not_kept(attempt):
    attempt(SAM | {"preferred_username": "Sam <b>\u202e O'Neil", "email_verified": False})
    assert User.objects.values_list("username", "email").get() == ("Sam-b-O-Neil", "")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"token": {"aud": "another client"}}, 502),
        ({"token": {"iss": "https://id.example.com"}}, 502),
        ({"token": {"exp": 1}}, 502),
        ({"token": {"sub": "u-2"}}, 502),
        ({"fault": "no token"}, 502),
        ({"fault": "access_denied"}, 400),
    ],
)
def test_a_bad_answer_signs_nobody_in(attempt, options, status):
    assert attempt(SAM, **options).status_code == status
    assert not User.objects.exists()


def test_a_provider_that_is_down_is_named_in_the_log(site, provider):
    provider.will_vouch_for(SAM, fault="down")
    seen = len(site.output)
    with new_browser(site) as browser:
        assert browser.get("/login/sso/").status_code == 502
    assert "HITL_OIDC_ISSUER" in site.output[seen:]


def test_the_way_back_works_once_in_the_browser_that_set_out_and_stays_on_this_site(site, provider):
    provider.will_vouch_for(SAM)
    with new_browser(site) as browser, new_browser(site) as another:
        way_back = back_from_provider(browser, onward="//example.com/")
        assert another.get(way_back).status_code == 400
        assert not is_signed_in(another)
        assert browser.get(way_back).headers["Location"] == "/"
        assert browser.get(way_back).status_code == 400


def test_allauth_adds_no_pages_of_its_own(site):
    with new_browser(site) as browser:
        for path in ("/accounts/", "/accounts/signup/", "/accounts/login/", "/accounts/oidc/sso/login/"):
            assert browser.get(path).status_code == 404


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("HITL_OIDC_ISSUER", "http://id.example.com"),
        ("HITL_OIDC_CLIENT_ID", ""),
        ("HITL_OIDC_TEAMS", ""),
        ("HITL_OIDC_TEAMS", "support"),
        ("HITL_TRUSTED_PROXIES", "nginx"),
    ],
)
def test_a_mistake_in_the_settings_is_one_line_that_names_the_variable(tmp_path, variable, value):
    sound = {
        "HITL_OIDC_ISSUER": "https://id.example.com",
        "HITL_OIDC_CLIENT_ID": "a",
        "HITL_OIDC_TEAMS": "*=A",
    }
    env = sound | {variable: value, "HITL_DATA_DIR": str(tmp_path)}
    (line,) = hitl("policy", "export", env=env, check=False).stderr.splitlines()
    assert variable in line


def test_a_sign_in_is_fresh_enough_for_passkeys_only_if_the_provider_has_just_asked(site, provider):
    def is_fresh(query, **token):
        provider.will_vouch_for(SAM, token=token)
        with new_browser(site) as browser:
            to_provider = browser.get(f"/login/sso/?next=/passkeys/{query}").headers["Location"]
            assert ("prompt=login&max_age=0" in to_provider) == bool(query)
            browser.get(to_provider, follow_redirects=True)
            page = browser.post(
                "/passkeys/", data={"remove": ""}, headers={"X-CSRFToken": browser.cookies["hitl_csrf"]}
            ).text
            assert ("no longer fresh" in page) != ("removed already" in page)
            return "removed already" in page

    assert [is_fresh(""), is_fresh("&again=1", auth_time=time.time() - 3600)] == [False, False]
    assert [is_fresh("&again=1"), is_fresh("", auth_time=int(time.time()))] == [True, True]
