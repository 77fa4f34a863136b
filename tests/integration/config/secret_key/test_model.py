"""Random sequences of an operator's days, against a model of what must still hold after each."""

import copy
import os
import random
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import pytest
from django.db import connection

from approvals import keyring
from approvals.audit import seals
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Action, Agent, Channel, Seal, StoredSecret
from tests.harness import databases
from tests.integration.audit.history import faults
from tests.integration.config.secret_key.support import OLD, add_channel
from tests.integration.operations.backup.copying import every_row

STEPS = int(os.environ.get("KEY_MODEL_STEPS", "40"))
SEED = int(os.environ.get("KEY_MODEL_SEED", "1"))


class Killed(BaseException):
    pass


@dataclass
class Expected:
    key: str = OLD
    actions: int = 0
    unchecked: int = 0  # the seals up to this one
    webhook_secrets: list = field(default_factory=list)  # the present one, then the previous
    urls: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)
    kept_seals: list = field(default_factory=list)


def webhook_secrets():
    agent = Agent.objects.get()
    return [agent.webhook_secret_of(seed) for seed in (agent.secret_seed, agent.previous_secret_seed) if seed]


class Days:
    def __init__(self, hitl, cast):
        self.hitl, self.agent, self.random = hitl, cast.agent, random.Random(SEED)
        self.names = (f"name-{number}" for number in count())
        self.expected = Expected(webhook_secrets=webhook_secrets())
        self.keys, self.backups = [OLD], []
        self.back_up()

    def write(self):
        self.agent.park()
        self.expected.actions += 1
        name = next(self.names)
        self.expected.urls[name] = add_channel(name).url
        self.expected.stored[name] = name
        StoredSecret.objects.create(name=name, encrypted=keyring.encrypt(name))

    def seal(self):
        seals.seal_everything()
        self.expected.kept_seals.append(seals.latest_document())

    def replace_webhook_secret(self):
        people.rotate_webhook_secret(agent := Agent.objects.get(), actor=COMMAND_LINE)
        self.expected.webhook_secrets = [agent.webhook_secret, self.expected.webhook_secrets[0]]

    def rotate(self):
        """It is killed at a random statement, if it has that many, and then run again."""
        new, left = next(self.names), count(self.random.randrange(90), -1)

        def kill(execute, *statement):
            if not next(left):
                raise Killed
            return execute(*statement)

        with suppress(Killed), connection.execute_wrapper(kill):
            self.hitl.ok("secret rotate", key=new, fallbacks=self.keys)
        self.hitl.ok("secret rotate", key=new, fallbacks=self.keys)
        self._now_has(new)

    def lose_key(self):
        unchecked = Seal.objects.count()
        self.hitl.ok("secret reset --lost", key=(new := next(self.names)))
        self._now_has(new)
        assert not set(webhook_secrets()) & set(self.expected.webhook_secrets)
        self.expected.webhook_secrets, self.expected.unchecked = webhook_secrets(), unchecked
        self.expected.urls, self.expected.stored = dict.fromkeys(self.expected.urls), {}

    def use_wrong_key(self):
        before = every_row()
        key = self.random.choice(["", "a stray key", *self.keys[:-1]])
        words = self.random.choice(["audit seal", "user add sam", f"backup {self.hitl.folder}/stray"])
        self.hitl.refused(words, key=key, fallbacks=self.random.choice([[], self.keys]))
        assert (every_row(), self.hitl.key_file.exists()) == (before, False)

    def back_up(self):
        self.hitl.ok(f"backup {(file := self.hitl.folder / next(self.names))}")
        self.backups.append((file, copy.deepcopy(self.expected)))

    def restore(self):
        file, then = self.random.choice(self.backups)
        databases.empty()
        self.hitl.ok(f"restore {file}", fallbacks=[then.key])
        self.expected = copy.deepcopy(then)
        self.expected.key = self.keys[-1]

    def check(self):
        expected = self.expected
        said = self.hitl.ok("audit verify", key=expected.key)
        unchecked = {0: "The record verifies.", 1: "checked: 1."}
        assert unchecked.get(expected.unchecked, f"checked: 1 to {expected.unchecked}.") in said
        assert (Action.objects.count(), webhook_secrets()) == (expected.actions, expected.webhook_secrets)
        assert {one.name: one.url for one in Channel.objects.all()} == expected.urls
        assert {
            one.name: keyring.decrypt(one.encrypted) for one in StoredSecret.objects.all()
        } == expected.stored
        if expected.kept_seals:
            assert faults(kept_seal=self.random.choice(expected.kept_seals)) == []

    def _now_has(self, key):
        self.keys.append(key)
        self.expected.key = key


WEIGHTS = {"write": 4, "seal": 3, "rotate": 4, "use_wrong_key": 2, "back_up": 2}
WEIGHTS |= dict.fromkeys(["replace_webhook_secret", "restore", "lose_key"], 1)


@pytest.mark.slow
def test_nothing_is_lost_in_any_order(hitl, cast):
    days = Days(hitl, cast)
    steps = [step for step, weight in WEIGHTS.items() for _ in range(weight * STEPS // sum(WEIGHTS.values()))]
    days.random.shuffle(steps)
    for step in steps:
        getattr(days, step)()
        days.check()
