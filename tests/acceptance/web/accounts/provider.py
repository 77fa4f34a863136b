"""An OpenID Connect provider on loopback, which holds its client to the secret, the redirect and PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID, CLIENT_SECRET = "hitl", "the client's own secret"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://localhost:{self.server_port}"  # another site than the server's 127.0.0.1
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.grants = {}
        self.will_vouch_for({})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def will_vouch_for(self, profile, *, token=None, fault=None):
        """`token` overrides the ID token's claims. `fault` is "declined", "down" or "no token"."""
        self.profile, self.token, self.fault = profile, token or {}, fault

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if provider.fault == "down":
            self.send_error(503)
        elif url.path == "/.well-known/openid-configuration":
            places = {f"{name}_endpoint": name for name in ("authorization", "token", "userinfo")}
            places = {key: f"{provider.issuer}/{to}" for key, to in (places | {"jwks_uri": "keys"}).items()}
            self._answer({"issuer": provider.issuer, **places})
        elif url.path == "/authorization":
            self._authorize(dict(parse_qsl(url.query)))
        elif url.path == "/userinfo" and self.headers["Authorization"] == "Bearer an-access-token":
            self._answer(provider.profile)
        else:
            self.send_error(404)

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = hashlib.sha256(form["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(proof).decode().rstrip("=")
        if (provider.grants.pop(form["code"], None), form["client_secret"]) != (
            (challenge, form["redirect_uri"]),
            CLIENT_SECRET,
        ):
            self.send_error(400)
            return
        claims = {"iss": provider.issuer, "aud": CLIENT_ID, "exp": time.time() + 300}
        claims |= {"sub": provider.profile["sub"], **provider.token}
        id_token = {} if provider.fault else {"id_token": jwt.encode(claims, provider.key, "ES256")}
        self._answer({"access_token": "an-access-token", "token_type": "Bearer", **id_token})

    def _authorize(self, asked):
        code = secrets.token_hex()
        self.server.grants[code] = (asked["code_challenge"], asked["redirect_uri"])
        outcome = {"error": "access_denied"} if self.server.fault == "declined" else {"code": code}
        self.send_response(302)
        self.send_header(
            "Location", f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}"
        )
        self.end_headers()

    def _answer(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *args):
        pass
