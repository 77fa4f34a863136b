"""Log lines that say where and how something failed, and nothing of what was being handled.

An exception's message may quote anything: a row that broke a constraint, a payload that did not parse.
So may a library's. No pattern could recognise a payload, so such text is left out unless it is known
to be harmless.
"""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost, ImproperlyConfigured
from django.template import TemplateDoesNotExist, TemplateSyntaxError

from approvals.operations import request_ids

_TRUSTED_LOGGERS = {"approvals", "hitl", "django", "psycopg"}
_PROGRAMMING_ERRORS = (
    ImportError,
    NameError,
    ImproperlyConfigured,
    TemplateDoesNotExist,
    TemplateSyntaxError,
)
_OUTAGES = {"OperationalError", "InterfaceError", "ConnectionTimeout", "PoolTimeout"}  # in any driver
_MOST_CAUSES = 10

# A second line of defence: keys, webhook secrets, the credentials in a URL, and queries.
_SECRETS = re.compile(r"\b(?:hitl|whsec)_[\w+/=-]{30,}|(?<=://)[^\s/@]{1,500}(?=@)|(?<=\?)\w+=\S+")


class LineFormatter(logging.Formatter):
    """One JSON object a line, or text for a person to read."""

    def __init__(self, *, as_json: bool, unfiltered: bool = False) -> None:
        super().__init__()
        self._as_json = as_json
        self._unfiltered = unfiltered

    def format(self, record: logging.LogRecord) -> str:
        entry = self._entry(record)
        if self._as_json:
            return json.dumps(entry)
        tag = f" [{entry['request_id']}]" if "request_id" in entry else ""
        # Escaped, so that a request's path can neither forge a line nor drive the terminal.
        message = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in entry["message"])
        line = f"{entry['time']} {record.levelname} {record.name}{tag} {message}"
        return f"{line}\n{entry['exception']}" if "exception" in entry else line

    def _entry(self, record: logging.LogRecord) -> dict[str, Any]:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, DisallowedHost):
            message, error = _wrong_host(record), None
        elif record.name.startswith("django.security."):  # the sender's fault, so no traceback
            message, error = f"Refused a request: {record.name.rpartition('.')[2]}", None
        else:
            message = record.getMessage() if self._unfiltered else _redacted_message(record)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            **getattr(record, "facts", {}),
        }
        if request_id := request_ids.current.get():
            entry["request_id"] = request_id
        if error:
            trace = traceback.format_exception(error) if self._unfiltered else _redacted_traceback(error)
            entry["exception"] = "".join(trace).rstrip()
        return {
            key: _SECRETS.sub("[hidden]", one) if isinstance(one, str) else one for key, one in entry.items()
        }


def _wrong_host(record: logging.LogRecord) -> str:
    request = getattr(record, "request", None)
    host = request.META.get("HTTP_HOST", "")[:100] if request else ""
    return (
        f"Refused a request for the host {host!r}, because HITL_BASE_URL is {settings.HITL_BASE_URL}. "
        "Set it to the address that people use."
    )


def _redacted_message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] not in _TRUSTED_LOGGERS:
        return f"A library's message was left out; it is at {record.pathname}:{record.lineno}"
    if record.args and isinstance(record.args, tuple):
        arguments = tuple(_summary(one) if isinstance(one, BaseException) else one for one in record.args)
        return str(record.msg) % arguments
    return record.getMessage()


def _redacted_traceback(error: BaseException) -> list[str]:
    """As Python prints one, earliest cause first."""
    chain = [error]
    while len(chain) < _MOST_CAUSES and (cause := _cause_of(chain[-1])):
        chain.append(cause)
    lines: list[str] = []
    for one in reversed(chain):
        lines += ["\nWhich led to:\n\n"] if lines else []
        lines += ["Traceback (most recent call last):\n", *traceback.format_tb(one.__traceback__)]
        lines.append(f"{_summary(one)}\n")
    return lines


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions[0]
    return error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _summary(error: BaseException) -> str:
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if isinstance(error, _PROGRAMMING_ERRORS) or kind.__name__ in _OUTAGES:
        detail = str(error).partition("\n")[0]
    elif isinstance(error, OSError):
        detail = error.strerror or ""
    elif report := getattr(error, "diag", None):  # PostgreSQL's
        detail = " ".join(filter(None, [report.sqlstate, report.table_name, report.constraint_name]))
    else:
        detail = getattr(error, "sqlite_errorname", "")
    return f"{name}: {detail}" if detail else name
