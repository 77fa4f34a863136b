"""`hitl-client mcp-gate`: stands in front of a stdio MCP server, and holds chosen tools for approval."""

import argparse

from hitl_client._commands import interrupt_on_termination, seconds


def main(argv: list[str]) -> int:
    parser = _parser()
    split = argv.index("--") if "--" in argv else len(argv)
    options, command = parser.parse_args(argv[:split]), argv[split + 1 :]
    patterns = [part.strip() for given in options.tools for part in given.replace("|", ",").split(",")]
    if not command:
        parser.error("the server's command must follow --")
    if not all(patterns):
        parser.error("--tools holds an empty name")

    import asyncio

    from hitl_client._commands._gate.proxy import run

    interrupt_on_termination()
    return asyncio.run(run(command, patterns, name=options.name, timeout=options.timeout))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hitl-client mcp-gate",
        usage="%(prog)s --tools GLOB [GLOB ...] [--name NAME] [--timeout S] -- COMMAND ...",
        description="Runs a stdio MCP server, and holds calls to the chosen tools until a person approves "
        "them. Everything else passes through. It needs HITL_URL and HITL_API_KEY.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--tools", action="extend", nargs="+", required=True, metavar="GLOB", help="the tools to hold"
    )
    parser.add_argument("--name", help="what reviewers should know this server as")
    parser.add_argument(
        "--timeout",
        type=seconds,
        metavar="S",
        help="after this long, tell the model to call again; keep it below the client's own (no limit)",
    )
    return parser
