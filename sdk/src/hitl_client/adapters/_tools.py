"""What an application says about its tools, and whether a parked call still fits its tool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, get_args

from hitl_client import _attachments
from hitl_client._errors import ConfigurationError, describe
from hitl_client._json import Json
from hitl_client._last_check import same
from hitl_client._log import log
from hitl_client._records import Action, Ask, Decision, FileSource, Priority
from hitl_client.adapters._asks import kind_of
from hitl_client.adapters._values import with_plain_floats

_LONGEST_TITLE = 200


class Misfit(Exception):
    """A parked agent does not fit the current code."""


class ToolOptions(TypedDict, total=False):
    """How calls to one tool are shown, as for `gate`.

    `title` and `preview` are format strings over the arguments; they and `priority` can also be functions of
    them, by name. `editable` lists the arguments that a reviewer may change. `attachments` gives the files to
    show; with it, no argument is editable unless listed, since an edit that names another file does not run.
    """

    kind: str
    title: str | Callable[..., str]
    preview: str | Callable[..., str | Mapping[str, str]]
    priority: Priority | Callable[..., Priority]
    editable: Sequence[str]
    attachments: Sequence[FileSource] | Callable[..., Sequence[FileSource]]


def checked_options(tools: Mapping[str, ToolOptions]) -> dict[str, ToolOptions]:
    """By the kind that their actions have by default."""
    for name, options in tools.items():
        if unknown := set(options) - set(ToolOptions.__annotations__):
            raise ConfigurationError(f"The tool {name} has no option {min(unknown)}.")
        if isinstance(options.get("editable"), str):
            raise ConfigurationError(f"`editable` of {name} must be a list of its arguments.")
        priority = options.get("priority", "normal")
        if not callable(priority) and priority not in get_args(Priority):
            raise ConfigurationError(f"`priority` of {name} must be one of {', '.join(get_args(Priority))}.")
    return {kind_of(name): options for name, options in tools.items()}


def with_tool_options(ask: Ask, options: ToolOptions) -> Ask:
    """A model can send any arguments, so an option that does not fit them falls back to the default."""
    given = ask.payload if isinstance(ask.payload, dict) else {}
    arguments = _arguments(given, ask.payload_schema)
    changes: dict[str, Any] = {"kind": options.get("kind", ask.kind)}
    for name in {"title", "preview", "priority"} & options.keys():
        option: Any = options.get(name)
        try:
            value = option(**arguments) if callable(option) else option.format(**arguments)
            changes[name] = (
                (" ".join(value.split())[:_LONGEST_TITLE] or ask.title) if name == "title" else value
            )
        except Exception as error:
            log.warning("The %s of %s does not fit a call's arguments: %s", name, ask.kind, describe(error))
    if ask.editable and "editable" in options:
        changes["editable"] = [f"payload.{name}" for name in options["editable"] if name in given]
    if "attachments" in options:
        changes.setdefault("editable", None)
        return _with_files(replace(ask, **changes), options)
    return replace(ask, **changes)


def approved_files(options: ToolOptions, action: Action, decision: Decision) -> Sequence[FileSource]:
    """Those that the tool is about to use, which must be those that were shown."""
    return _files(options, decision.payload, action.document.get("payload_schema"))


def _with_files(ask: Ask, options: ToolOptions) -> Ask:
    """A model may name a file that is not there. The reviewer is then told so, in the title."""
    try:
        sources = _files(options, ask.payload, ask.payload_schema)
        _attachments.require_readable(sources)
    except Exception as error:
        log.warning("The attachments of %s do not fit a call's arguments: %s", ask.kind, describe(error))
        return replace(ask, title=f"{ask.title} (its files could not be attached, so it will not run)")
    return replace(ask, attachments=sources)


def _files(options: ToolOptions, payload: Json, schema: Mapping[str, Json] | None) -> Sequence[FileSource]:
    # Numbers have one type, whether they come from the framework or back from the server.
    return _attachments.for_call(options["attachments"], with_plain_floats(_arguments(payload, schema)))


def _arguments(payload: Json, schema: Mapping[str, Json] | None) -> dict[str, Json]:
    return {**_defaults(schema), **(payload if isinstance(payload, dict) else {})}


def require_fit(
    tool: str,
    action: Action,
    *,
    then: Mapping[str, Json] | None,
    now: Mapping[str, Json] | None,
    convert: Callable[[Json], Any] = lambda payload: payload,
) -> None:
    """Raises `Misfit` if a call that may yet run would fail, or mean something else, under its new schema.

    `then` is the schema that the adapter kept when it parked, if it did.
    """
    if not may_yet_run(action) or action.document.get("answer_schema") is not None:
        return
    payload = action.decision.payload if action.decision else action.document["payload"]
    require_arguments_fit(tool, payload, then or action.document.get("payload_schema") or {}, now, convert)


def may_yet_run(action: Action) -> bool:
    return action.status in ("pending", "approved")


def require_arguments_fit(
    tool: str,
    payload: Json,
    then: Mapping[str, Json],
    now: Mapping[str, Json] | None,
    convert: Callable[[Json], Any],
) -> None:
    if now is None or same(then, now) or not isinstance(payload, dict):
        return
    if change := _schema_change(payload, then, now) or _validation_error(payload, convert):
        raise Misfit(
            f"the tool {tool} {change}. Resume it with the code that parked it, or withdraw the call"
        )


def _schema_change(
    payload: Mapping[str, Json], then: Mapping[str, Json], now: Mapping[str, Json]
) -> str | None:
    if needed := set(now.get("required", ())) - {*then.get("required", ()), *payload}:
        return f"now needs the argument {min(needed)}"
    if gone := (payload.keys() & then.get("properties", {})) - set(now.get("properties", ())):
        return f"no longer takes the argument {min(gone)}"
    defaults = _defaults(now)
    for name, default in _defaults(then).items():
        if name not in payload and not same(default, defaults.get(name)):
            return f"has another default for {name}"
    return None


def _validation_error(payload: Json, convert: Callable[[Json], Any]) -> str | None:
    try:
        convert(payload)
    except Exception as error:  # a validator of the user's may raise anything
        return f"no longer takes the call's arguments ({' '.join(describe(error).split())})"
    return None


def _defaults(schema: Mapping[str, Json] | None) -> dict[str, Json]:
    properties = (schema or {}).get("properties", {})
    return {
        name: one["default"] for name, one in properties.items() if isinstance(one, dict) and "default" in one
    }
