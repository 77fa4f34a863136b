"""An ordinary agent, for docs/how-to/pydantic-ai.md. Its model is scripted, so it needs no key."""

from pydantic_ai import Agent, ModelResponse, TextPart, Tool, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def refund(order: str, amount: int) -> str:
    """Pay an order's money back."""
    print(f"Refunded {amount} on {order}")
    return f"receipt-{order}"


def scripted_model(*calls):
    """Makes its calls, then repeats what it was told about them."""

    def reply(messages, info):
        if len(messages) == 1:
            return ModelResponse(
                [ToolCallPart(*call, tool_call_id=f"call-{n}") for n, call in enumerate(calls)]
            )
        return ModelResponse([TextPart("\n".join(str(part.content) for part in messages[-1].parts))])

    return FunctionModel(reply)


model = scripted_model(*[("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")])
agent = Agent(model, tools=[Tool(refund, requires_approval=True)])
