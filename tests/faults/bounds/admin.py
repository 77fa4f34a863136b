"""Run as a module, this is an admin who takes orders. It spares each change the start of a command."""

import os
from contextlib import suppress
from functools import wraps

import django
import tomli_w

from tests.faults.bounds.plans import EDITED, TEAM, THE_REST
from tests.faults.orders import obey
from tests.faults.plans import POLICIES

django.setup()

from django.contrib.auth.models import Group, User  # noqa: E402

from approvals.audit.append import lock_configuration, record_configuration  # noqa: E402
from approvals.audit.seals import seal_everything  # noqa: E402
from approvals.config import pauses, people, policies, policy_states  # noqa: E402
from approvals.db.transactions import unit_of_work, write_transaction  # noqa: E402
from approvals.domain.actors import COMMAND_LINE  # noqa: E402
from approvals.domain.events import ConfigEvent  # noqa: E402
from approvals.errors import Unavailable  # noqa: E402
from approvals.models import Policy  # noqa: E402
from tests.harness.cast import set_policies  # noqa: E402

_names = {kind: kind for kind in EDITED}  # a removed policy comes back under its last name


def _order(change):
    """False if the database was out of reach."""

    @wraps(change)
    def attempt(*arguments):
        with suppress(Unavailable), unit_of_work():
            _names.update(Policy.objects.filter(kind__in=EDITED).values_list("kind", "name"))
            change(*arguments)
            return True
        return False

    return attempt


def import_policies(tables):
    named = [{"name": _names[table["kind"]], **table} for table in tables]
    written = (tomli_w.dumps({"policy": table | {"team": TEAM}}) for table in [*named, THE_REST])
    set_policies(POLICIES + "".join(one.replace("[policy]", "[[policy]]") for one in written))


def rename(kind, name):
    with write_transaction():
        lock_configuration()
        Policy.objects.filter(kind=kind).update(name=name)
        policies.publish(Policy.objects.get(kind=kind), actor=COMMAND_LINE)


def resume_policy(kind):
    policy_states.resume(_names[kind], actor=COMMAND_LINE)


def set_paused(agent, is_paused):
    (pauses.pause if is_paused else pauses.resume)(agent, actor=COMMAND_LINE)


def set_member(name, is_member):
    with write_transaction():
        lock_configuration()
        user = User.objects.get(username=name)
        user.groups.set(Group.objects.filter(name=TEAM) if is_member else [])
        after = people.describe_user(user)
        record_configuration(ConfigEvent.USER_CHANGED, actor=COMMAND_LINE, name=name, after=after)


if __name__ == "__main__":
    orders = [import_policies, rename, resume_policy, set_paused, set_member, seal_everything]
    obey(os.environ["FAULTS_ORDERS"], *map(_order, orders), then=lambda: print("Taking orders", flush=True))
