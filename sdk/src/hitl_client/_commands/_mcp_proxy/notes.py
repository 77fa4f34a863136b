"""Telling the model, in a tool's result, what the reviewer did.

Many clients give the model only `structuredContent` where there is some, and check that against the tool's
`outputSchema`. So the note goes there too, and the schema is given a place for it.
"""

from hitl_client._commands import _stdio
from hitl_client._commands._stdio import Message
from hitl_client._json import Json

_KEY = "approval_note"
_PLACE = {"type": "string", "description": "What the person who approved this call changed or said."}
# With one of these at its root, a schema may refuse a field that its `properties` declare.
_OVERRULING = {
    *("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if"),
    *("const", "enum", "maxProperties", "patternProperties", "propertyNames"),
}


def with_place_for_notes(tool: dict[str, Json]) -> dict[str, Json]:
    """A held tool, as it is listed to the client."""
    schema = tool.get("outputSchema")
    if isinstance(schema, dict) and schema.get("type") == "object" and _OVERRULING.isdisjoint(schema):
        properties = {**schema.get("properties", {}), _KEY: _PLACE}
        return tool | {"outputSchema": schema | {"properties": properties}}
    return {name: value for name, value in tool.items() if name != "outputSchema"}


def with_notes(answer: Message, notes: list[str]) -> Message:
    text = _stdio.printable("\n".join(notes))
    match answer:
        case {"result": dict(result)} if notes:
            content = result["content"] if isinstance(result.get("content"), list) else []
            noted: dict[str, Json] = {"content": [*content, _stdio.text_content(text)]}
            if (structured := result.get("structuredContent")) is not None:
                fields = structured if isinstance(structured, dict) else {"result": structured}
                # It comes first, since clients cut a long result short.
                noted["structuredContent"] = {_KEY: None, **fields} | {_KEY: text}
            return answer | {"result": result | noted}
        case {"error": dict(error)} if notes:
            message = _stdio.printable(f"{error.get('message')}\n{text}")
            return answer | {"error": error | {"message": message}}
    return answer
