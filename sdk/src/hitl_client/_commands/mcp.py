"""`hitl-client mcp`: the server's `/mcp`, for clients that speak only stdio."""

import argparse

from hitl_client._commands import interrupt_on_termination


def main(argv: list[str]) -> int:
    argparse.ArgumentParser(
        prog="hitl-client mcp",
        description="Offers hitl's tools to an MCP client over stdio: push_action, await_decision, "
        "claim_action, report_result and cancel_action. It needs HITL_URL and HITL_API_KEY.",
    ).parse_args(argv)

    import asyncio

    from hitl_client._commands._mcp_bridge import Bridge

    interrupt_on_termination()
    asyncio.run(Bridge().run())
    return 0
