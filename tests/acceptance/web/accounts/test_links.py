import httpx2
from django.conf import settings
from django.contrib.auth.models import User

from approvals.web.accounts import first_admin, invitations
from tests.harness.waits import at_once
from tests.integration.web.accounts.support import NEW


def post_at_once(server, link, forms):
    address = server.url + link.removeprefix(settings.HITL_BASE_URL)

    def poster(form):
        def post():
            with httpx2.Client(verify=False, trust_env=False, timeout=60) as browser:
                browser.get(f"{server.url}/login/")
                csrf = {"csrfmiddlewaretoken": browser.cookies["hitl_csrf"]}
                return browser.post(address, data=form | csrf)

        return post

    return sorted(response.status_code for response in at_once(map(poster, forms)))


def test_of_three_who_follow_the_first_link_at_once_one_becomes_admin(server):
    forms = [{"username": f"admin-{number}", "password": NEW} for number in range(3)]
    assert post_at_once(server, first_admin.link(), forms) == [302, 404, 404]
    assert User.objects.count() == 1


def test_of_three_who_follow_an_invitation_at_once_one_sets_the_password(server, cast):
    forms = [{"password": f"{NEW} {number}"} for number in range(3)]
    assert post_at_once(server, invitations.link_for(cast.reviewer.user), forms) == [302, 404, 404]
