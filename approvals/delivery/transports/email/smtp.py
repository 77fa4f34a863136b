"""Builds an email, and hands it to the mail server."""

import smtplib
import ssl
from email.utils import make_msgid, parseaddr

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.utils.text import Truncator

from approvals.delivery.transports.base import SendResult, failure
from approvals.delivery.transports.messages import Message

SETTINGS_PATH = "notifications/"  # below the base URL; mail already sent links to it


def send(address: str, message: Message) -> SendResult:
    subject = message.heading
    if not message.is_digest:
        # A mail reader would decode =?…?= into other words, and a zero-width space stops that.
        subject += ": " + Truncator(message.entries[0].title).chars(150).replace("=?", "=\u200b?")
    context = {
        "message": message,
        "unlisted": message.count - len(message.entries),
        "settings_link": f"{settings.HITL_BASE_URL}/{SETTINGS_PATH}",
    }
    text, html = (render_to_string(f"mail/notification.{form}", context) for form in ("txt", "html"))
    return send_text(address, subject, text, html=html)


def send_text(address: str, subject: str, text: str, *, html: str = "") -> SendResult:
    try:
        _email(address, subject, text, html).send()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, reply)] = error.recipients.values()
        return failure(f"The mail server refused the address ({code})", _text(reply))
    except smtplib.SMTPAuthenticationError as error:
        return failure(f"The mail server refused the login in HITL_EMAIL_URL ({error.smtp_code})")
    except smtplib.SMTPResponseException as error:
        return failure(f"The mail server answered {error.smtp_code}", _text(error.smtp_error))
    except smtplib.SMTPNotSupportedError as error:
        return failure("The mail server does not offer what HITL_EMAIL_URL asks for", error)
    except ssl.SSLError as error:
        return failure("TLS to the mail server failed", error)
    except OSError as error:
        return failure("The connection to the mail server failed", error)
    except ValueError as error:
        return failure("The address cannot be written to", error)
    return SendResult(True, "Accepted by the mail server")


def _email(address: str, subject: str, text: str, html: str) -> EmailMultiAlternatives:
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2].encode("idna").decode()
    headers = {"Message-ID": make_msgid(domain=domain), "Auto-Submitted": "auto-generated"}
    email = EmailMultiAlternatives(subject, text, to=[address], headers=headers)
    if html:
        email.attach_alternative(html, "text/html")
    return email


def _text(reply: bytes | str) -> str:
    return reply.decode(errors="replace") if isinstance(reply, bytes) else reply
