"""Relates a call's payload, which people see, to the arguments that its tool gets."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_ai import ToolCallPart, ToolsetTool
from pydantic_core import to_jsonable_python

from hitl_client import _json
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client.adapters._asks import parsed_arguments
from hitl_client.adapters._values import displayable


def payload_of(call: ToolCallPart) -> Json:
    return displayable(call.args) if isinstance(call.args, dict) else parsed_arguments(call.args)


def jsonable(arguments: Any) -> Json:
    """In the form of `DeferredToolRequests.validated_args`."""
    return to_jsonable_python(arguments, serialize_unknown=True, bytes_mode="base64")


@dataclass
class Arguments:
    """One call's arguments. `sent` is the model's or reviewer's, `raw` what hooks gave the validator."""

    call: ToolCallPart
    tool: ToolsetTool[Any]
    raw: str | dict[str, Any]
    validation_context: Any

    @cached_property
    def sent(self) -> dict[str, Json]:
        payload = payload_of(self.call)
        return payload if isinstance(payload, dict) else {}

    def about_to_run(self, arguments: dict[str, Any]) -> Call:
        return self._call(arguments, lambda converted: converted)

    def payload_for(self, arguments: dict[str, Json]) -> Json:
        """The payload that gives these validated arguments, in their JSON form. None if there is none."""
        call = self._call(arguments, jsonable)
        if not call.mismatch(self.sent):
            return self.sent
        changed = {
            name: value
            for name, value in call.arguments.items()
            if Call(call.tool, value, lambda sent, name=name: call.convert(sent)[name]).mismatch(self.sent)  # type: ignore[misc]
        }
        kept = {name: value for name, value in self.sent.items() if name in arguments}
        # Where a tool's only parameter is a model, the payload is that model's fields.
        forms = [{**kept, **changed}, *(one for one in call.arguments.values() if isinstance(one, dict))]
        return next((form for form in forms if not call.mismatch(form)), None)

    def _call(self, arguments: dict[str, Any], form: Callable[[Any], Any]) -> Call:
        hidden = self._hidden(arguments)

        def visible(given: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in given.items() if name not in hidden}

        def convert(payload: Json) -> Any:
            return form(visible(self._validated(payload)))

        return Call(self.call.tool_name, visible(arguments), convert, scope=self.call.tool_call_id)

    def _validated(self, payload: Json) -> dict[str, Any]:
        """As the framework does it: text and Python values are not converted alike."""
        validator, context = self.tool.args_validator, self.validation_context
        if isinstance(self.raw, str):
            validated: dict[str, Any] = validator.validate_json(_json.dumps(payload), context=context)
        else:
            injected = {name: self.raw[name] for name in self._undeclared(self.raw)}
            validated = validator.validate_python({**injected, **copy.deepcopy(payload)}, context=context)
        return validated

    def _undeclared(self, arguments: dict[str, Any]) -> set[str]:
        schema = self.tool.tool_def.parameters_json_schema
        if "properties" not in schema or schema.get("additionalProperties"):
            return set()
        return set(arguments).difference(schema["properties"], self.sent)

    def _hidden(self, arguments: dict[str, Any]) -> set[str]:
        """Parameters that the application fills in, which neither the model nor a reviewer is shown."""
        if not (hidden := self._undeclared(arguments)):
            return hidden
        with suppress(Exception):  # a validator of the user's may raise anything
            validated = self._validated(self.sent).keys()
            # With aliases, or one model as the only parameter, declared arguments get other names.
            renames = self.tool.tool_def.parameters_json_schema["properties"].keys() - validated
            return hidden - validated if renames else hidden
        return set()
