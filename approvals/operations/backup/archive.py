"""The backup file: gzipped JSON Lines. A header, each table's rows in the header's order, and a checksum.

Every later release must be able to read what this one writes. To change the layout, raise `VERSION`.
"""

import base64
import gzip
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, TypedDict
from uuid import UUID

from django.utils.duration import duration_iso_string

from approvals.errors import Invalid

FORMAT = "hitl-backup"
VERSION = 1

_FILE_PREFIX = f'{{"format":"{FORMAT}",'.encode()
_LONGEST_LINE = 2**28


class TableHeader(TypedDict):
    model: str  # app_label.model_name
    columns: list[str]
    rows: int


class Header(TypedDict):
    created_at: str
    release: str
    key_id: str
    migrations: list[list[str]]  # [app_label, name] of each that had been applied
    tables: list[TableHeader]


def write(path: Path, header: Header, rows: Iterable[Sequence[object]]) -> None:
    """Until it returns, `path` is as it was. Only the file's owner can read it."""
    checksum = hashlib.sha256()
    # The fastest level: a backup competes with the server for its processor.
    with _replacing(path) as draft, gzip.GzipFile("", "wb", 1, draft) as file:
        file.write(first := _line({"format": FORMAT, "version": VERSION, **header}))
        checksum.update(first)
        # Strict, or a miscount would show only on the day that the file is needed.
        for _, row in zip(range(row_count(header)), rows, strict=True):
            file.write(line := _line(row))
            checksum.update(line)
        file.write(_line({"sha256": checksum.hexdigest()}))


def read_header(path: Path) -> Header:
    if not _is_backup(path):
        raise Invalid(f"{path} is not a hitl backup.")
    with _reading(path) as file:
        header = json.loads(file.readline(_LONGEST_LINE))
        if header["version"] != VERSION:
            raise Invalid(f"{path} has format {header['version']}, from a newer hitl. Upgrade this one.")
        return Header(**{name: header[name] for name in Header.__annotations__})  # type: ignore[typeddict-item,no-any-return]


def row_count(header: Header) -> int:
    return sum(table["rows"] for table in header["tables"])


def read_lines(path: Path, header: Header) -> Iterator[bytes]:
    """Each row's JSON. Only once the last is taken and this has ended is the file known to be whole."""
    with _reading(path) as file:
        checksum = hashlib.sha256(file.readline(_LONGEST_LINE))
        for _ in range(row_count(header)):
            if not (line := file.readline(_LONGEST_LINE)):
                raise EOFError
            checksum.update(line)
            yield line
        if file.readline(_LONGEST_LINE) != _line({"sha256": checksum.hexdigest()}) or file.read(1):
            raise ValueError


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2**16)
    try:
        return zlib.decompressobj(wbits=31).decompress(start, len(_FILE_PREFIX)) == _FILE_PREFIX
    except zlib.error:
        return False


@contextmanager
def _reading(path: Path) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.GzipFile(path) as file:
            yield file
    except EOFError:
        raise Invalid(f"{path} is cut short. Nothing was restored.") from None
    except (gzip.BadGzipFile, zlib.error, ValueError, KeyError):
        raise Invalid(f"{path} is damaged. Nothing was restored.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Any]:
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_backup(path))):
        raise Invalid(f"{path} exists and is not a hitl backup, so it was not replaced.")
    path = path.resolve()
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".hitl-backup-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _as_text(value: object) -> str:
    """In the form that the field's `to_python` reads. Django's own encoder would drop microseconds."""
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return duration_iso_string(value)
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case UUID() | Decimal():
            return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_text)


def _line(value: object) -> bytes:
    return _encoder.encode(value).encode("utf-8", "backslashreplace") + b"\n"
