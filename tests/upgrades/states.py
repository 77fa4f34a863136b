"""Actions and runs in every state, and something in most other tables."""

from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import Group, Permission
from django.test import override_settings

from approvals.audit import seals
from approvals.domain.states import ActionStatus, RunStatus
from approvals.models import Action, Channel, Preference, Run
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.passkeys import enrol
from tests.harness.push import Subscription
from tests.integration.audit.history import AWKWARD, POLICIES, Moves, actions_of, sweep
from tests.integration.devices import add_device
from tests.integration.passkeys import approval
from tests.integration.people import set_hours, set_owner, set_people_policies
from tests.integration.slack import linked

CHECKPOINT = {"step": 3, "ratio": 0.1, "large": 10**30, "text": AWKWARD}
HOOK = "https://hooks.invalid/"  # no worker runs on this data, so nothing is sent


@dataclass
class Landmarks:
    """The runs that can go on, and the claim on the one that is running."""

    parked: Run
    ready: Run
    running: Run
    stalled: Run
    claim_id: str


def ask_particular_people(cast):
    set_people_policies()
    set_hours("Reviewers", "Europe/Berlin", ["Mon-Fri 09:00-17:00"])
    set_owner(cast.agent, cast.reviewer)
    cast.agent.park_run(an_ask(kind="only"), an_ask(kind="excluded", requested_by="guest@example.com"))
    cast.agent.park(kind="hours")
    partly_approved = cast.outsider.approve(cast.agent.park(kind="also"))
    cast.outsider.user.groups.clear()
    cast.reviewer.approve(partly_approved)


@override_settings(HITL_BASE_URL="http://localhost:8000")
def sign_with_a_passkey(cast):
    set_policies('[[policy]]\nname = "Signed"\nchat = true\nconfirm = "passkey"')
    drafts = [{"type": "string", "title": title, "default": AWKWARD} for title in ("Formal", "Warm")]
    question = cast.agent.park(answer_schema={"oneOf": drafts}, attachments=[cast.agent.upload()])
    enrol(cast.reviewer).confirm(approval(cast.reviewer, question, choice=1, answer="Edited"))


def fill(cast, clock):
    do, agent, reviewer = Moves(cast), cast.agent, cast.reviewer
    run = {"checkpoint": CHECKPOINT, "version": "v1"}
    ask_particular_people(cast)
    sign_with_a_passkey(cast)
    linked(reviewer)
    add_device(reviewer, Subscription(HOOK))
    set_policies(POLICIES)
    team = Group.objects.get(name="Leads")
    team.permissions.add(Permission.objects.get(codename="view_event"))
    Channel.objects.create(team=team, name="#leads", url="json://chat.invalid/", is_active=False)
    Preference.objects.create(user=reviewer.user, muted=["reminder"])

    # These come about as time passes.
    agent.park(expires_in=60)
    agent.park(kind="up")
    agent.park_run(an_ask(expires_in=60), **run)
    do.claim(do.approved(), lease_s=1)
    stalled = do.ready(**run)
    do.resume(stalled, version="v1", lease_s=1)
    clock.shift(timedelta(minutes=61))
    sweep()

    do.comment(agent.park(preview=AWKWARD, context={"summary": AWKWARD}, idempotency_key="once"), AWKWARD)
    reviewer.approve(agent.park(kind="two"), edited={"payload.amount": 40})
    reviewer.approve(agent.park(answer_schema={"type": "integer"}), answer=7)
    agent.park(kind="auto", dispatch=True)
    agent.park(revises=str(reviewer.reject(agent.park(), changes_requested=True, comment="Less").id))
    do.cancel(agent.park(callback_url=HOOK), reason="Not needed")
    do.claim(do.approved())
    do.report(do.approved(), detail="Sent", payload={"id": 1})
    do.report(do.approved(), "execute_failed")
    do.erase(do.executed())

    for status in ("completed", "failed"):
        ended = do.ready(**run)
        claim_id, [action] = do.resume(ended, version="v1"), actions_of(ended)
        do.report(action, claim_id=do.claim(action, run_claim_id=claim_id))
        do.finish(ended, claim_id, status)
    do.cancel(agent.park_run(**run))
    running = do.ready(**run)
    claim_id = do.resume(running, version="v1")
    seals.seal_everything()
    ready, parked = do.ready(**run), agent.park_run(**run)  # their events still wait for a seal

    assert set(Action.objects.values_list("status", flat=True)) == set(ActionStatus)
    assert set(Run.objects.values_list("status", flat=True)) == set(RunStatus)
    return Landmarks(parked, ready, running, stalled, claim_id)
