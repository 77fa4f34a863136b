"""Logins and TLS, from the URL through to a real mail server."""

import runpy

import pytest
from aiosmtpd.smtp import AuthResult

from approvals.delivery.transports import messages
from approvals.delivery.transports.base import failure
from approvals.delivery.transports.email import smtp
from hitl.settings import mail as mail_settings
from tests.harness.receivers import Mailbox
from tests.integration.delivery.certificates import self_signed

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")  # aiosmtpd warns about its own use of it


@pytest.fixture
def tls(tmp_path, monkeypatch):
    context, pem = self_signed("localhost", tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    return context


@pytest.fixture
def send_through(settings, monkeypatch):
    def send(url):
        monkeypatch.setenv("HITL_EMAIL_URL", url)
        for name, value in runpy.run_path(mail_settings.__file__).items():
            if name.startswith("EMAIL_"):
                setattr(settings, name, value)
        return smtp.send("dana@example.com", messages.sample("Mail"))

    return send


def only_ann(server, session, envelope, mechanism, login):
    return AuthResult(success=tuple(login) == (b"ann", b"p/ss"), handled=False)


def test_starttls_checks_the_certificate_and_then_logs_in(tls, send_through):
    with Mailbox(tls_context=tls, require_starttls=True, auth_required=True, authenticator=only_ann) as box:
        wrong_name = send_through(f"smtp+starttls://ann:p%2Fss@127.0.0.1:{box.port}")
        wrong_password = send_through(f"smtp+starttls://ann:other@localhost:{box.port}")
        assert wrong_name.summary == "TLS to the mail server failed"
        assert wrong_password == failure("The mail server refused the login in HITL_EMAIL_URL (535)")
        assert not box.messages
        assert send_through(f"smtp+starttls://ann:p%2Fss@localhost:{box.port}").succeeded
        assert box.messages[0].recipients == ["dana@example.com"]


def test_a_server_that_offers_no_starttls_gets_neither_password_nor_mail(send_through):
    logins = []
    with Mailbox(auth_require_tls=False, authenticator=lambda *given: logins.append(given)) as box:
        outcome = send_through(f"smtp+starttls://ann:p%2Fss@127.0.0.1:{box.port}")
    assert outcome.summary == "The mail server does not offer what HITL_EMAIL_URL asks for"
    assert "STARTTLS" in outcome.detail
    assert not logins
    assert not box.messages


@pytest.mark.parametrize(("scheme", "withheld"), [("smtp", "LOGIN"), ("smtp", "PLAIN"), ("smtps", "LOGIN")])
def test_a_login_that_is_not_ascii_is_sent_as_utf_8(tls, send_through, scheme, withheld):
    def only_zoe(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == ("zoë".encode(), "pä€".encode()), handled=False)

    options = {"auth_require_tls": False, "auth_exclude_mechanism": [withheld], "authenticator": only_zoe}
    with Mailbox(ssl_context=tls if scheme == "smtps" else None, **options) as box:
        wrong = send_through(f"{scheme}://zoë:pö€@localhost:{box.port}")
        assert wrong == failure("The mail server refused the login in HITL_EMAIL_URL (535)")
        assert send_through(f"{scheme}://zoë:p%C3%A4€@localhost:{box.port}").succeeded
        assert len(box.messages) == 1
