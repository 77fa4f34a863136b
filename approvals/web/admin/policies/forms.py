import re
from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from approvals import limits
from approvals.config import policy_file, policy_states
from approvals.domain.allowances import MOST_FIRST_CHECKS, MOST_USES, Limit, StandingTerms
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Clock, Confirm, Decide, OnTimeout, Requester, Rule, Step
from approvals.errors import Refusal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import EscalationStep, Policy, PolicyCondition
from approvals.models.people import validate_name
from approvals.reads.wording import OPERATORS
from approvals.web.admin.fields import (
    DurationField,
    LinesField,
    NumberField,
    ShareField,
    as_sentence,
    keep_omitted,
    team_field,
)
from approvals.web.admin.policies import rows, values

_ABSENT = "absent"  # `exists`, with the value false
# Each of a rule's tables is on while this field of it is filled in.
_SWITCHES = {"limit": "limit_per", "standing": "standing_longest"}
_NAMES_A_FIELD = re.compile(r"(?<=with )(of|total)\b|(?<=without )spot_check\b")


def _glob_field(help_text: str) -> forms.CharField:
    return forms.CharField(
        max_length=limits.NAME_CHARACTERS, initial="*", validators=[validate_name], help_text=help_text
    )


def _switch_field(label: str, help_text: str) -> DurationField:
    """With no placeholder, which would look as if it were on."""
    return DurationField(
        label=label, help_text=help_text, required=False, widget=forms.TextInput({"size": 10})
    )


