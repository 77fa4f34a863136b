"""Every button and modal in Slack, as everyone who must decide nothing. Each is told why, in private."""

import pytest

from approvals import lifecycle
from approvals.config import slack as slack_config
from approvals.delivery.transports.slack.message import Button
from approvals.domain.actors import CHAT, COMMAND_LINE
from approvals.domain.inputs import Decision
from approvals.errors import Forbidden
from approvals.models import Event
from approvals.security import access
from approvals.web.slack import modals
from tests.harness.cast import Person
from tests.harness.slack import buttons
from tests.integration.slack import caught_up, fresh, linked, slack, stand_in, start_slack  # noqa: F401

APPROVING = [Button.APPROVE, Button.EDIT]
ALL = [*APPROVING, Button.REJECT, Button.CHANGES]


def test_whoever_may_not_decide_decides_nothing(slack, cast):  # noqa: F811
    gone, removed, unlinked = (Person(name, "Reviewers") for name in ("gone", "removed", "unlinked"))
    people = [cast.reviewer, cast.outsider, cast.auditor, cast.admin, gone, removed, unlinked]
    users = {one.name: linked(one) for one in people}
    usual, quiet, passkey, stale, settled = (
        cast.agent.park(kind=kind) for kind in ("usual", "quiet", "passkey", "two", "usual")
    )
    own = cast.agent.park(kind="excluded", requested_by="reviewer")
    hidden = cast.agent.park(preview="Pay \u202eevil")
    shown = {
        one: slack.message(one).as_it_is_now() for one in (usual, quiet, passkey, stale, settled, own, hidden)
    }
    alone = cast.agent.park(kind="only", requested_by="reviewer")
    shown[alone] = shown[usual]  # it has no message of its own

    gone.user.is_active = False
    gone.user.save()
    removed.user.groups.clear()
    slack_config.unlink(unlinked.user, actor=COMMAND_LINE)
    cast.teammate.approve(stale, edited={"payload.amount": 9000})
    cast.teammate.reject(settled)

    def press(user, action, button, **options):
        """What they are told of a click, and of a modal that they had opened earlier or made up."""
        message, value = shown[action], f"{action.id} 0 {action.ask_id}"
        slack.click(user, message, "Open in hitl", action_id=button, value=value, **options)
        yield slack.told(user)
        view = modals.build(
            button if button in ALL[1:] else Button.EDIT, usual, f"{message.channel} {message.ts} {value}"
        )
        typed = {"What should change": "All"} if button == Button.CHANGES else {}
        yield slack.submit(user, view, typed, **options)["comment"]

    before = Event.objects.count()
    for user, action, tried, why, *options in [
        ("UNOBODY", usual, ALL, "not linked"),
        (users["unlinked"], usual, ALL, "not linked"),
        (users["reviewer"], usual, ALL, "not linked", ("workspace", "T99999999")),
        (users["outsider"], usual, ALL, "not in a team that decides this"),
        (users["auditor"], usual, ALL, "not in a team that decides this"),
        (users["removed"], usual, ALL, "not in a team that decides this"),
        (users["admin"], usual, ALL, "Only a member of Reviewers"),
        (users["gone"], usual, ALL, "not active"),
        (users["reviewer"], stale, ALL, "has changed since you were shown it"),
        (users["reviewer"], settled, ALL, "already settled. Rejected by teammate"),
        (users["reviewer"], quiet, ALL, "not decided in Slack"),
        (users["reviewer"], alone, ALL, "not decided in Slack"),
        (users["reviewer"], hidden, ALL, "cannot be done in Slack"),
        (users["reviewer"], passkey, APPROVING, "needs a passkey"),
        (users["reviewer"], own, APPROVING, "asked for"),
    ]:
        for button in tried:
            for told in press(user, action, button, **dict(options)):
                assert why in told, (user, action.kind, button)
        assert not slack.has_a_modal(user)
        assert Event.objects.count() == before, (user, action.kind)

    # The walk can fail: the same steps decide when they may.
    caught_up()
    assert buttons(shown[usual].sent["blocks"])["Approve"]["value"] == f"{usual.id} 0 {usual.ask_id}"
    slack.click(users["reviewer"], shown[usual], "Open in hitl", action_id=Button.APPROVE)
    assert fresh(usual).status == "approved"


def test_lifecycle_itself_refuses_chat_where_the_policy_does(stand_in, cast):  # noqa: F811
    in_chat = access.person(cast.reviewer.user, channel=CHAT)
    for kind, verdict, why in [
        ("quiet", "approve", "not decided in Slack"),
        ("quiet", "reject", "not decided in Slack"),
        ("only", "approve", "not decided in Slack"),
        ("passkey", "approve", "needs a passkey"),
    ]:
        action = cast.agent.park(kind=kind, requested_by="reviewer")
        with pytest.raises(Forbidden, match=why):
            lifecycle.decide_action(actor=in_chat, action_id=action.id, decision=Decision(verdict=verdict))
