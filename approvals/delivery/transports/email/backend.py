"""Django's SMTP backend, for logins that are not ASCII too. smtplib cannot encode those."""

import smtplib
from base64 import b64encode

from django.core.mail.backends import smtp

_GO_ON, _ACCEPTED = 334, 235


class _Smtp(smtplib.SMTP):
    def login(self, user: str, password: str, *, initial_response_ok: bool = True) -> tuple[int, bytes]:
        if (user + password).isascii():
            return super().login(user, password, initial_response_ok=initial_response_ok)
        self.ehlo_or_helo_if_needed()
        answers = {"PLAIN": [f"\0{user}\0{password}"], "LOGIN": [user, password]}
        offered = self.esmtp_features.get("auth", "").upper().split()
        if not (mechanism := next((one for one in answers if one in offered), None)):
            raise smtplib.SMTPNotSupportedError("A login that is not ASCII needs AUTH PLAIN or AUTH LOGIN.")
        code, reply = self.docmd("AUTH", mechanism)
        for answer in answers[mechanism]:
            if code == _GO_ON:
                code, reply = self.docmd(b64encode(answer.encode(errors="surrogateescape")).decode())
        if code != _ACCEPTED:
            raise smtplib.SMTPAuthenticationError(code, reply)
        return code, reply


class _SmtpOverTls(_Smtp, smtplib.SMTP_SSL):
    pass


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[_Smtp]:
        return _SmtpOverTls if self.use_ssl else _Smtp
