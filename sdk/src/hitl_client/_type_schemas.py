"""The JSON Schema of Python types. It imports Pydantic, which is slow."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from hitl_client._json import Json


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # A number only, as in the payload: text would slip past a policy's comparison.
        either = GenerateJsonSchema().decimal_schema(schema)  # for validation, which has the bounds
        return next((form for form in either.get("anyOf", []) if form.get("type") == "number"), either)


def schemas_of(
    adapters: Mapping[str, TypeAdapter[Any]], mode: JsonSchemaMode
) -> tuple[dict[str, Json], dict[str, Json]]:
    """The schema of each, and the definitions that they share."""
    inputs = [(name, mode, adapter) for name, adapter in adapters.items()]
    forms, shared = TypeAdapter.json_schemas(inputs, schema_generator=_Schemas)
    return {name: forms[name, mode] for name in adapters}, shared
