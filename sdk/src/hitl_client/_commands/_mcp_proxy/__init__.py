"""The parts of `hitl-client mcp-gate`."""
