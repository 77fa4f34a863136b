import pytest

from approvals.config import policies
from approvals.delivery import notices
from approvals.delivery.transports.email.transport import EmailTransport
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.policies import OnTimeout, Rule
from approvals.models import Action, Delivery

pytestmark = pytest.mark.one_database


@pytest.fixture
def park_under(cast, settings):
    settings.HITL_EMAIL_ENABLED = True

    def park(**terms):
        policies.replace_all([Rule("P", **terms)], actor=COMMAND_LINE)
        cast.agent.park(recommendation={"verdict": "approve"})
        notices.distribute()

    return park


@pytest.mark.parametrize(("approvals", "ending"), [(1, "recommendation is applied"), (2, "it expires")])
def test_a_deadline_is_described_by_what_it_will_really_do(cast, park_under, approvals, ending):
    assert cast.reviewer
    park_under(approvals=approvals, on_timeout=OnTimeout.APPLY_RECOMMENDATION)
    [entry] = EmailTransport().compose(Delivery.objects.get()).entries
    assert dict(entry.facts)["Deadline"].endswith(ending)


def test_auditors_are_not_asked_to_approve(cast, park_under):
    assert cast.auditor
    park_under(team="Auditors")
    assert not Delivery.objects.exists()


def test_an_approval_that_never_ran_is_not_called_a_late_result(cast, park_under):
    assert cast.reviewer
    park_under()
    action = cast.reviewer.approve(Action.objects.get())
    Action.objects.update(needs_attention=True, has_unseen_never_ran=True)
    delivery = Delivery(user=cast.reviewer.user, mentions=[[str(action.id), "attention"]])
    assert EmailTransport().compose(delivery).heading == "Needs attention (approved, never ran)"
