"""A stdio MCP server with one tool, small enough to need no SDK."""

import json
import sys

COUNT_LINES = {
    "name": "count_lines",
    "description": "Count the lines of a text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
HANDLERS = {
    "initialize": lambda params: {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "line-counter", "version": "1.0.0"},
    },
    "ping": lambda params: {},
    "tools/list": lambda params: {"tools": [COUNT_LINES]},
    "tools/call": lambda params: {
        "content": [{"type": "text", "text": str(len(params["arguments"]["text"].splitlines()))}]
    },
}

for message in map(json.loads, sys.stdin):
    if "id" in message:
        handler = HANDLERS.get(message["method"])
        unknown = {"error": {"code": -32601, "message": "No such method"}}
        body = {"result": handler(message.get("params"))} if handler else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
