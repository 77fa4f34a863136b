"""Reading settings from the environment. A mistake names its variable."""

import os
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


def _data_path() -> Path:
    return Path(text("HITL_DATA_DIR") or platformdirs.user_data_dir("hitl")).expanduser().resolve()


def data_dir() -> Path:
    folder = _data_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"HITL_DATA_DIR: cannot use {folder}: {error.strerror}.") from None
    return folder


def secret_key() -> str:
    """Empty if there is none yet. Only a command that has looked at the database may make one."""
    return text("HITL_SECRET_KEY") or stored_secret_key()


def secret_key_file() -> Path:
    return _data_path() / "secret_key"


def stored_secret_key() -> str:
    try:
        return secret_key_file().read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def store_secret_key(key: str) -> None:
    """The file appears whole, replaces none, and is on the disk before this returns."""
    with tempfile.NamedTemporaryFile("w", dir=data_dir()) as draft:
        print(key, file=draft, flush=True)
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, secret_key_file())
        except FileExistsError:
            raise ImproperlyConfigured(
                f"{secret_key_file()} held no key. If it is empty, remove it."
            ) from None
    folder = os.open(data_dir(), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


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
