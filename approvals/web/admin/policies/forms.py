from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from approvals import limits
from approvals.config import policy_file
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Decide, OnTimeout, Rule
from approvals.errors import Refusal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import EscalationStep, Policy, PolicyCondition
from approvals.models.people import validate_name
from approvals.web.admin import wording
from approvals.web.admin.fields import DurationField, team_field
from approvals.web.admin.policies import values

_ABSENT = "absent"  # `exists`, with the value false
_NUMERIC = {Op.LT, Op.LTE, Op.GT, Op.GTE}


def _glob_field(help_text: str) -> forms.CharField:
    return forms.CharField(
        max_length=limits.NAME_CHARACTERS, initial="*", validators=[validate_name], help_text=help_text
    )


class PolicyForm(forms.ModelForm[Policy]):
    """Declares only the fields that differ from Django's default. `pages._fieldsets` lists them all."""

    kind = _glob_field("* stands for any text, as in refund.*. Letter case counts.")
    agent = _glob_field("The agent's name, or a pattern such as billing-*.")
    decide = forms.ChoiceField(
        label="Decision",
        choices=[
            (Decide.REVIEW.value, "Ask people"),
            (Decide.APPROVE.value, "Approve at once"),
            (Decide.REJECT.value, "Reject at once"),
        ],
    )
    team = team_field()
    timeout = DurationField(
        initial=Rule.timeout,
        help_text="How long this team has before the first escalation or the end: 30m, 2h, 3d.",
    )
    on_timeout = forms.ChoiceField(
        label="On timeout",
        choices=[
            (OnTimeout.ABANDON.value, "Abandon: it expires, and so does its run"),
            (OnTimeout.REJECT.value, "Reject: the agent goes on with a no"),
            (OnTimeout.APPLY_RECOMMENDATION.value, "Apply the agent's recommendation"),
        ],
        help_text="After the last step. Applying the recommendation can approve what nobody has read.",
    )

    class Meta:
        help_texts = {"approvals": "From different people."}


class LabelledFormSet(forms.BaseInlineFormSet):  # type: ignore[type-arg]
    """A table's heading does not name the controls under it to a screen reader."""

    def add_fields(self, form: Any, index: int | None) -> None:
        super().add_fields(form, index)
        for name, field in form.fields.items():
            if not field.widget.is_hidden:
                field.widget.attrs["aria-label"] = form[name].label


class StepForm(forms.ModelForm[EscalationStep]):
    team = team_field(label="Also send to")
    timeout = DurationField(label="And wait")

    class Meta:
        model = EscalationStep
        fields = ["team", "timeout"]


class ConditionForm(forms.ModelForm[PolicyCondition]):
    """The columns are set from `clean`, since what is typed is not what is stored."""

    field = forms.CharField(widget=forms.TextInput({"placeholder": "payload.amount"}))
    test = forms.ChoiceField(
        choices=[*((op.value, words) for op, words in wording.OPERATORS.items()), (_ABSENT, "is absent")],
        initial=Op.EQ.value,
    )
    typed = forms.CharField(label="Value", required=False)
    type = forms.ChoiceField(choices=[("", "---------"), *values.TYPES.items()], required=False)

    class Meta:
        model = PolicyCondition
        fields: list[str] = []

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial = {**self.initial, **_as_typed(self.instance.condition)}

    def clean(self) -> dict[str, Any]:
        if self.errors or not self.has_changed():
            return self.cleaned_data
        test = self.cleaned_data["test"]
        op = Op.EXISTS if test == _ABSENT else Op(test)
        try:
            condition = Condition(
                self.cleaned_data["field"], op, False if test == _ABSENT else self._value(op)
            )
            policy_file.write([Rule(name="x", when=(condition,))])
        except ValidationError as error:
            raise ValidationError({"typed": error}) from None
        except Refusal:
            raise ValidationError(
                {"typed": "A policy file could not hold this value: it has no null."}
            ) from None
        if mistake := condition.mistake():
            part, message = mistake
            text = (
                f"This {message}." if part == "path" else message.replace(op, f"“{wording.OPERATORS[op]}”", 1)
            )
            raise ValidationError({"field" if part == "path" else "typed": text})
        self.instance.path, self.instance.op = condition.path, op.value
        self.instance.value = exact_json.dumps(condition.value)
        return self.cleaned_data

    def _value(self, op: Op) -> Json:
        typed = self.cleaned_data["typed"]
        if op == Op.EXISTS:
            if typed:
                raise ValidationError("This test takes no value.")
            return None
        if not (type_name := self.cleaned_data["type"] or ("number" if op in _NUMERIC else None)):
            raise ValidationError("Choose the type too: the text “500” is not the number 500.")
        return values.read(typed, type_name, many=op == Op.IN)


def _as_typed(condition: Condition) -> dict[str, str]:
    # A browser drops line breaks from a text box, and Django outer spaces. Neither is an edit.
    field = condition.path.replace("\r", "").replace("\n", "").strip()
    if condition.op == Op.EXISTS:
        return {"field": field, "test": _ABSENT if condition.value is False else Op.EXISTS.value}
    typed, type_name = values.write(condition.value, many=condition.op == Op.IN)
    return {"field": field, "test": condition.op.value, "typed": typed, "type": type_name}
