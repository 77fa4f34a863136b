"""Form fields for durations and JSON, read as the policy file and the API read them."""

from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from approvals.rules import durations, exact_json
from approvals.rules.errors import Refusal
from approvals.rules.exact_json import Json
from approvals.rules.policies import AUDITORS


class DurationField(forms.Field):
    """Seconds, typed as `30m` or `2h`."""

    widget = forms.TextInput(attrs={"size": 10, "placeholder": "30m"})

    def prepare_value(self, value: Any) -> Any:
        return durations.brief(value) if isinstance(value, int) else value

    def to_python(self, value: Any) -> int | None:
        try:
            return durations.parse(value) if value and value.strip() else None
        except ValueError as error:
            raise ValidationError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None


class JsonField(forms.Field):
    """Unlike Django's, it keeps every digit of a number."""

    widget = forms.Textarea(attrs={"rows": 4, "spellcheck": "false", "class": "code"})

    def to_python(self, value: Any) -> Json:
        return read_json(value) if value and value.strip() else None


def read_json(text: str) -> Json:
    try:
        return exact_json.parse(text)
    except Refusal as refusal:
        raise ValidationError(refusal.message) from None


def moment_field(label: str, **options: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"})
    return forms.DateTimeField(
        label=label, required=False, widget=widget, validators=[_check_year], **options
    )


def _check_year(moment: datetime) -> None:
    """In the calendar's first and last year, a change of time zone can overflow."""
    if moment.year in {MINYEAR, MAXYEAR}:
        raise ValidationError("That year is out of range.")


def team_field(**options: Any) -> "forms.ModelChoiceField[Group]":
    """The teams that an action can be sent to."""
    return forms.ModelChoiceField(Group.objects.exclude(name=AUDITORS).order_by("name"), **options)
