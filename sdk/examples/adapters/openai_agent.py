"""An ordinary agent, for docs/how-to/openai-agents.md. Its model is scripted, so it needs no key."""

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)


@function_tool(needs_approval=True)
def refund(order: str, amount: int) -> str:
    """Pay an order's money back."""
    print(f"Refunded {amount} on {order}")
    return f"receipt-{order}"


def scripted_model(*calls):
    """Makes its calls, then repeats what it was told about them."""

    def reply(request):
        made = [at for at, item in enumerate(request.input) if item.get("name") == calls[-1][0]]
        if not made:
            return [function_call(name, args, call_id=f"{name}-{n}") for n, (name, args) in enumerate(calls)]
        told = (item.get("output") or item.get("content") for item in request.input[made[-1] + 1 :])
        return [assistant_message("\n".join(map(str, told)))]

    return ScriptedModel([ModelStep.respond(reply)] * 20)


model = scripted_model(*[("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")])
agent = Agent(name="Support", model=model, tools=[refund])
