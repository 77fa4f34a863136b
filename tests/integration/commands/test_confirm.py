"""`confirm` in the policy's file and form, and the warnings that come before it matters."""

from argparse import Namespace

import pytest

from approvals.config import policy_file
from approvals.domain.policies import Confirm, Rule
from approvals.domain.suggestions.drafts import asks_one_person
from approvals.errors import Invalid
from approvals.models import Policy
from approvals.web.admin.base import url_of
from hitl.commands import policy
from tests.harness.cast import set_policies
from tests.harness.passkeys import enrol
from tests.integration.web.admin.pages import Visitor

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("on_localhost")]

SIGNED = '[[policy]]\nname = "Signed"\nconfirm = "Passkey"\n'


@pytest.fixture
def admin(cast):
    return Visitor(cast.admin)


def test_the_file_reads_and_writes_it_and_refuses_what_cannot_go_with_it(apply, export):
    apply(SIGNED)
    assert 'confirm = "passkey"' in export()
    assert Policy.objects.get().rule.confirm is Confirm.PASSKEY
    assert "confirm" not in Rule().freeze()
    with pytest.raises(Invalid, match="cannot be combined with confirm"):
        policy_file.read(f'{SIGNED}standing = {{ longest = "1h" }}'.encode())
    with pytest.raises(Invalid, match=r"confirm.*passkey"):
        policy_file.read(SIGNED.replace("Passkey", "password").encode())


def test_insights_drafts_no_policy_that_would_come_before_it():
    assert (asks_one_person(Rule()), asks_one_person(Rule(confirm=Confirm.PASSKEY))) == (True, False)


@pytest.mark.slow
def test_the_form_warns_saves_and_keeps_it(cast, admin):
    assert cast.reviewer
    set_policies('[[policy]]\nname = "Signed"')
    path = url_of(Policy.objects.get())
    assert "with a passkey" in admin.send(path, confirm="passkey", standing_longest="1h").text
    assert "Too few people in Reviewers have a passkey" in admin.send(path, confirm="passkey").text
    assert Policy.objects.get().rule.confirm is None

    enrol(cast.reviewer)
    assert "Each approval needs a passkey." in admin.send(path, confirm="passkey").text
    admin.send(path, confirm=None, timeout="1h")  # a form that was opened before the field existed
    assert Policy.objects.get().rule.confirm
    warned = admin.send(path, on_timeout="apply_recommendation")
    assert "No timeout approves what needs a passkey" in warned.text
    admin.send(path, confirm="")
    assert Policy.objects.get().rule.confirm is None


@pytest.mark.slow
def test_every_place_that_sets_or_shows_a_policy_warns(
    cast, admin, apply, settings, monkeypatch, capsys, tmp_path
):
    assert all([cast.reviewer, cast.teammate])
    (file := tmp_path / "policies.toml").write_text(SIGNED)
    monkeypatch.setattr(policy, "prepare", lambda: None)

    def places():
        policy.import_file(Namespace(file=str(file), dry_run=False))
        tried = admin.send("/admin/policy-tester/", agent="a", kind="b").text
        return [capsys.readouterr().err, apply(SIGNED), admin.open("/admin/approvals/policy/").text, tried]

    assert all("Too few people in Reviewers have a passkey" in text for text in places())
    enrol(cast.reviewer)
    assert not any("Too few" in text for text in places())
    assert "teammate could be asked for a passkey" in (index := admin.open("/admin/").text)
    assert "reviewer and" not in index

    settings.HITL_BASE_URL = "http://127.0.0.1:8000"
    assert all("must set HITL_BASE_URL" in text for text in [*places(), admin.open("/admin/").text])
