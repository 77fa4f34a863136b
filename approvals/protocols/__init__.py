"""MCP and A2A."""

from typing import Any


def serves(path: str) -> bool:
    return False


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    raise NotImplementedError
