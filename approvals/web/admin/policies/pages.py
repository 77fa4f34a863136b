from itertools import takewhile
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.forms import fields_for_model
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect

from approvals.config import policies
from approvals.domain.policies import DEFAULT_TEAM, MOST_STEPS, Rule
from approvals.formats.exact_json import Json
from approvals.models import EscalationStep, Policy, PolicyCondition
from approvals.reads import queries
from approvals.security.deciders import Roster
from approvals.web.admin import wording
from approvals.web.admin.configuration import ConfigurationAdmin
from approvals.web.admin.policies import flags
from approvals.web.admin.policies.forms import ConditionForm, LabelledFormSet, PolicyForm, StepForm
from approvals.web.admin.site import actor_of, require_admin, site


class ConditionInline(admin.TabularInline[PolicyCondition, Policy]):
    model = PolicyCondition
    form = ConditionForm
    formset = LabelledFormSet
    fields = ["field", "test", "typed", "type"]
    extra = 0


class StepInline(admin.TabularInline[EscalationStep, Policy]):
    model = EscalationStep
    form = StepForm
    formset = LabelledFormSet
    extra = 0
    max_num = MOST_STEPS

    def get_formset(self, request: HttpRequest, obj: Policy | None = None, **kwargs: Any) -> Any:
        return super().get_formset(request, obj, validate_max=True, **kwargs)


def _fieldsets() -> list[Any]:
    """A column that is added to `Policy` appears under "Who decides", unless it is placed here."""
    which, ending = ["kind", "agent"], ["on_timeout"]
    others = fields_for_model(Policy, exclude=["name", "position", *which, *ending])
    return [
        (None, {"fields": ["name"]}),
        ("Which actions", {"fields": which}),
        ("Who decides", {"fields": list(others)}),
        ("If nobody answers", {"fields": ending}),
    ]


@admin.register(Policy, site=site)
class PolicyAdmin(ConfigurationAdmin[Policy]):
    section = "Policies"
    summary = "Who reviews an action, and what happens when nobody answers."
    noun = "policy"
    form = PolicyForm
    inlines = [ConditionInline, StepInline]
    row_pages = ["move"]
    fieldsets = _fieldsets()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """All on one page and in one order, since the order is part of what they mean."""
        require_admin(request)
        roster = Roster.read()
        listed: list[dict[str, Any]] = []
        earlier: list[Rule] = []
        for policy in Policy.objects.all():
            rule = policy.rule or policy.draft()
            found = flags.find(rule, earlier=earlier, roster=roster)
            listed.append({"policy": policy, "sentence": wording.sentence(rule), "flags": found})
            earlier.append(rule)
        return site.render(
            request,
            "admin/approvals/policy/list.html",
            title="Policies",
            policies=listed,
            default=Rule(),
            default_flags=flags.of_default(earlier, roster),
        )

    def move_view(self, request: HttpRequest, row: Policy) -> HttpResponse:
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        if not policies.move(row, -1 if "up" in request.POST else 1, actor=actor_of(request)):
            end = "first" if "up" in request.POST else "last"
            messages.warning(request, f"Nothing was changed: “{row}” comes {end} already.")
        return redirect("admin:approvals_policy_changelist")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"team": Group.objects.filter(name=DEFAULT_TEAM).first()}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if rule := context["original"] and context["original"].rule:
            context |= {
                "version": rule.version,
                "sentence": wording.sentence(rule),
                "flags": _flags_of(rule, row=context["original"]),
            }
        return super().render_change_form(request, context, *args, **kwargs)

    def describe(self, row: Policy) -> Json:
        return row.published

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        if not change:
            obj.position = policies.next_position()
        super().save_model(request, obj, form, change)

    def saved(self, request: HttpRequest, row: Policy, before: Json) -> None:
        policies.publish(row, actor=actor_of(request))

    def concerns(self, row: Policy, before: Json, roster: Roster) -> list[str]:
        """Only what this change brings about. The list shows every flag."""
        known = _flags_of(Rule.thaw(before), row=row) if before else []
        return flags.added(known, _flags_of(row.draft(), row=row))

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        """Warns of the default's team, since the actions of this policy may fall to it."""
        rest = [rule for rule in queries.published_rules() if rule.name != context["object"].name]
        context["flags"] = flags.of_default(rest, Roster.read())
        return super().render_delete_form(request, context)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its conditions and steps are part of it."""
        return [str(one) for one in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Policy) -> None:
        policies.remove(obj, actor=actor_of(request))


def _flags_of(rule: Rule, *, row: Policy) -> list[str]:
    earlier = takewhile(lambda one: one.name != row.name, queries.published_rules())
    return flags.find(rule, earlier=list(earlier), roster=Roster.read())
