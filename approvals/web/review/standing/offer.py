"""The form of "Approve, and the like of it…"."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict

from approvals.domain.allowances import MOST_CONDITIONS, MOST_USES, Bound
from approvals.domain.asks import PREVIEW_BODY
from approvals.domain.conditions import Op
from approvals.domain.edits import Proposal
from approvals.domain.inputs import StandingRequest
from approvals.errors import Invalid
from approvals.formats import durations, exact_json, paths
from approvals.formats.exact_json import Json
from approvals.models import Action
from approvals.web.review.editing.controls import code_of
from approvals.web.review.standing.sentences import Coverage, varied

_USUAL_SECONDS, _USUAL_USES = 3600, 10
_MOST_NUMBERS = MOST_CONDITIONS // 2  # each takes two


class NumberBounds(NamedTuple):
    path: str
    least: forms.BoundField
    most: forms.BoundField
    total: forms.BoundField


class ExactNumberField(forms.CharField):
    def to_python(self, value: Any) -> Json:
        if not (typed := super().to_python(value)):
            return None
        with suppress(Invalid):
            if exact_json.type_name(number := exact_json.parse(typed)) == "number":
                return number
        raise forms.ValidationError("Enter a number, such as 12 or 12.5, or leave it empty.")


class Offer(forms.Form):
    """It is always bound. A field that was not sent has its default, which follows the reviewer's edits."""

    prefix = "standing"
    use_required_attribute = False

    time = forms.CharField(label="For how long")
    uses = forms.IntegerField(
        label="How many times", min_value=1, max_value=MOST_USES, initial=_USUAL_USES, widget=forms.TextInput
    )

    def __init__(self, action: Action, approved: Proposal, sent: QueryDict) -> None:
        super().__init__({})
        assert action.rule.standing
        self._action, self._approved, self._longest = action, approved, action.rule.standing.longest
        self.fields["time"].initial = durations.brief(min(self._longest, _USUAL_SECONDS))
        self.fields["time"].help_text = f"Such as 30m or 2h. At most {durations.in_words(self._longest)}."

        found = _numbers(varied(action, approved.as_ask(action.asked)))
        self.numbers = [self._add_bounds(path, number) for path, number in islice(found, _MOST_NUMBERS)]
        self.data = {one.html_name: sent.get(one.html_name, one.field.initial) for one in self}

    @property
    def request(self) -> dict[str, Json]:
        """A decision's `standing`, once the form is valid."""
        given = self.cleaned_data
        when = [
            {"path": one.path, "op": op, "value": given[end.name]}
            for one in self.numbers
            for op, end in [(Op.GTE, one.least), (Op.LTE, one.most)]
            if given[end.name] is not None
        ]
        total = next(({"total": given[one.total.name], "of": one.path} for one in self._totalled()), {})
        return {"for_s": given["time"], "uses": given["uses"], "when": when, **total}

    @property
    def coverage(self) -> Coverage | None:
        if not self.is_valid():
            return None
        asked = StandingRequest.read(self.request)
        bound = Bound(asked.uses, asked.total, asked.of)
        return Coverage(self._action, self._approved, asked.for_s, asked.conditions, bound)

    @property
    def keeps_an_unedited_preview(self) -> bool:
        """An agent that sends the edited payload will usually send another preview with it."""
        asked = self._action.asked
        is_pinned = not any(paths.covers(path, PREVIEW_BODY) for path in varied(self._action, asked))
        is_edited = not exact_json.same(self._approved.payload, asked.payload)
        return is_edited and is_pinned and self._approved.preview["body"] == asked.preview.body

    def clean_time(self) -> int:
        try:
            seconds = durations.parse(self.cleaned_data["time"])
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None
        if seconds > self._longest:
            raise forms.ValidationError(f"This policy allows {durations.in_words(self._longest)} at most.")
        return seconds

    def clean(self) -> None:
        given = self.cleaned_data
        for one in self.numbers:
            least, most = given.get(one.least.name), given.get(one.most.name)
            if least is not None and most is not None and least > most:
                self.add_error(one.most.name, f"Nothing is at least {least} and at most {most}.")
        for index, one in enumerate(self._totalled()):
            if index:
                self.add_error(one.total.name, "Only one number can have a total.")
            elif wrong := Bound(total=given[one.total.name], of=one.path).mistake():
                self.add_error(one.total.name, f"It {wrong[1]}.")

    def _totalled(self) -> list[NumberBounds]:
        return [one for one in self.numbers if self.cleaned_data.get(one.total.name) is not None]

    def _add_bounds(self, path: str, approved: Json) -> NumberBounds:
        """It starts at 0, since "at most 50" alone would cover any negative amount."""
        fields = []
        for name, label, initial, if_empty in [
            ("least", "at least", exact_json.dumps(min(0, approved)), "Any"),
            ("most", "at most", exact_json.dumps(approved), "Any"),
            ("total", "total", "", "None"),
        ]:
            key, widget = f"{name}-{code_of(path)}", forms.TextInput({"placeholder": if_empty})
            self.fields[key] = ExactNumberField(
                label=f"{path}, {label}", initial=initial, required=False, widget=widget
            )
            fields.append(self[key])
        return NumberBounds(path, *fields)


def _numbers(values: dict[paths.Path, Json]) -> Iterator[tuple[str, Json]]:
    """Those inside a varied object too. A list can grow, so a bound on its items would hold nothing back."""
    for path, value in values.items():
        if isinstance(value, dict):
            yield from _numbers({(*path, key): item for key, item in value.items()})
        elif exact_json.type_name(value) == "number":
            yield paths.join(path), value
