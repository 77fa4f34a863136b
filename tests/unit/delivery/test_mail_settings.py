import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from hitl.settings import mail


@pytest.fixture
def read(monkeypatch):
    def with_environment(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"HITL_EMAIL_{name.upper()}", value)
        return runpy.run_path(mail.__file__)

    return with_environment


@pytest.mark.parametrize(
    ("url", "port", "security"),
    [
        ("smtp://mail.example", 25, None),
        ("smtp://mail.example:587/", 587, "TLS"),
        ("SMTP://ann:secret@mail.example:2525", 2525, "TLS"),
        ("smtp://ann:secret@127.0.0.1:1025", 1025, None),
        ("smtp+starttls://mail.example", 587, "TLS"),
        ("smtps://ann:secret@mail.example", 465, "SSL"),
        ("smtp://ann:secret@mail.example:465", 465, "SSL"),
    ],
)
def test_one_url_sets_the_port_and_the_encryption(read, url, port, security):
    found = read(url=url)
    assert (found["HITL_EMAIL_ENABLED"], found["EMAIL_PORT"]) == (True, port)
    assert (found["EMAIL_USE_TLS"], found["EMAIL_USE_SSL"]) == (security == "TLS", security == "SSL")


def test_a_login_that_is_an_address_is_the_default_sender(read):
    found = read(url="smtps://ann@example.com:p%2Fss@mail.example")
    assert (found["EMAIL_HOST_USER"], found["EMAIL_HOST_PASSWORD"]) == ("ann@example.com", "p/ss")
    assert found["DEFAULT_FROM_EMAIL"] == "hitl <ann@example.com>"


def test_without_a_url_mail_is_off(read):
    assert read()["HITL_EMAIL_ENABLED"] is False


@pytest.mark.parametrize(
    "url", ["mail.example", "http://a:secret@mail.example", "smtp://a:secret/x@mail.example", "smtp://h:port"]
)
def test_a_mistake_in_the_url_names_the_variable_and_not_the_password(read, url):
    with pytest.raises(ImproperlyConfigured, match="HITL_EMAIL_URL") as caught:
        read(url=url)
    assert "secret" not in str(caught.value)


def test_a_mistake_in_the_sender_names_the_variable(read):
    with pytest.raises(ImproperlyConfigured, match="HITL_EMAIL_FROM"):
        read(**{"from": "Approvals"})
