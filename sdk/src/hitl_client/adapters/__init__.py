"""Durable approval for agent frameworks: see `langgraph`, `openai_agents` and `pydantic_ai`."""

from hitl_client.adapters._outcomes import Outcome
from hitl_client.adapters._tools import ToolOptions

__all__ = ["Outcome", "ToolOptions"]
