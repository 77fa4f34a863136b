"""Durable approval for LangGraph graphs and LangChain agents."""

from hitl_client.adapters._core import needs_extra as _needs_extra

with _needs_extra("langgraph"):
    from hitl_client.adapters.langgraph._durable import DurableGraph

__all__ = ["DurableGraph"]
