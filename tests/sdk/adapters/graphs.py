import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from langgraph_agent import ScriptedModel

HELLO = {"messages": [("user", "Refund both.")]}
TWO_REFUNDS = [("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")]


class State(TypedDict):
    log: Annotated[list, operator.add]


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
