"""Questions whose answer is one of several drafts, which the reviewer picks and may edit.

Drafts are alike in shape, so a strict `oneOf` would refuse every answer for fitting them all. An answer
must instead fit the choice that it came from. This holds only at the root of an `answer_schema`.
"""

from dataclasses import dataclass

from approvals.errors import Issue
from approvals.formats import exact_json, schemas
from approvals.formats.exact_json import Json
from approvals.formats.schemas import outline
from approvals.formats.schemas.outline import Schema

MOST_CHOICES = 100  # as in the client's _choices.py

_ANNOTATIONS = ("title", "description", "default")


@dataclass(frozen=True)
class Choice:
    index: int
    title: str
    description: str | None
    value: Json
    is_fixed: bool  # there is nothing to edit
    shape: Schema  # for showing it and for building its form, not for checking

    @property
    def reference(self) -> dict[str, Json]:
        """How a decision names it."""
        return {"index": self.index, "title": self.title}


def offered(schema: Json) -> list[Choice]:
    """Empty unless each branch of the root's `oneOf` has a title and a value, and not all are `const`."""
    listed = schema.get("oneOf") if isinstance(schema, dict) else None
    if not isinstance(listed, list) or len(listed) > MOST_CHOICES:
        return []
    branches = [schemas.resolve(branch, schema) for branch in listed]
    if not all(map(_is_choice, branches)) or all("const" in branch for branch in branches):
        return []
    shared = shared_shape(schema)
    return [_choice(index, branch, shared) for index, branch in enumerate(branches)]


def shared_shape(schema: Schema) -> Schema:
    """What stands beside the `oneOf`, and so applies to every choice."""
    return _without(schemas.resolve(schema, schema), "oneOf", *_ANNOTATIONS)


def answer_issues(answer: Json, schema: Json, *, at: str, index: int | None = None) -> list[Issue]:
    """Where an answer to any question fails. With no `index`, it may fit any of the choices."""
    if not (choices := offered(schema)):
        return schemas.value_issues(answer, schema, at=at)
    candidates = choices if index is None else [choices[index]]
    found = schemas.branch_issues(answer, schema, [one.index for one in candidates], at=at)
    kind = exact_json.type_name(answer)
    of_its_type = [found[one.index] for one in candidates if exact_json.type_name(one.value) == kind]
    return min(of_its_type or found.values(), key=len) if all(found.values()) else []


def equal_to(answer: Json, choices: list[Choice]) -> Choice | None:
    return next((one for one in choices if exact_json.same(one.value, answer)), None)


def source_of(answer: Json, schema: Json) -> Choice | None:
    """Of the choices that an answer fits, the one that it equals, or else the only one. Never a guess."""
    if not (choices := offered(schema)):
        return None
    found = schemas.branch_issues(answer, schema, range(len(choices)), at="")
    fitting = [one for one in choices if not found[one.index]]
    return fitting[0] if len(fitting) == 1 else equal_to(answer, fitting)


def _is_choice(branch: Schema) -> bool:
    title = branch.get("title")
    return isinstance(title, str) and bool(title.strip()) and ("default" in branch or "const" in branch)


def _choice(index: int, branch: Schema, shared: Schema) -> Choice:
    shape = shared | _without(branch, *_ANNOTATIONS)
    if fields := outline.properties(shared) | outline.properties(branch):
        required = [key for key in fields if outline.requires(shared, key) or outline.requires(branch, key)]
        shape |= {"properties": fields, "required": required}
    description = branch.get("description")
    return Choice(
        index=index,
        title=branch["title"],
        description=description if isinstance(description, str) else None,
        value=branch.get("const", branch.get("default")),
        is_fixed="const" in branch or branch.get("type") == "null",
        shape=shape,
    )


def _without(schema: Schema, *keywords: str) -> Schema:
    return {name: value for name, value in schema.items() if name not in keywords}
