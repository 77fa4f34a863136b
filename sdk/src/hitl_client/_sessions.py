"""Any id as a `session` that the server takes. No two ids give the same one."""

import hashlib

_LONGEST = 200
_DIGESTED = "sha256:"


def session_of(given: object) -> str | None:
    """A blank id is none, or every caller with an unset variable would share a session."""
    if given is None or not (text := str(given)).strip():
        return None
    fits = len(text) <= _LONGEST and text.isprintable() and not text.startswith(_DIGESTED)
    return text if fits else _DIGESTED + digest(text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
