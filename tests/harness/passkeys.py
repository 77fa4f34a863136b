"""An authenticator in software, and its browser's part. It shares no code with what it tests."""

import base64
import hashlib
import html
import json
import re
import secrets

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import encode_cbor

from approvals.config import passkeys as changes
from approvals.security import passkeys
from approvals.security.passkeys import Proof, Unsigned

POLICIES = """
policy = [
  { name = "Two", kind = "two", approvals = 2, confirm = "passkey" },
  { name = "Plain", kind = "plain" },
  { name = "Signed", confirm = "passkey" },
]
"""
_PRESENT, _VERIFIED, _HAS_CREDENTIAL = 0x01, 0x04, 0x40


def _text(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Authenticator:
    """Holds one passkey. Like those that are synced, it counts no signatures unless `count` is set."""

    def __init__(self):
        self.id, self.count = secrets.token_bytes(16), 0
        self._key = ec.generate_private_key(ec.SECP256R1())

    def create(self, prompt, *, verified=True, origin=None):
        options, point = prompt["create"], self._key.public_key().public_numbers()
        key = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        data = self._data(options["rp"]["id"], _HAS_CREDENTIAL | _VERIFIED * verified)
        data += bytes(16) + len(self.id).to_bytes(2) + self.id + encode_cbor(key)
        return self._response(
            clientDataJSON=_client_data("webauthn.create", options, origin or prompt["origin"]),
            attestationObject=encode_cbor({"fmt": "none", "attStmt": {}, "authData": data}),
        )

    def get(self, prompt, *, verified=True, origin=None, host=None):
        options = prompt["get"]
        data = self._data(host or options["rpId"], _VERIFIED * verified)
        client_data = _client_data("webauthn.get", options, origin or prompt["origin"])
        signature = self._key.sign(data + hashlib.sha256(client_data).digest(), ec.ECDSA(hashes.SHA256()))
        return self._response(clientDataJSON=client_data, authenticatorData=data, signature=signature)

    def fields(self, prompt, **options):
        """What a page adds to its form."""
        return {"ticket": prompt["ticket"], "passkey": self.get(prompt, **options)}

    def proof(self, statement, **options):
        return Proof(*self.fields(passkeys.prompt(statement), **options).values())

    def proof_for(self, attempt, **options):
        """`attempt` calls the lifecycle with the proof that it is given."""
        with pytest.raises(Unsigned) as asked:
            attempt(None)
        return self.proof(asked.value.statement, **options)

    def confirm(self, attempt):
        return attempt(self.proof_for(attempt))

    def _data(self, host, flags):
        return hashlib.sha256(host.encode()).digest() + bytes([_PRESENT | flags]) + self.count.to_bytes(4)

    def _response(self, **parts):
        response = {name: _text(part) for name, part in parts.items()}
        return json.dumps(
            {"id": _text(self.id), "rawId": _text(self.id), "type": "public-key", "response": response}
        )


def _client_data(kind, options, origin):
    return json.dumps({"type": kind, "challenge": options["challenge"], "origin": origin}).encode()


def enrol(person, name="Laptop", *, existing=None):
    """A new authenticator, whose `row` is a passkey of this person's."""
    device, prompt = Authenticator(), passkeys.prompt(changes.adding(person.user))
    existing = existing and Proof(prompt["ticket"], existing.get(prompt))
    new = Proof(prompt["ticket"], device.create(prompt))
    device.row = changes.add(person.user, name=name, new=new, existing=existing)
    return device


def prompt_in(response):
    """What the desk was told to ask the browser, or None."""
    found = re.search(r'data-prompt="([^"]*)"', response.text)
    return found and json.loads(html.unescape(found[1]))
