"""Form fields for durations and JSON, read as the policy file and the API read them."""

from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.functional import lazy
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import format_lazy

from approvals.domain.policies import AUDITORS
from approvals.errors import Refusal
from approvals.formats import durations, exact_json
from approvals.formats.exact_json import Json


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


class _SecretInput(forms.PasswordInput):
    """What was typed is never sent back, so a form that is shown again notes that something was."""

    LOST = object()

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        if not value:
            return super().render(name, value, attrs, renderer)
        field = super().render(name, value, {**(attrs or {}), "placeholder": "Type it again"}, renderer)
        return format_html('{}<input type="hidden" name="{}_was_typed" value="on">', field, name)

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return data.get(name) or (self.LOST if f"{name}_was_typed" in data else "")


class SecretField(forms.CharField):
    """Optional, but once typed it cannot go missing because another field had a mistake."""

    widget = _SecretInput({"autocomplete": "new-password", "class": "vTextField"})

    def to_python(self, value: Any) -> str | None:
        if value is _SecretInput.LOST:
            raise ValidationError("Type this again. To do without it, open the page afresh.")
        return super().to_python(value)


def read_json(text: str) -> Json:
    try:
        return exact_json.parse(text)
    except Refusal as refusal:
        raise ValidationError(refusal.message) from None


def moment_field(label: str, *, advice: str = "") -> forms.DateTimeField:
    """Read in the reader's time zone, which it names."""
    zone = lazy(timezone.get_current_timezone_name, str)()
    return forms.DateTimeField(
        label=label,
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        validators=[_check_year],
        help_text=format_lazy("In {}. {}", zone, advice),
    )


def _check_year(moment: datetime) -> None:
    """In the calendar's first and last year, a change of time zone can overflow."""
    if moment.year in {MINYEAR, MAXYEAR}:
        raise ValidationError("That year is out of range.")


def team_field(**options: Any) -> "forms.ModelChoiceField[Group]":
    """The teams that an action can be sent to."""
    return forms.ModelChoiceField(Group.objects.exclude(name=AUDITORS).order_by("name"), **options)