class PolicyForm(forms.ModelForm[Policy]):
    """Declares only the fields that differ from Django's default. `pages._fieldsets` lists them all."""

    rule: Rule  # once it is valid; without the conditions and steps, which have forms of their own

    place = forms.ModelChoiceField(
        Policy.objects.all(),
        label="Place before",
        empty_label="None: it comes last",
        required=False,
        help_text="The first policy that matches applies.",
    )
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
    team = team_field(help_text="Also gets the spot checks, and what is over the limit.")
    requester = forms.ChoiceField(
        choices=[
            (Requester.MAY_DECIDE.value, "May decide, like any member"),
            (Requester.EXCLUDED.value, "Excluded: may not approve or edit"),
            (Requester.ONLY.value, "Only they are asked, of this team"),
        ],
        help_text="The person for whom the agent acts: the action's requested_by, or else the agent's owner. "
        "“Excluded” bars both, and trusts the agent to name its requester truly unless the agent has an "
        "owner. With “Excluded” or “Only”, an action that has no requester is refused.",
    )
    chat = forms.BooleanField(
        label="Decide in Slack",
        required=False,
        help_text="Sends the preview and payload to the team's Slack conversation, with buttons. "
        "Everyone in that conversation can read them, whether or not they are in the team.",
    )
    confirm = forms.TypedChoiceField(
        label="Confirm with",
        choices=[("", "Nothing more than being signed in"), (Confirm.PASSKEY.value, "A passkey, each time")],
        required=False,
        coerce=Confirm,
        empty_value=None,
        help_text="A passkey signs exactly what is approved. The API, bulk approval, Slack and timeouts "
        "then cannot approve. Rejecting needs none.",
    )
    timeout = DurationField(
        initial=Rule.timeout,
        help_text="How long this team has before the first escalation or the end: 30m, 2h, 3d.",
    )
    clock = forms.ChoiceField(
        choices=[
            (Clock.WALL.value, "All time counts"),
            (Clock.WORKING_HOURS.value, "Only working hours count"),
        ],
        help_text="Each step goes by its own team's hours, which are set on the team's page. "
        "1d is then 24 working hours, not one working day.",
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

    summary = forms.CharField(
        required=False,
        empty_value=None,
        widget=forms.TextInput({"class": "vLargeTextField", "spellcheck": "false"}),
        help_text="One line for the queue, as in {payload.amount} to {payload.customer}. "
        "These values then go into mail and chat notifications too. "
        "If it is empty, notifications hold nothing of the payload.",
    )

    limit_per = _switch_field("Within any", "A window that ends now: 1h, 1d, 30d. Empty for no limit.")
    limit_count = forms.IntegerField(label="Most actions", required=False, min_value=1, max_value=MOST_USES)
    limit_total = NumberField(label="Highest total", required=False)
    limit_of = forms.CharField(
        label="Total of",
        required=False,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text="The amount's field, such as payload.amount. A * adds up a list: payload.items.*.price.",
    )

    spot_check = ShareField(label="Share to check", required=False, help_text="0.05 or 5%. Empty for none.")
    spot_check_first = forms.IntegerField(
        label="Check the first",
        required=False,
        min_value=1,
        max_value=MOST_FIRST_CHECKS,
        help_text="All of an agent's actions are checked until people have approved this many untouched. "
        f"Empty for {Rule.spot_check_first}.",
    )

    standing_longest = _switch_field("For at most", "The longest that one may last: 8h. Empty to allow none.")
    standing_vary = LinesField(
        label="What may differ",
        required=False,
        help_text="One field on each line, such as payload.order or preview.body. The rest must be the same.",
    )
    standing_across_sessions = forms.BooleanField(
        label="Across sessions",
        required=False,
        help_text="Otherwise it covers only the session of the action that was approved.",
    )

    class Meta:
        help_texts = {"approvals": "From different people."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        keep_omitted(self, "requester", "clock", "summary", "confirm")

    def clean(self) -> dict[str, Any]:
        typed = self.cleaned_data
        for table, switch in _SWITCHES.items():
            parts = [value for name, value in typed.items() if name.startswith(f"{table}_")]
            if not (typed.get(switch) or switch in self.errors) and any(map(_is_given, parts)):
                self.add_error(switch, "Fill this in too, or empty the rest of this section.")
        if not self.errors:
            self.rule = replace(_rule(typed), also=rows.posted_also(self.data, self.instance))
            self._check(self.rule)
        return typed if self.errors else typed | Policy.allowance_columns(self.rule)

    def whole_rule(self, conditions: Any, steps: Any) -> Rule:
        """What saving would publish, given the two valid formsets."""
        return replace(
            self.rule,
            when=tuple(form.instance.condition for form in conditions.kept()),
            escalate=tuple(Step(form.instance.team.name, form.instance.timeout) for form in steps.kept()),
        )

    def _check(self, rule: Rule) -> None:
        if mistake := rule.mistake():
            path, message = mistake
            message = _NAMES_A_FIELD.sub(lambda name: f"“{self._label(name[0])}”", message)
            message = re.sub(r"with also$", "with further teams", message)
            message = re.sub(r"with confirm$", "with a passkey", message)
            self.add_error(_SWITCHES.get(path, path.replace(".", "_")), as_sentence(message))
        elif (before := self.instance.rule) and (obstacle := policy_states.rename_obstacle(before, rule)):
            self.add_error("name", obstacle)

    def _label(self, name: str) -> str:
        return str(self[name if name in self.fields else f"limit_{name}"].label)


def _is_given(value: Any) -> bool:
    return value is not False and value not in {None, ""}


def _rule(typed: dict[str, Any]) -> Rule:
    per, longest = typed["limit_per"], typed["standing_longest"]
    vary = tuple(values.lines(typed["standing_vary"]))
    return Rule(
        **{name: typed[name] for name in ("name", "kind", "agent", "approvals", "timeout", "spot_check")},
        decide=Decide(typed["decide"]),
        team=typed["team"].name,
        requester=Requester(typed["requester"]),
        clock=Clock(typed["clock"]),
        on_timeout=OnTimeout(typed["on_timeout"]),
        summary=typed["summary"],
        chat=typed["chat"],
        confirm=typed["confirm"],
        limit=per and Limit(typed["limit_count"], typed["limit_total"], typed["limit_of"] or None, per=per),
        spot_check_first=typed["spot_check_first"] or Rule.spot_check_first,
        standing=longest and StandingTerms(longest, vary, typed["standing_across_sessions"]),
    )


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
        choices=[
            *((op.value, words) for op, words in OPERATORS.items() if op != Op.EXISTS),
            (Op.EXISTS.value, OPERATORS[Op.EXISTS]),
            (_ABSENT, "is absent"),
        ],
        initial=Op.EQ.value,
    )
    typed = LinesField(label="Value", required=False)
    type = forms.ChoiceField(choices=[("", "---------"), *values.TYPES.items()], required=False)

    class Meta:
        model = PolicyCondition
        fields: list[str] = []

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial = {**self.initial, **as_typed(self.instance.condition)}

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
            message = re.sub(rf"^{op}\b", f"“{OPERATORS[op]}”", message)
            raise ValidationError({"field" if part == "path" else "typed": as_sentence(message)})
        self.instance.path, self.instance.op = condition.path, op.value
        self.instance.value = exact_json.dumps(condition.value)
        return self.cleaned_data

    def _value(self, op: Op) -> Json:
        typed = self.cleaned_data["typed"]
        if op == Op.EXISTS:
            if typed:
                raise ValidationError("This test takes no value.")
            return None
        if not (type_name := self.cleaned_data["type"] or values.IMPLIED_TYPES.get(op)):
            raise ValidationError("Choose the type too: the text “500” is not the number 500.")
        return values.read(typed, type_name, op=op)


def as_typed(condition: Condition) -> dict[str, str]:
    # A browser drops line breaks from a text box, and Django outer spaces. Neither is an edit.
    field = condition.path.replace("\r", "").replace("\n", "").strip()
    if condition.op == Op.EXISTS:
        return {"field": field, "test": _ABSENT if condition.value is False else Op.EXISTS.value}
    typed, type_name = values.write(condition.value, op=condition.op)
    return {"field": field, "test": condition.op.value, "typed": typed, "type": type_name}
