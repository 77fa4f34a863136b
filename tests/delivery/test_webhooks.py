from standardwebhooks import Webhook

from approvals.models import Delivery
from tests.harness.waits import eventually


def ended(**filters):
    return eventually(lambda: Delivery.objects.filter(**filters).exclude(state="waiting").first())


def test_a_decision_arrives_signed_exact_and_without_its_context(agent, reviewer, receiver):
    hook = receiver()
    action = agent.park(callback_url=hook.url, context={"summary": "private"})
    reviewer.reject(action, comment="Use €40, not €400")

    [request] = hook.wait_for()
    event = Webhook(agent.read("/me")["webhook_secret"]).verify(request.body, request.headers)
    expected = agent.action(action)
    del expected["context"]
    assert event == {"type": "action.settled", "timestamp": expected["updated_at"], "data": expected}
    assert event["data"]["decision"]["comment"] == "Use €40, not €400"
    assert ended().state == "sent"


def test_after_500_and_500_it_is_delivered_under_one_id(engine, cast, receiver):
    hook = receiver((500, b"broken \0 \xff"), 500, 200)
    cast.reviewer.approve(cast.agent.park(callback_url=hook.url))

    first, second, third = hook.wait_for(3)
    delivery = ended(state="sent")
    assert {one.headers["webhook-id"] for one in hook.requests} == {str(delivery.id)}
    assert 1 <= second.at - first.at < 5 <= third.at - second.at
    assert list(delivery.attempts.values_list("succeeded", "summary", "detail")) == [
        (False, "HTTP 500", "broken \ufffd \ufffd"),
        (False, "HTTP 500", "ok"),
        (True, "HTTP 200", ""),
    ]
