from itertools import takewhile
from typing import Any

from django.contrib import admin, messages
from django.forms import fields_for_model
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from approvals.audit.append import lock_configuration
from approvals.config import policies, policy_states
from approvals.db.transactions import write_transaction
from approvals.domain.policies import MOST_ALSO, MOST_STEPS, Rule
from approvals.formats.exact_json import Json
from approvals.models import AlsoTeam, EscalationStep, Policy, PolicyCondition, PolicyState
from approvals.reads import queries, standing, suspensions
from approvals.security.deciders import Roster
from approvals.web.admin import wording
from approvals.web.admin.base import AdminLink, url_of
from approvals.web.admin.configuration import ConfigurationAdmin
from approvals.web.admin.policies import flags, passkey_warnings
from approvals.web.admin.policies.drafts import Prefill, replayed
from approvals.web.admin.policies.forms import ConditionForm, PolicyForm, StepForm
from approvals.web.admin.policies.rows import AlsoForm, AlsoFormSet, LabelledFormSet
from approvals.web.admin.site import actor_of, require_admin, site

_REPLAY = "_replay"  # the name of its button
_PLACE = "hitl.place_before"
_PREFILL = "hitl.prefill"
_ALLOWANCES = {
    "Limit": (
        "For a policy that approves at once: the most that it approves for each agent. "
        "The team gets the rest.",
        ["limit_per", "limit_count", "limit_total", "limit_of"],
    ),
    "Spot checks": (
        "For a policy that approves at once: the team is asked about some anyway. "
        "Rejecting or editing one suspends the policy.",
        ["spot_check", "spot_check_first"],
    ),
    "Standing approvals": (
        "For a policy that asks one person: they may approve the like of an action for a while.",
        ["standing_longest", "standing_vary", "standing_across_sessions"],
    ),
}


class ConditionInline(admin.TabularInline[PolicyCondition, Policy]):
    model = PolicyCondition
    form = ConditionForm
    formset = LabelledFormSet
    fields = ["field", "test", "typed", "type"]


class _BoundedInline(admin.TabularInline[Any, Policy]):
    def get_formset(self, request: HttpRequest, obj: Policy | None = None, **kwargs: Any) -> Any:
        return super().get_formset(request, obj, validate_max=True, **kwargs)


class StepInline(_BoundedInline):
    model = EscalationStep
    form = StepForm
    formset = LabelledFormSet
    max_num = MOST_STEPS


class AlsoInline(_BoundedInline):
    model = AlsoTeam
    form = AlsoForm
    formset = AlsoFormSet
    max_num = MOST_ALSO


def _fieldsets(*, is_new: bool) -> list[Any]:
    """A column that is added to `Policy` appears under "Who decides", unless it is placed here."""
    which, times, ending, shown = ["kind", "agent"], ["timeout", "clock"], ["on_timeout"], ["summary"]
    ways = ["chat", "confirm"]
    allowances = [name for _, names in _ALLOWANCES.values() for name in names]
    others = fields_for_model(
        Policy, exclude=["name", "position", *which, *ways, *times, *ending, *shown, *allowances]
    )
    return [
        (None, {"fields": ["name", "place"] if is_new else ["name"]}),
        ("Which actions", {"fields": which}),
        ("Who decides", {"fields": list(others)}),
        ("How they decide", {"fields": ways}),
        ("How long they have", {"fields": times}),
        ("If nobody answers", {"fields": ending}),
        ("What people see first", {"fields": shown}),
        *((title, {"description": about, "fields": names}) for title, (about, names) in _ALLOWANCES.items()),
    ]


