"""The field for choosing notifications. Only muted reasons are stored, so a new reason starts enabled."""

from collections.abc import Collection, Iterable

from django import forms

from approvals.models import Notice


def reasons_field(label: str, offered: Iterable[Notice.Reason] = Notice.Reason) -> forms.MultipleChoiceField:
    choices = [(one.value, one.label) for one in offered]
    return forms.MultipleChoiceField(
        label=label, choices=choices, required=False, widget=forms.CheckboxSelectMultiple
    )


def other_reasons(reasons: Collection[str]) -> list[str]:
    """The wanted ones, given the muted; and the other way round."""
    return [one for one in Notice.Reason.values if one not in reasons]
