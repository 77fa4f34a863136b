"""Reading settings from the environment. A mistake names its variable."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured

from approvals.security.targets import AllowedTargets


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def listed(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def count(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def data_dir() -> Path:
    folder = Path(text("HITL_DATA_DIR") or platformdirs.user_data_dir("hitl")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"HITL_DATA_DIR: cannot use {folder}: {error.strerror}.") from None
    return folder


def secret_key() -> str:
    if given := text("HITL_SECRET_KEY"):
        return given
    path = data_dir() / "secret_key"
    if not path.exists():
        # Linked into place, so that processes starting together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(48), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def base_url() -> SplitResult:
    value = text("HITL_BASE_URL", "http://127.0.0.1:8000")
    with suppress(ValueError):
        url = urlsplit(value.rstrip("/"))
        if (
            url.scheme in {"http", "https"}
            and url.hostname
            and not (url.query or url.fragment or url.username)
        ):
            usual_port = {"http": 80, "https": 443}[url.scheme]  # browsers leave it out of `Origin`
            netloc = url.netloc.lower()
            return url._replace(netloc=netloc.rpartition(":")[0] if url.port == usual_port else netloc)
    raise ImproperlyConfigured(f"HITL_BASE_URL must be like https://example.com/review, not {value!r}.")


def allowed_targets() -> list[str]:
    entries = listed("HITL_ALLOWED_TARGETS")
    try:
        AllowedTargets(entries)
    except ValueError as error:
        raise ImproperlyConfigured(f"HITL_ALLOWED_TARGETS: {error}.") from None
    return entries