@admin.register(Policy, site=site)
class PolicyAdmin(ConfigurationAdmin[Policy]):
    section = "Policies"
    summary = "Who reviews an action, what is approved unasked, and what happens when nobody answers."
    noun = "policy"
    form = PolicyForm
    inlines = [ConditionInline, StepInline, AlsoInline]
    row_pages = ["move", "resume"]

    def warnings(self) -> list[AdminLink]:
        return [
            AdminLink(f"The policy “{row}” is suspended: a person disagreed with a spot check.", url_of(row))
            for row in _suspensions()
        ] + passkey_warnings.for_index()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """All on one page and in one order, since the order is part of what they mean."""
        require_admin(request)
        roster, suspended = Roster.read(), _suspensions()
        listed: list[dict[str, Any]] = []
        earlier: list[Rule] = []
        for policy in Policy.objects.all():
            rule = policy.rule or policy.draft()
            listed.append(
                {
                    "policy": policy,
                    "sentence": wording.sentence(rule),
                    "flags": flags.find(rule, earlier=earlier, roster=roster),
                    "suspension": suspended.get(policy),
                }
            )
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

    def resume_view(self, request: HttpRequest, row: Policy) -> HttpResponse:
        """Lifts only the suspension that the page showed."""
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        with write_transaction():
            lock_configuration()
            if not (state := _suspensions().get(row)):
                messages.warning(request, f"Nothing was changed: “{row}” is not suspended.")
            elif request.POST.get("over") != str(state.suspended_by_id):
                messages.error(request, f"Nothing was changed: “{row}” is now suspended over another action.")
            else:
                policy_states.resume(state.name or "", actor=actor_of(request))
                messages.success(request, f"“{row}” is resumed. Each agent earns its trust anew.")
        return redirect("admin:approvals_policy_changelist")

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        # It posts to the bare path, or "Save and add another" would bring a link's draft back.
        response = super().changeform_view(request, object_id, request.path, extra_context)
        # Only now, when the lock that a posted form holds has been released.
        if _REPLAY in request.POST and isinstance(response, TemplateResponse) and response.context_data:
            _add_replay(response.context_data)
        return response

    def get_fieldsets(self, request: HttpRequest, obj: Policy | None = None) -> list[Any]:
        return _fieldsets(is_new=obj is None)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, *args, **kwargs)  # a class made for this request
        if _REPLAY in request.POST:
            form.is_valid = lambda form: False  # so it is not saved, but shown again as it was typed
        return form

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return _prefill(request).fields

    def get_formset_kwargs(self, request: HttpRequest, obj: Any, inline: Any, prefix: str) -> dict[str, Any]:
        # Not for a post, in which a row that equals its initial values would be dropped as untouched.
        rows = [] if obj.pk or request.method == "POST" else _prefill(request).rows.get(prefix, [])
        return super().get_formset_kwargs(request, obj, inline, prefix) | {"initial": rows}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if rule := (row := context["original"]) and row.rule:
            context |= {
                "version": rule.version,
                "sentence": wording.sentence(rule),
                "flags": _flags_of(rule, row=row),
                "suspension": _suspensions().get(row),
                "standing_count": standing.live().filter(state=rule.state_id).count(),
            }
        elif request.method != "POST":
            context["prefill"] = _prefill(request)
        return super().render_change_form(request, context, *args, **kwargs)

    def describe(self, row: Policy) -> Json:
        return row.published

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        if not change:
            obj.position = policies.next_position()
            request.META[_PLACE] = form.cleaned_data["place"]
        super().save_model(request, obj, form, change)

    def saved(self, request: HttpRequest, row: Policy, before: Json) -> None:
        policies.publish(row, actor=actor_of(request))
        if later := request.META.get(_PLACE):
            earlier = takewhile(lambda one: one != later, Policy.objects.all())
            policies.reorder([one.name for one in (*earlier, row)], actor=actor_of(request))

    def concerns(self, row: Policy, before: Json, roster: Roster) -> list[str]:
        """Only what this change brings about. The list shows every flag."""
        found = _flags_of(row.draft(), row=row)
        if before:
            return flags.added(_flags_of(Rule.thaw(before), row=row), found)
        return [*found, *flags.of_those_hidden_by(row.name, queries.published_rules())]

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        """Warns of the default's team, since the actions of this policy may fall to it."""
        rest = [rule for rule in queries.published_rules() if rule.name != context["object"].name]
        context["flags"] = flags.of_default(rest, Roster.read())
        return super().render_delete_form(request, context)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its conditions, steps and further teams are part of it."""
        return [str(one) for one in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Policy) -> None:
        policies.remove(obj, actor=actor_of(request))


def _flags_of(rule: Rule, *, row: Policy) -> list[str]:
    earlier = (one.rule for one in takewhile(lambda one: one != row, Policy.objects.all()))
    return flags.find(rule, earlier=list(filter(None, earlier)), roster=Roster.read())


def _prefill(request: HttpRequest) -> Prefill:
    if _PREFILL not in request.META:
        request.META[_PREFILL] = Prefill(request.GET)
    prefill: Prefill = request.META[_PREFILL]
    return prefill


def _suspensions() -> dict[Policy, PolicyState]:
    by_name = {state.name: state for state in suspensions.states().select_related("suspended_by")}
    return {row: by_name[row.name] for row in Policy.objects.filter(name__in=by_name)}


def _add_replay(context: dict[str, Any]) -> None:
    if not context["errors"]:
        form = context["adminform"].form
        tables = {inline.formset.prefix: inline.formset for inline in context["inline_admin_formsets"]}
        draft = form.whole_rule(tables["conditions"], tables["steps"])
        later = form.cleaned_data["place"]
        context["replay"] = replayed(draft, instead_of=context["original"], before=later)
