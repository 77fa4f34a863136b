"""The tools over streamable HTTP. It is stateless, so any process can answer any request."""

import asyncio
import itertools
from contextlib import nullcontext
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request

from approvals.errors import Refusal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.realtime.long_poll import Poll
from approvals.security.access import Caller
from approvals.web import refusals
from approvals.web.protocols import actions, large_actions, plain_values
from approvals.web.protocols.exchange import Exchange
from approvals.web.protocols.mcp import keepalive
from approvals.web.protocols.mcp.tools import INSTRUCTIONS, TOOLS, wait_s

_LISTING = [
    types.Tool(
        name=name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
        ),
    )
    for name, tool in TOOLS.items()
]


async def serve(exchange: Exchange) -> None:
    match exchange.message:
        case {"method": "tools/call", "params": {"arguments": dict()} as params}:
            exchange.arguments = params.pop("arguments")
            if isinstance(action_id := exchange.arguments.get("action_id"), str):
                # No longer than a connection may go without a sign of life.
                seconds = min(wait_s(params.get("name"), exchange.arguments), keepalive.EVERY_S)
                await large_actions.hand_over_if_large(exchange, action_id, wait_s=seconds)
    await exchange.delegate_to(_application)


async def _application(scope: Any, receive: Any, send: Any) -> None:
    # Only progress needs a stream. The official client refuses an event over 1 MiB, and takes any JSON body.
    _, takes_stream = check_accept_headers(Request(scope))
    streams = takes_stream and _wants_progress(Exchange.of(scope).message)
    # Daphne has no lifespan to hold a manager open, and one for each request ends its handlers with it.
    manager = StreamableHTTPSessionManager(_server, stateless=True, json_response=not streams)
    async with manager.run():
        with nullcontext(send) if streams else keepalive.padded(send) as reply:
            await manager.handle_request(scope, receive, reply)


def _wants_progress(message: dict[str, Json]) -> bool:
    match message:
        case {"params": {"name": "await_decision", "_meta": {"progressToken": _}}}:
            return True
    return False


async def _list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=_LISTING)


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    if not (tool := TOOLS.get(params.name)):
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    assert context.request
    exchange = Exchange.of(context.request.scope)

    def attempt(caller: Caller, poll: Poll) -> types.CallToolResult:
        answer = tool.attempt(caller, poll, exchange.arguments or {})
        return _result(answer, answer["advice"])

    progress = asyncio.create_task(_report_progress(context))
    try:
        return await exchange.wait(attempt)
    except Refusal as refusal:
        return _result(refusals.as_document(refusal), is_error=True)
    finally:
        progress.cancel()


async def _report_progress(context: ServerRequestContext[Any]) -> None:
    """Some clients start their time-out afresh at each report."""
    for waited in itertools.count(keepalive.EVERY_S, keepalive.EVERY_S):
        await asyncio.sleep(keepalive.EVERY_S)
        await context.session.report_progress(waited, message="Waiting for a person.")


def _result(document: dict[str, Json], *advice: str, is_error: bool = False) -> types.CallToolResult:
    structured = plain_values.for_mcp(document)
    texts = [exact_json.dumps(document), *advice]
    if "inexact" in structured:
        texts.append("Take the values listed under `inexact` from the JSON text, which has them exactly.")
    content: list[types.ContentBlock] = [types.TextContent(text=text) for text in texts]
    return types.CallToolResult(content=content, structured_content=structured, is_error=is_error)


_server = Server(
    "hitl",
    version=actions.SERVER_VERSION,
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
)
