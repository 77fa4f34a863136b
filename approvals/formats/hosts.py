"""Host names and mail addresses that look like others."""

import re
import unicodedata
from collections.abc import Iterator

from approvals.formats.characters import code_point

_LABEL = r"[\w\u0300-\u036f\u24b6-\u24e9-]"
_NAME = re.compile(rf"(?<!{_LABEL}){_LABEL}++(?:[.@\u2024\uff0e]{_LABEL}++)++")
_SEPARATOR = re.compile(r"[.@\u2024\uff0e]")
_USER_AS_HOST = re.compile(r"(?<=://)[\w-]++\.[\w.:%-]++@(?P<host>[\w.-]++)")

# Alphabets that share shapes with Latin (phonetic, Greek, Cyrillic, Armenian, Cherokee, small capitals,
# Coptic, Lisu), and Latin's own decorated copies (letter-like, circled, full-width, mathematical).
_CONFUSABLE = re.compile(
    r"[\u0250-\u02af\u0370-\u058f\u13a0-\u13ff\u1d00-\u1d7f\u2c80-\u2cff\ua4d0-\ua4ff\uab70-\uabbf"
    r"\u2100-\u217f\u24b6-\u24e9\uff21-\uff5a\U0001d400-\U0001d7ff]"
)
_ACCENTED = re.compile(r"[\u0100-\u024f\u0300-\u036f\u1e00-\u1eff]")
# The Cyrillic and Greek letters that can imitate a Latin word by themselves.
_HOMOGLYPHS = re.compile(
    r"[\u0430\u0433\u0435\u043a\u043e-\u0441\u0443\u0445\u044c\u0455\u0456\u0458\u04bb\u04cf\u0501\u051b\u051d"
    r"\u03b1\u03b9\u03ba\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7\u24d0-\u24e9\uff41-\uff5a\U0001d400-\U0001d7ff0-9-]+"
)
_LATIN = re.compile("[A-Za-z]")


def look_alikes(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each deceptive name in `text`, with a few words on what is wrong with it."""
    if "://" in text:
        for match in _USER_AS_HOST.finditer(text):
            if text[max(0, match.start() - 8) : match.start()].lower().endswith(("http://", "https://")):
                yield match, f"the host is {match['host'].encode('ascii', 'backslashreplace').decode()}"
    if text.isascii():
        return
    for match in _NAME.finditer(text):
        name = match[0]
        if name.isascii():
            continue
        is_address = "@" in name or name.startswith("www.") or text.endswith("://", 0, match.start())
        if letter := _deceptive_letter(name, is_address):
            script = unicodedata.name(letter, "odd").split()[0].title()
            yield match, f"look-alike: {script} {letter} {code_point(letter)}"


def _deceptive_letter(name: str, is_address: bool) -> str | None:
    # Accents count only in an address. They are normal in a file name, or in prose that lacks a space.
    if is_address and (accented := _ACCENTED.search(name)):
        return accented[0]
    if not (is_address or _LATIN.search(name)):
        return None
    for label in _SEPARATOR.split(name):
        confusable = _CONFUSABLE.search(label)
        if confusable and (_LATIN.search(label) or _HOMOGLYPHS.fullmatch(label.lower())):
            return confusable[0]
    return None
