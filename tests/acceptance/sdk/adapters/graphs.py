import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from langgraph_agent import ScriptedModel

from hitl_client.adapters.langgraph import DurableGraph

HELLO = {"messages": [("user", "Refund both.")]}
TWO_REFUNDS = [("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")]


class State(TypedDict):
    log: Annotated[list, operator.add]


def start(graph, value=HELLO, **options):
    flow = DurableGraph("flow", graph, **options)
    return flow, flow.invoke(value).run


def refund_tool(fired):
    def refund(order: str, amount: int) -> str:
        """Pay an order's money back."""
        fired.append((order, amount))
        return f"receipt-{order}"

    return refund


def refunder(fired, *, config=True, mode="batched", calls=TWO_REFUNDS, tools=None, more=(), **options):
    review = HumanInTheLoopMiddleware({"refund": config}, interrupt_mode=mode)
    tools = [refund_tool(fired)] if tools is None else tools
    return create_agent(ScriptedModel(calls=calls), tools, middleware=[review, *more], **options)


def careless(fired, name):
    """A node that ignores what its interrupt returns."""

    def node(state):
        interrupt({"step": name})
        fired.append(name)
        return {"log": [name]}

    return node


def plain(fired, name):
    return lambda state: fired.append(name) or {"log": [name]}


def in_line(nodes, state=State, **options):
    graph = StateGraph(state).add_sequence(list(nodes.items()))
    return graph.add_edge(START, next(iter(nodes))).compile(**options)


def side_by_side(nodes, state=State, **options):
    graph = StateGraph(state)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph.compile(**options)


class Script(BaseChatModel):
    """Makes each turn's (id, tool, arguments) calls, then repeats what the tools said."""

    turns: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = sum(message.type == "ai" for message in messages)
        calls = self.turns[turn] if turn < len(self.turns) else []
        calls = [{"id": key, "name": name, "args": dict(arguments)} for key, name, arguments in calls]
        heard = "" if calls else " | ".join(message.text for message in messages if message.type == "tool")
        return ChatResult(generations=[ChatGeneration(message=AIMessage(heard, tool_calls=calls))])


def pay_tool(ran, *, asks=False):
    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        if asks:
            interrupt({"to": to, "amount": amount})
        ran.append((to, amount))
        return f"paid {to} {amount}"

    return pay


def payments(*people, key=None, amount=400):
    return [(to if key is None else key, "pay", {"to": to, "amount": amount}) for to in people]


def tool_loop(turns, tools, *, node=None, **options):
    """A model and one plain ToolNode, which runs all of a turn's calls in one task."""
    model = Script(turns=turns)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", node or ToolNode(tools)).add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile(**options)


def payer(turns, tools, *, mode="batched", config=True, before=(), after=(), **options):
    review = HumanInTheLoopMiddleware({"pay": config}, interrupt_mode=mode)
    return create_agent(Script(turns=turns), tools, middleware=[*before, review, *after], **options)


def delegating(helpers, **options):
    """Calls each of the named sub-agents at once, from one ToolNode."""

    def task(to: str) -> str:
        """Delegate."""
        return helpers[to].invoke(HELLO)["messages"][-1].text

    return tool_loop([[(to, "task", {"to": to}) for to in helpers]], [task], **options)
