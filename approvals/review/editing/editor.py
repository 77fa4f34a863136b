"""An action's controls, and what a reviewer has made of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.http import QueryDict

from approvals.models import Action
from approvals.review.editing.building import Builder
from approvals.review.editing.controls import Change, Control, Reading
from approvals.review.editing.leaves import Text
from approvals.rules import paths
from approvals.rules.asks import PREVIEW_BODY
from approvals.rules.errors import Issue
from approvals.rules.exact_json import Json


@dataclass
class Draft:
    reading: Reading
    edited: dict[str, Json] = field(default_factory=dict)
    answer: Json = None

    @property
    def errors(self) -> dict[str, str]:
        return self.reading.errors

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.reading.changes if not change.name.startswith("answer")]

    def place(self, issues: Iterable[Issue]) -> list[Issue]:
        """Puts each issue at the nearest control, and returns those that have none."""
        homeless = []
        for issue in issues:
            path = paths.split(issue.path)
            outward = (path[:length] for length in range(len(path), 0, -1))
            if (nearest := next((one for one in outward if one in self.reading.names), None)) is None:
                homeless.append(issue)
            else:
                message = str(Issue(paths.join(path[len(nearest) :]), issue.message))
                self.errors.setdefault(self.reading.names[nearest], message)
        return homeless


class Editor:
    """Each part is None if it cannot be edited."""

    def __init__(self, action: Action) -> None:
        ask, current = action.ask.fields, action.current
        editable = set(map(paths.split, ask.get("editable", ())))
        self.preview: Control | None = None
        self.payload: Control | None = None
        self.answer: Control | None = None

        if PREVIEW_BODY in editable:
            self.preview = Text(key="Preview", value=current.preview["body"], roomy=True)
        if in_payload := {path[1:] for path in editable if path[0] == "payload"}:
            schema = ask.get("payload_schema")
            self.payload = Builder(schema).around("payload", current.payload, schema, in_payload)
        if (schema := ask.get("answer_schema")) is not None:
            given = paths.MISSING if current.answer is None else current.answer
            builder = Builder(schema, is_answer=True)
            self.answer = builder.control("Answer", given, schema, is_new=True, required=True)

    def read(self, form: QueryDict, *, with_answer: bool = True) -> Draft:
        draft = Draft(Reading(form))
        for control, name, path in [
            (self.preview, "preview", PREVIEW_BODY),
            (self.payload, "payload", ("payload",)),
        ]:
            if control and control.is_touched(form, name):
                new = control.read(draft.reading, name, path)
                draft.edited |= {paths.join(at): value for at, value in control.edits(new, path)}
        if self.answer and with_answer:
            answer = self.answer.read(draft.reading, "answer", ("answer",))
            draft.answer = None if answer is paths.MISSING else answer
        return draft
