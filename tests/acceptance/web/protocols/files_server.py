"""An MCP server on the official SDK, for the gate to stand in front of."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("files")


class Sure(BaseModel):
    sure: bool


def ask_if_sure() -> Elicit[Sure]:
    return Elicit("Are you sure?", Sure)


@server.tool()
def delete_file(path: str) -> str:
    """Deletes a file."""
    Path(path).unlink()
    return f"Deleted {path}"


@server.tool()
def delete_if_sure(path: str, reply: Annotated[Sure, Resolve(ask_if_sure)]) -> str:
    return delete_file(path) if reply.sure else "Kept"


@server.tool()
async def read_file(path: str, context: Context) -> str:
    await context.report_progress(1, 1)
    return Path(path).read_text()


@server.resource("files://motto")
def motto() -> str:
    return "Keep backups."


@server.prompt()
def tidy() -> str:
    return "Tidy up."


server.run()
