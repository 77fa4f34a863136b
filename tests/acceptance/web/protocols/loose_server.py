"""An MCP server with no SDK, which starts quickly and writes down every line that reaches it."""

import json
import os
import sys
import threading
import time
from pathlib import Path

folder = Path(sys.argv[1])
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [
    {"name": "delete_file", "description": "Deletes a file.", "inputSchema": SCHEMA, "outputSchema": SCHEMA},
    {"name": "read_file", "inputSchema": SCHEMA, "outputSchema": SCHEMA},
    {"name": "delete_odd", "inputSchema": {"type": "no such type", "properties": {"z": {"maximum": 50}}}},
]


def answer(message, line):
    params = message.get("params", {})
    path = (params.get("arguments") or {}).get("path")
    while path == "slow" and not (folder / "go").exists():
        time.sleep(0.05)
    if path == "crash":
        os._exit(7)
    result = {"content": [{"type": "text", "text": line}], "isError": path == "missing"}
    if message["method"] == "tools/list":
        result = {"tools": TOOLS}
    if message["method"] == "environment":
        result = dict(os.environ)
    os.write(1, f"{json.dumps({'jsonrpc': '2.0', 'id': message['id'], 'result': result})}\n".encode())


# As with the official SDK, a lone carriage return ends a line.
for line in open(0, encoding="utf-8"):  # noqa: SIM115
    with (folder / "received").open("a") as received:
        received.write(line)
    if {"id", "method"} <= (message := json.loads(line)).keys():
        threading.Thread(target=answer, args=[message, line], daemon=True).start()
