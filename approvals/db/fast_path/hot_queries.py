"""The named queries. None checks rights, so its caller must. Each is tested against the ORM's own answer."""

from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, TypeVar
from uuid import UUID

from django.contrib.auth.models import Group
from django.db.models import F, Q, QuerySet

from approvals.db.fast_path._compiler import CompiledQuery
from approvals.db.transactions import for_update
from approvals.models import (
    Action,
    Agent,
    Checkpoint,
    Claim,
    Content,
    Delivery,
    Key,
    Notice,
    Policy,
    PolicyState,
    Run,
    Subject,
    Usage,
)

S = TypeVar("S", bound=Subject)

DUE_BATCH = 50


@CompiledQuery
def key_with_owner(digest: str) -> QuerySet[Key, Any]:
    """One row for each of its owner's teams."""
    return Key.objects.filter(digest=digest, revoked_at=None).values_list(
        *("id", "expires_at", "last_used_at", "read_only", "agent_id", "agent__is_active"),
        *("user_id", "user__username", "user__is_active", "user__is_superuser", "user__groups__name"),
    )


@CompiledQuery
def teams_of(user_id: int) -> QuerySet[Group, tuple[str]]:
    return Group.objects.filter(user__id=user_id).values_list("name")


@CompiledQuery
def published_policies() -> QuerySet[Policy, tuple[str | None]]:
    return Policy.objects.values_list("published")


@CompiledQuery
def agent(name: str) -> QuerySet[Agent]:
    return Agent.objects.filter(name=name).order_by()


@CompiledQuery
def policy_state(state_id: int) -> QuerySet[PolicyState]:
    return PolicyState.objects.filter(id=state_id)


@CompiledQuery
def last_usage(state_id: int, agent: str) -> QuerySet[Usage]:
    return Usage.objects.filter(state_id=state_id, agent_id=agent).order_by("-number")[:1]


@CompiledQuery
def first_usage_after(state_id: int, agent: str, moment: datetime) -> QuerySet[Usage]:
    return Usage.objects.filter(state_id=state_id, agent_id=agent, at__gt=moment).order_by("at", "number")[:1]


@CompiledQuery
def by_id(model: type[S], subject_id: UUID) -> QuerySet[S]:
    return model._default_manager.filter(id=subject_id)


@CompiledQuery
def by_idempotency_key(model: type[S], agent: str, digest: str) -> QuerySet[S]:
    return model._default_manager.filter(agent_id=agent, idempotency_key=digest)


@CompiledQuery
def actions_of_parks(run_ids: list[UUID], numbers: list[int]) -> QuerySet[Action]:
    parks = [Q(run_id=run_id, park=number) for run_id, number in zip(run_ids, numbers, strict=True)]
    return Action.objects.filter(reduce(or_, parks)) if parks else Action.objects.none()


@CompiledQuery
def contents(ids: list[UUID], with_context: bool) -> QuerySet[Content]:
    return Content.objects.filter(id__in=ids).defer("search_text", *(() if with_context else ["context"]))


@CompiledQuery
def checkpoint(run_id: UUID) -> QuerySet[Checkpoint]:
    return Checkpoint.objects.filter(run_id=run_id)


@CompiledQuery
def claim(key: str) -> QuerySet[Claim]:
    return Claim.objects.filter(key=key)


@CompiledQuery
def soonest_due(model: type[Subject]) -> QuerySet[Any, Any]:
    """The `due_at` and id of the next few, and for an action the id of its run."""
    scheduled = model._default_manager.filter(due_at__isnull=False).order_by("due_at")
    return scheduled.values_list("due_at", "id", *["run_id"] * (model is Action))[:DUE_BATCH]


@CompiledQuery
def held_for_an_ended_pause() -> QuerySet[Action, Any]:
    """The id of each of the next few and of its run, apart from any that the sweep has put off."""
    held = Action.objects.filter(is_held=True, agent__paused_at=None)
    return held.filter(Q(due_at=None) | Q(due_at=F("worthless_at"))).values_list("id", "run_id")[:DUE_BATCH]


@CompiledQuery
def any_notice() -> QuerySet[Notice, tuple[int]]:
    return Notice.objects.order_by().values_list("id")[:1]


@CompiledQuery
def any_waiting_delivery() -> QuerySet[Delivery, tuple[UUID]]:
    return Delivery.objects.filter(due_at__isnull=False).order_by("due_at").values_list("id")[:1]


@CompiledQuery
def lock(model: type[S], subject_id: UUID) -> QuerySet[S]:
    return for_update(model._default_manager.filter(id=subject_id))


@CompiledQuery
def lock_run_of(action_id: UUID) -> QuerySet[Run]:
    return for_update(Run.objects.filter(id__in=Action.objects.filter(id=action_id).values("run_id")))


@CompiledQuery
def lock_park(run_id: UUID, number: int) -> QuerySet[Action]:
    return for_update(Action.objects.filter(run_id=run_id, park=number).order_by("id"))


@CompiledQuery
def lock_next_to_dispatch(agent: str, kind: str | None, skip_locked: bool) -> QuerySet[Action]:
    offered = Action.objects.filter(agent_id=agent, status="approved", dispatch=True, run__isnull=True)
    wanted = offered if kind is None else offered.filter(kind=kind)
    return for_update(wanted.order_by("offered_at"), skip_locked=skip_locked)[:1]


@CompiledQuery
def lock_next_to_resume(agent: str, workflow: str, versions: list[str], skip_locked: bool) -> QuerySet[Run]:
    ready = Run.objects.filter(agent_id=agent, workflow=workflow, status="ready")
    loadable = ready.filter(Q(version__isnull=True) | Q(version__in=versions))
    return for_update(loadable.order_by("offered_at"), skip_locked=skip_locked)[:1]
