"""Durable approval for agent frameworks: see `langgraph`, `openai_agents` and `pydantic_ai`."""

from hitl_client.adapters._core import Outcome

__all__ = ["Outcome"]
