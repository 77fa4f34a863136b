"""Tells open sockets and waits when their caller's rights change.

These are signals because people and teams are Django's models, which the admin, single sign-on and
management commands all save on their own.
"""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete

from approvals.domain.actors import Actor
from approvals.models import Agent, Key
from approvals.realtime.wakeups.hub import Hint
from approvals.realtime.wakeups.relay import publish


def user_topic(user_id: int | None) -> str:
    return f"access:user:{user_id}"


def agent_topic(name: str) -> str:
    return f"access:agent:{name}"


def rights_topic(actor: Actor) -> str:
    """The wake-up that says to check this actor's rights again."""
    return agent_topic(actor.name) if actor.is_agent else user_topic(actor.user_id)


def connect() -> None:
    for model in (User, Agent, Key):
        post_save.connect(_changed, sender=model)
        post_delete.connect(_changed, sender=model)
    pre_delete.connect(_team_deleted, sender=Group)
    m2m_changed.connect(_membership_changed, sender=User.groups.through)


def _changed(instance: User | Agent | Key, **kwargs: Any) -> None:
    match instance:
        case Agent(name=name) | Key(agent_id=str(name)):
            publish([Hint(agent_topic(name))])
        case User(pk=user_id) | Key(user_id=user_id):
            _publish_for_users([user_id])


def _team_deleted(instance: Group, **kwargs: Any) -> None:
    _publish_for_users(instance.user_set.values_list("pk", flat=True))


def _membership_changed(instance: User | Group, action: str, pk_set: set[int] | None, **kwargs: Any) -> None:
    if isinstance(instance, User):
        _publish_for_users([instance.pk])
    elif action == "pre_clear":
        _team_deleted(instance)
    else:
        _publish_for_users(pk_set or ())


def _publish_for_users(user_ids: Iterable[int | None]) -> None:
    publish(Hint(user_topic(user_id)) for user_id in user_ids)
