"""Durable approval for Pydantic AI agents."""

from hitl_client.adapters._core import needs_extra

with needs_extra("pydantic-ai"):
    from hitl_client.adapters.pydantic_ai._durable import DurableAgent

__all__ = ["DurableAgent"]
