"""The expected values were computed by release 0.1.0. Stored data and links already sent depend on them."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.contrib.auth.models import User

from approvals import keyring
from approvals.audit import seals
from approvals.models import Agent, Channel
from approvals.security import receipts


@pytest.fixture(autouse=True)
def _fixed_key_and_clock(settings, time_machine):
    settings.SECRET_KEY = "the key of the fixed vectors"
    time_machine.move_to(datetime(2026, 1, 1, tzinfo=UTC), tick=False)


def password_token(salt):
    return keyring.password_link_signer(salt).make_token(
        User(pk=1, password="hash", email="dana@example.com")
    )


ENCRYPTED_URL = (
    "gAAAAABpVbkAWIUlxmT163L9c91XOtDK8g9V4Ug5mPGsOaZzc9XtGRRDZNrVZaoUIzFrwvuI1ZBgev1Xt2C1r7PX9qZvlGBbiqa-"
    "r1dsjnN9ibHQqRLKj5Y="
)
VECTORS = {
    "key id": (keyring.key_id, "c93ebd4711a7a883"),
    "seal": (
        lambda: seals.signature(dict.fromkeys(seals.SIGNED, 1)),
        "d3b0183fdeddd32da18dd5a6ae3064d8efb3dd1a09d8530d93900d2593c222fb",
    ),
    "webhook secret": (
        lambda: Agent(secret_seed="seed").webhook_secret,
        "whsec_oNpBn+Y4I2DJ+m/PirsErbuSxsa4TxTFbDH3Ge3T6IM=",
    ),
    "channel URL": (lambda: Channel(encrypted_url=ENCRYPTED_URL).url, "json://127.0.0.1/é"),
    "channel fingerprint": (lambda: keyring.channel_url_fingerprint("json://127.0.0.1/é"), "f8e21625b432"),
    "username": (
        lambda: keyring.username_digest("dana"),
        "5ede99b76a99022ca79c8e08d34bdb791dbea07b61a9abef291b38480d84b8b6",
    ),
    "starter key": (
        lambda: keyring.starter_api_key("session"),
        "hitl_78a0d2965c99354b23ee9969e2a85a674b2f4fc1285878bbed7143dbb5a669ce",
    ),
    "password link": (lambda: password_token(""), "d1p9c0-ecd6a60a338046afcf12b8d2601ee3a3"),
    "first admin link": (
        lambda: keyring.first_admin_link_signer(0).sign("admin"),
        "admin~1vb66i~sPlyN7IAAXnlon2rS6fAO0kSzp6dtUUD9fQjg1QzuK8",
    ),
    "demo link": (
        lambda: keyring.demo_link_signer().sign("1"),
        "1~lITwT7gTYt2RTn_caCYDrQLYNcpXH9Q0cd3UC114KWQ",
    ),
}


@pytest.mark.parametrize("purpose", VECTORS)
def test_each_derived_value_is_as_released(purpose):
    derive, expected = VECTORS[purpose]
    assert derive() == expected


def test_a_salted_password_link_is_stable():
    """Release 0.1.0 has no salts, so this value is not from it."""
    assert password_token("salt") == "d1p9c0-b52ffb781275e335c2a17f850a8f42a7"


def test_the_receipt_key_is_stable():
    """Services pin it. Release 0.1.0 has no receipts, so this value is not from it."""
    [key] = receipts.key_set()["keys"]
    assert (key["x"], key["kid"]) == (
        "ZgJsb1Boa4KmbErZsB_WNVnEBbYbfiU4mqRROe9AF8I",
        "ZitlUPzxQBNaHjAQ5Y6kOpqzO8nI4WPfrYuOBBgCshI",
    )


def test_no_other_module_uses_the_secret_key():
    uses = re.compile(r"\bSECRET_KEY|salted_hmac|Signer\(|signing\.(dumps|loads)|auth\.tokens")
    app = Path(keyring.__file__).parent
    assert [path.name for path in app.rglob("*.py") if uses.search(path.read_text())] == ["keyring.py"]
