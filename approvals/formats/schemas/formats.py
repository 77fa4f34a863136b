"""The values of `format` that are checked. Any other is only an annotation, as the standard has it."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from ipaddress import IPv4Address, IPv6Address

from pydantic_core import SchemaValidator, core_schema

_DATE = r"\d{4}-\d\d-\d\d"
# The offset is optional, unlike in RFC 3339: pydantic writes none for a naive time.
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DURATION = r"[+-]?P(?!$)(#Y)?(#M)?(#W)?(#D)?(T(?!$)(#H)?(#M)?(#S)?)?".replace("#", r"[+-]?\d++([.,]\d++)?")

# These say how to show or store a text, and do not constrain it.
HINTS = {"binary", "multi-line", "password", "path", "textarea"}


def _check(pattern: str, parse: Callable[[str], object] = str) -> Callable[[str], bool]:
    shape = re.compile(pattern, re.ASCII | re.IGNORECASE)

    def fits(text: str) -> bool:
        try:
            return bool(shape.fullmatch(text)) and parse(text.upper()) is not None
        except ValueError:
            return False

    return fits


_is_iso_duration = _check(_DURATION)
_TIMEDELTA = SchemaValidator(core_schema.timedelta_schema())


def _is_duration(text: str) -> bool:
    """Pydantic gives a `timedelta` this format, and reads `09:30:00` and `2 days` as well."""
    if ":" in text or "day" in text:
        return text.isascii() and _TIMEDELTA.isinstance_python(text)
    return _is_iso_duration(text)


FORMATS: dict[str, tuple[Callable[[str], bool], str]] = {
    "date": (_check(_DATE, date.fromisoformat), "a date, such as 2030-01-31"),
    "time": (_check(_TIME, time.fromisoformat), "a time, such as 09:30:00"),
    "date-time": (
        _check(f"{_DATE}T{_TIME}", datetime.fromisoformat),
        "a date and time, such as 2030-01-31T09:30:00Z",
    ),
    "duration": (_is_duration, "a duration, such as P1DT12H"),
    "ipv4": (_check(r"[\d.]{7,15}", IPv4Address), "an IPv4 address"),
    "ipv6": (_check(r"\S{2,64}", IPv6Address), "an IPv6 address"),
    "email": (_check(r"[^@\s]++@[^@\s<>,;]++"), "an email address"),
    "uri": (_check(r"[a-z][a-z0-9+.-]*+:\S*+"), "a full address, such as https://example.com"),
    "uuid": (_check(_UUID), "a UUID"),
    **{f"uuid{n}": (_check(f"(?=.{{14}}{n}){_UUID}"), f"a UUID of version {n}") for n in range(1, 9)},
}
