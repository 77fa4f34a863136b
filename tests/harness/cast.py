"""The fixed cast. Each member is made when a test first asks for it."""

import json
from functools import cache, cached_property

from django.contrib.auth.hashers import get_hasher, make_password
from django.contrib.auth.models import User

from approvals import lifecycle
from approvals.config import people, policies, policy_file
from approvals.domain.actors import COMMAND_LINE, Actor
from approvals.domain.asks import Ask, FirstPark
from approvals.domain.inputs import Decision
from approvals.formats import exact_json
from approvals.security import access
from tests.harness.api import a_run, an_ask

PASSWORD = "correct horse battery staple"
_hashed = cache(lambda algorithm: make_password(PASSWORD, hasher=algorithm))


def sent(shape, fields):
    """An input as it would be after a trip over the wire."""
    return shape.read(exact_json.parse(json.dumps(fields)))


def set_policies(toml):
    policies.replace_all(policy_file.read(toml.encode()), actor=COMMAND_LINE)


class Person:
    def __init__(self, name, *teams, is_admin=False):
        self.name = name
        email = f"{name}@example.com"
        self.user = people.add_user(name, actor=COMMAND_LINE, teams=teams, email=email, is_admin=is_admin)
        self.user.password = _hashed(get_hasher().algorithm)
        User.objects.filter(pk=self.user.pk).update(password=self.user.password)

    @cached_property
    def key(self):
        return people.issue_key(self.user, actor=COMMAND_LINE)[1]

    @cached_property
    def read_only_key(self):
        return people.issue_key(self.user, actor=COMMAND_LINE, read_only=True)[1]

    @property
    def actor(self):
        return access.person(self.user)

    def decide(self, action, verdict, **fields):
        decision = sent(Decision, {"verdict": verdict, **fields})
        return lifecycle.decide_action(actor=self.actor, action_id=action.id, decision=decision)

    def approve(self, action, **fields):
        return self.decide(action, "approve", **fields)

    def reject(self, action, **fields):
        return self.decide(action, "reject", **fields)


class Bot:
    def __init__(self, name):
        self.name = name
        self.agent = people.ensure_agent(name, actor=COMMAND_LINE)
        self.actor = Actor("agent", name, "api")

    @cached_property
    def key(self):
        return people.issue_key(self.agent, actor=COMMAND_LINE)[1]

    def park(self, **fields):
        return lifecycle.park_action(actor=self.actor, ask=sent(Ask, an_ask(**fields))).subject

    def upload(self, data=b"An invoice.", name="invoice.txt"):
        """The file's id."""
        return str(lifecycle.upload_file(actor=self.actor, name=name, data=data).id)

    def park_run(self, *asks, **fields):
        return lifecycle.park_run(actor=self.actor, park=sent(FirstPark, a_run(*asks, **fields))).subject


class Cast:
    agent = cached_property(lambda self: Bot("billing-bot"))
    other_agent = cached_property(lambda self: Bot("other-bot"))
    reviewer = cached_property(lambda self: Person("reviewer", "Reviewers"))
    teammate = cached_property(lambda self: Person("teammate", "Reviewers"))
    lead = cached_property(lambda self: Person("lead", "Leads"))
    outsider = cached_property(lambda self: Person("outsider", "Finance"))
    auditor = cached_property(lambda self: Person("auditor", "Auditors"))
    admin = cached_property(lambda self: Person("admin", is_admin=True))  # in no team
