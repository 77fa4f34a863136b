"""An ordinary agent, for docs/how-to/langgraph.md. Its model is scripted, so it needs no key."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def refund(order: str, amount: int) -> str:
    """Pay an order's money back."""
    print(f"Refunded {amount} on {order}")
    return f"receipt-{order}"


class ScriptedModel(BaseChatModel):
    """Makes its calls, then repeats what it was told about them."""

    calls: list[tuple[str, dict]]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        if messages[-1].type == "tool":
            reply = AIMessage("\n".join(message.text for message in messages if message.type == "tool"))
        else:
            calls = [
                {"id": f"call-{n}", "name": name, "args": args} for n, (name, args) in enumerate(self.calls)
            ]
            reply = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


model = ScriptedModel(calls=[("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")])
graph = create_agent(model, [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
