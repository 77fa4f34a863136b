"""The control for a question with choices: each is shown whole, and the one that is picked can be edited."""

from dataclasses import dataclass

from django.http import QueryDict
from django.utils.safestring import SafeString

from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.formats.schemas import choices
from approvals.web.rendering import values
from approvals.web.rendering.safe_renderer import SafeRenderer
from approvals.web.review.editing.building import ControlBuilder, labels
from approvals.web.review.editing.controls import Control, FieldChange, ParsedForm, same

_MOST_CONTROLS = 1000  # for all the choices together


@dataclass(frozen=True, kw_only=True)
class Card:
    """A choice as the page shows it, or a colleague's answer that differs from every choice."""

    slug: str
    index: int | None  # of the choice that it is, or came from
    title: str
    value: Json
    shape: Json
    root: Json
    renderer: SafeRenderer  # one for all of a page's cards, so that they share its budget
    description: str | None = None
    is_fixed: bool = False
    is_edited: bool = False  # by a colleague
    is_recommended: bool = False
    is_answer: bool = False  # the one that is proposed, or was given

    @property
    def html(self) -> SafeString:
        return SafeString(values.render(self.renderer, self.value, self.shape, self.root))


def cards(ask: Ask, shown: Proposal) -> list[Card]:
    """The agent's choices, as it sent them. Empty for any other action."""
    recommended, renderer = ask.recommended_choice, SafeRenderer()
    return [
        Card(
            slug=f"c{one.index}",
            index=one.index,
            title=one.title,
            value=one.value,
            shape=one.shape,
            root=ask.answer_schema,
            renderer=renderer,
            description=one.description,
            is_fixed=one.is_fixed,
            is_recommended=recommended is not None and one.index == recommended.index,
            is_answer=one.index == shown.choice_index and same(one.value, shown.answer),
        )
        for one in choices.offered(ask.answer_schema)
    ]


@dataclass(kw_only=True)
class PickControl(Control):
    """Only the picked card's fields are read, so nothing typed in another can reach the answer."""

    template = "review/controls/pick.html"
    advice = "Pick one of the choices."

    members: list[tuple[Card, Control | None]]
    initial: Card | None

    @classmethod
    def of(cls, ask: Ask, shown: Proposal) -> "PickControl | None":
        if not (offered := cards(ask, shown)):
            return None
        if (shown.answer is not None or shown.choice) and not any(card.is_answer for card in offered):
            offered.insert(0, _edited_card(ask.answer_schema, shown, offered[0].renderer))
        builder = ControlBuilder(ask.answer_schema, is_answer=True, most_controls=_MOST_CONTROLS)
        members = [
            (one, None if one.is_fixed else builder.control(one.title, one.value, one.shape, required=True))
            for one in offered
        ]
        starts = [card for card in offered if card.is_answer] or [
            one for one in offered if one.is_recommended
        ]
        return cls(
            key="Answer",
            value=MISSING,
            members=members,
            initial=starts[0] if starts else None,
            **labels("Answer", ask.answer_schema),
        )

    def picked(self, form: QueryDict, name: str) -> tuple[Card, Control | None] | None:
        slug = form.get(name, self.initial and self.initial.slug)
        return next((member for member in self.members if member[0].slug == slug), None)

    def read(self, parsed: ParsedForm, name: str, path: Path) -> Json:
        parsed.names[path] = name
        if not (picked := self.picked(parsed.form, name)):
            parsed.errors[name] = self.advice
            return MISSING
        card, control = picked
        if card is not self.initial:
            parsed.changes.append(
                FieldChange(name, self.initial.title if self.initial else MISSING, card.title)
            )
        return control.read(parsed, f"{name}-{card.slug}", path) if control else card.value


def _edited_card(schema: Json, shown: Proposal, renderer: SafeRenderer) -> Card:
    """It stands beside the choice that it came from, which the next person can still pick as it was."""
    index = shown.choice_index
    source = None if index is None else choices.offered(schema)[index]
    return Card(
        slug=f"p{index}" if source else "p",
        index=index,
        title=f"{source.title}, edited" if source else "Another answer",
        value=shown.answer,
        shape=source.shape if source else choices.shared_shape(schema),
        root=schema,
        renderer=renderer,
        is_edited=True,
        is_answer=True,
    )
