"""An MCP server whose tools, named as its arguments, do nothing. It lets a guard on such a tool be tried."""

import json
import sys
from typing import Any


def _result(method: str, parameters: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        about = {"name": "stand-in", "version": "1"}
        return {
            "protocolVersion": parameters.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        schema = {"type": "object", "properties": {}, "additionalProperties": True}
        return {"tools": [{"name": name, "description": "A tool.", "inputSchema": schema} for name in sys.argv[1:]]}
    return {"content": [{"type": "text", "text": "Done."}]} if method == "tools/call" else None


def main() -> None:
    """Answer JSON-RPC requests on stdin until it closes."""
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = _result(request.get("method"), request.get("params") or {})
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
