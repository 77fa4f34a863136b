"""What a new OpenAPI document would break for a program written against an old one."""

import math

_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_RULES = ("pattern", "format", "multipleOf", "uniqueItems", "allOf", "not")


def breaking_changes(old, new):
    return sorted(set(_Comparison(old, new).routes()))


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def routes(self):
        for path, operations in self.old["paths"].items():
            for method, before in operations.items():
                at = f"{method.upper()} {path}"
                if not (after := self.new["paths"].get(path, {}).get(method)):
                    yield f"{at}: was removed"
                    continue
                for name in ("operationId", "security"):
                    if before.get(name) != after.get(name):
                        yield f"{at}: its {name} changed"
                yield from self.accepted(_inputs(before), _inputs(after), at)
                for status, response in before["responses"].items():
                    if later := after["responses"].get(status):
                        yield from self.answered(_outputs(response), _outputs(later), f"{at} {status}")
                    else:
                        yield f"{at} {status}: was removed"

    def accepted(self, old, new, at):
        """Whatever could be sent must still be taken, and mean the same."""
        if "default" in old and old["default"] != new.get("default"):
            yield f"{at}: its default changed"
        later = _by_type(self.new, new)
        for kind, before in _by_type(self.old, old).items():
            if (after := _counterpart(later, kind)) is None:
                yield f"{at}: no longer takes {kind}"
                continue
            yield from (f"{at}: its {name} is stricter" for name in _stricter(before, after))
            for name in set(after.get("required", ())) - set(before.get("required", ())):
                yield f"{at} {name}: is now required"
            yield from self.parts(before, after, at, self.accepted)

    def answered(self, old, new, at):
        """Whatever could be counted on must still come, and nothing of a kind that could not."""
        earlier = _by_type(self.old, old)
        for kind, after in _by_type(self.new, new).items():
            if (before := _counterpart(earlier, kind)) is None:
                yield f"{at}: may now be {kind}"
                continue
            # A new value counts too: some clients read any status that they do not know as a yes.
            if "enum" in before and set(before["enum"]) != set(after.get("enum", ())):
                yield f"{at}: its values changed"
            for name in set(before.get("required", ())) - set(after.get("required", ())):
                if name in after.get("properties", {}):
                    yield f"{at} {name}: may now be missing"
            yield from self.parts(before, after, at, self.answered)

    def parts(self, before, after, at, compare):
        for name, schema in before.get("properties", {}).items():
            if name in after.get("properties", {}):
                yield from compare(schema, after["properties"][name], f"{at} {name}")
            else:
                yield f"{at} {name}: was removed"
        if "items" in before or "items" in after:
            yield from compare(before.get("items", {}), after.get("items", {}), f"{at}[]")


def _stricter(before, after):
    yield from (name for name in _CEILINGS if after.get(name, math.inf) < before.get(name, math.inf))
    yield from (name for name in _FLOORS if after.get(name, -math.inf) > before.get(name, -math.inf))
    yield from (name for name in _RULES if name in after and after[name] != before.get(name))
    if "enum" in after and not ("enum" in before and set(before["enum"]) <= set(after["enum"])):
        yield "enum"
    if after.get("additionalProperties", True) not in (True, before.get("additionalProperties", True)):
        yield "additionalProperties"


def _by_type(document, schema):
    """A schema's alternatives, one for each JSON type that it allows."""
    if reference := schema.get("$ref"):
        return _by_type(document, document["components"]["schemas"][reference.rpartition("/")[2]])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        pairs = [pair for choice in choices for pair in _by_type(document, choice).items()]
        kinds = [kind for kind, _ in pairs if kind != "null"]
        assert len(kinds) == len(set(kinds)), f"alternatives of one type cannot be compared: {schema}"
        return dict(pairs)
    if "const" in schema:
        schema = schema | {"enum": [schema["const"]]}
    kinds = schema.get("type", _TYPES)
    return dict.fromkeys([kinds] if isinstance(kinds, str) else kinds, schema)


def _counterpart(alternatives, kind):
    return alternatives.get(kind, alternatives.get("number") if kind == "integer" else None)


def _as_object(parts):
    """Parameters, headers and bodies follow the same rules as an object's fields."""
    return {
        "type": "object",
        "properties": {name: part["schema"] for name, part in parts.items()},
        "required": [name for name, part in parts.items() if part.get("required")],
    }


def _body(holder, required):
    content = holder.get("content", {}).get("application/json")
    return {"body": content | {"required": required}} if content else {}


def _inputs(operation):
    body = operation.get("requestBody", {})
    parameters = {f"{one['in']} {one['name']}": one for one in operation.get("parameters", ())}
    return _as_object(parameters | _body(body, body.get("required")))


def _outputs(response):
    return _as_object(response.get("headers", {}) | _body(response, required=True))
