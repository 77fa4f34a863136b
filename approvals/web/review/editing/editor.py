"""An action's controls, and what a reviewer has entered in them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.http import QueryDict

from approvals.domain import edits
from approvals.domain.asks import PREVIEW_BODY
from approvals.domain.edits import Proposal
from approvals.domain.mismatches import mismatch
from approvals.errors import Issue, Refusal
from approvals.formats import paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING
from approvals.formats.schemas import choices
from approvals.models import Action
from approvals.web.review.editing.building import ControlBuilder
from approvals.web.review.editing.controls import Control, FieldChange, ParsedForm, blank_option
from approvals.web.review.editing.leaves import TextControl
from approvals.web.review.editing.picking import Card, PickControl

_PARTS = ("preview", "payload", "answer")


@dataclass
class Draft:
    """`edited`, `answer` and `choice` are as a decision takes them."""

    parsed: ParsedForm
    edited: dict[str, Json] = field(default_factory=dict)
    answer: Json = None
    card: Card | None = None  # what is picked, if the question has choices

    @property
    def choice(self) -> int | None:
        return self.card.index if self.card else None

    @property
    def errors(self) -> dict[str, str]:
        return self.parsed.errors

    @property
    def changes(self) -> list[FieldChange]:
        """Those to show under their fields. An answer has none, unless it is an edit of a choice."""
        shown = ("preview", "payload", "answer-") if self.card else ("preview", "payload")
        return [change for change in self.parsed.changes if change.name.startswith(shown)]

    @property
    def is_answered(self) -> bool:
        """False if the answer is only what the form started with."""
        return any(change.name.startswith("answer") for change in self.parsed.changes)

    def place(self, issues: Iterable[Issue]) -> list[Issue]:
        """Puts each issue at the nearest control, and returns those that have none."""
        unplaced = []
        for issue in issues:
            path = paths.split(issue.path)
            outward = (path[:length] for length in range(len(path), 0, -1))
            if (nearest := next((one for one in outward if one in self.parsed.names), None)) is None:
                unplaced.append(issue)
            else:
                message = str(Issue(paths.join(path[len(nearest) :]), issue.message))
                self.errors.setdefault(self.parsed.names[nearest], message)
        return unplaced

    def ignore_unanswered(self, marked: Iterable[str] = ()) -> None:
        """Drops the errors at parts of the answer that the reviewer has not reached, unless `marked`."""
        for name in self.errors.keys() - {*self.parsed.form, *marked}:
            if name.startswith("answer"):
                del self.errors[name]


class Editor:
    """Each part is None if it cannot be edited."""

    def __init__(self, action: Action) -> None:
        self._ask, self.shown = action.asked, action.current
        editable = set(map(paths.split, self._ask.editable or ()))
        self.preview: Control | None = None
        self.payload: Control | None = None
        self.answer: Control | None = None

        if PREVIEW_BODY in editable:
            body, blanks = self.shown.preview["body"], [blank_option("", MISSING)]
            self.preview = TextControl(key="Preview", value=body, multiline=True, blanks=blanks)
        if in_payload := {path[1:] for path in editable if path[0] == "payload"}:
            schema = self._ask.payload_schema
            self.payload = ControlBuilder(schema).partly_editable(
                "payload", self.shown.payload, schema, in_payload
            )
        if pick := PickControl.of(self._ask, self.shown):
            self.answer = pick
        elif (schema := self._ask.answer_schema) is not None:
            given, builder = self.shown.answer, ControlBuilder(schema, is_answer=True)
            self.answer = builder.control("Answer", given, schema, required=True, is_new=given is None)

    @staticmethod
    def has_fields(form: QueryDict) -> bool:
        return any(name.startswith(_PARTS) for name in form)

    def read(self, form: QueryDict) -> Draft:
        draft = Draft(ParsedForm(form))
        for control, name, path in [
            (self.preview, "preview", PREVIEW_BODY),
            (self.payload, "payload", ("payload",)),
        ]:
            if control:
                for at, value in control.edits(control.read(draft.parsed, name, path), path):
                    draft.edited[paths.join(at)] = edits.LEFT_OUT if value is MISSING else value
        if self.answer:
            answer = self.answer.read(draft.parsed, "answer", ("answer",))
            draft.answer = None if answer is MISSING else edits.NULL_ANSWER if answer is None else answer
        if isinstance(self.answer, PickControl) and (picked := self.answer.picked(form, "answer")):
            draft.card = picked[0]
        return draft

    def check(self, draft: Draft) -> str | None:
        """Marks all that an approval would be refused for, and returns a warning about the edits, if any."""
        if draft.answer is not None and draft.answer is not edits.NULL_ANSWER:
            schema = self._ask.answer_schema
            draft.place(choices.answer_issues(draft.answer, schema, at="answer", index=draft.choice))
        if not draft.edited:
            return None
        ask = self._ask.model_copy(update={"answer_schema": None})
        shown = Proposal(self.shown.preview, self.shown.payload)
        try:
            final = edits.revise(ask, shown, edited=draft.edited, answer=None)
        except Refusal as refusal:
            draft.place(refusal.issues)
            return None
        return mismatch(Proposal.of(ask), final)
