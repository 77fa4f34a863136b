"""Durable approval for agents of the OpenAI Agents SDK."""

from hitl_client.adapters._core import needs_extra

with needs_extra("openai-agents"):
    from hitl_client.adapters.openai_agents._durable import DurableAgent

__all__ = ["DurableAgent"]
