"""An action's files: sending them, and checking before execution that they are still those that were shown.

The paths travel in the action's context, so that whichever process executes it can check them.
"""

import hashlib
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hitl_client._errors import BadResponse, ConfigurationError, FileChanged, InvalidValue, NotRun, describe
from hitl_client._http import Connection, path_of
from hitl_client._io import IO
from hitl_client._json import Json
from hitl_client._records import Action, Ask, Attachment, Decision, FileSource, ask_document, parse_attachment

_MOST_FILES = 20
_MOST_MIB = 20
_PATHS = "attachment_paths"  # in the context


def for_call(option: Any, arguments: Mapping[str, Any]) -> Sequence[FileSource]:
    """The option of a gate or a tool: a function of the arguments, or a list with format strings."""
    try:
        if callable(option):
            return _listed(option(**arguments) or ())
        return [one.format(**arguments) if isinstance(one, str) else one for one in _listed(option)]
    except (LookupError, TypeError) as error:
        raise ConfigurationError(f"The attachments do not fit the arguments: {error!r}") from error


async def uploaded(io: IO, connection: Connection, ask: Ask, deadline: float = math.inf) -> dict[str, Json]:
    """The ask as it is sent, once its files are on the server."""
    document = ask_document(replace(ask, attachments=None))
    if ask.attachments is None or not (sources := _listed(ask.attachments)):
        return document
    document["attachments"] = []
    for number, source in enumerate(sources, 1):
        data = await io.call(_bytes_of, source)
        retry_for = min(connection.retry_for, deadline - time.monotonic())
        query = {"name": _name_of(source) or f"file-{number}"}
        stored = parse_attachment(
            await connection.request(io, "POST", "files", data, query=query, retry_for=retry_for)
        )
        if stored.sha256 != _digest(data):
            raise BadResponse(f"The server stored other bytes than those of {stored.name}.")
        document["attachments"].append(stored.id)
    paths = [str(Path(one).absolute()) if isinstance(one, (str, os.PathLike)) else None for one in sources]
    if any(paths):
        document["context"] = {**document.get("context", {}), _PATHS: paths}
    return document


async def download(io: IO, connection: Connection, attachment: Attachment) -> bytes:
    data: bytes = await connection.request(io, "GET", path_of("files", attachment.id), as_bytes=True)
    if _digest(data) != attachment.sha256:
        raise BadResponse(f"The server gave other bytes than those of {attachment.name}.")
    return data


def require_readable(sources: Sequence[FileSource]) -> None:
    for source in sources:
        _bytes_of(source)


def require_unchanged(action: Action, files: Callable[[Decision], Sequence[FileSource]] | None) -> None:
    """For a claimed action. `files` gives those that its code will use; by default, the recorded paths."""
    try:
        recorded = (action.document.get("context") or {}).get(_PATHS) or [None] * len(action.attachments)
        require_same(action.attachments, files(action.approval()) if files else recorded)
    except FileChanged as changed:
        changed.action_id = action.id
        raise
    except NotRun:
        raise
    except Exception as error:  # the user's own function may raise anything
        raise FileChanged(f"Its files could not be checked: {describe(error)}") from error


def require_same(shown: Sequence[Attachment], sources: Sequence[FileSource | None]) -> None:
    """None stands for bytes that only the server still has."""
    if len(shown) != len(sources):
        raise FileChanged(f"It was approved with {len(shown)} attached, and now has {len(sources)}.")
    for attachment, source in zip(shown, sources, strict=True):
        try:
            is_same = source is None or _digest(_bytes_of(source)) == attachment.sha256
        except InvalidValue as error:
            raise FileChanged(f"{attachment.name} could not be checked. {error}") from None
        if not is_same:
            raise FileChanged(f"{_name_of(source) or attachment.name} is not the file that was approved.")


def _listed(sources: Any) -> Sequence[FileSource]:
    if isinstance(sources, (str, bytes)) or not isinstance(sources, Sequence) or _is_named(sources):
        raise InvalidValue('attachments must be a list, such as ["invoice.pdf", ("chart.png", data)].')
    if len(sources) > _MOST_FILES:
        raise InvalidValue(f"An action may have {_MOST_FILES} attachments at most, not {len(sources)}.")
    return sources


def _is_named(source: object) -> bool:
    return isinstance(source, tuple) and [type(one) for one in source] == [str, bytes]


def _name_of(source: FileSource | None) -> str | None:
    if isinstance(source, (str, os.PathLike)):
        return Path(source).name.encode(errors="replace").decode()
    return source[0] if isinstance(source, tuple) else None


def _bytes_of(source: Any) -> bytes:
    most = _MOST_MIB * 2**20
    if isinstance(source, (str, os.PathLike)):
        data = _read(Path(source), most + 1)
    elif isinstance(source, bytes) or _is_named(source):
        data = source if isinstance(source, bytes) else source[1]
    else:
        raise InvalidValue(f"An attachment is a path, bytes, or (name, bytes), not {type(source).__name__}.")
    if len(data) > most:
        raise InvalidValue(f"{_name_of(source) or 'An attachment'} is over the limit of {_MOST_MIB} MiB.")
    return data


def _read(path: Path, most: int) -> bytes:
    try:
        if path.exists() and not path.is_file():  # a pipe could not be read a second time
            raise InvalidValue(f"{path} is not an ordinary file.")
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InvalidValue(f"Cannot read {path}: {error.strerror}.") from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
