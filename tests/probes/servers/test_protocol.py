"""Each expectation here is what the real client did with such a server."""

import pytest

SERVER = """
import json, sys
habit = sys.argv[1]
def tool(name, **more):
    return {"name": name, "description": "Finds notes.", "inputSchema": {"type": "object"}, **more}
for request in map(json.loads, sys.stdin):
    method, params, result = request["method"], request.get("params", {}), None
    if "id" not in request or (method, habit) == ("server/discover", "silent"):
        continue
    if (method, habit) == ("server/discover", "exits"):
        sys.exit(1)
    if (method, habit) == ("server/discover", "stateless"):
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
                  "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    elif (method, habit) == ("server/discover", "terse"):
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif method == "initialize" and habit not in ("stateless", "terse"):
        result = {"protocolVersion": "1.0" if habit == "odd-version" else params["protocolVersion"],
                  "capabilities": {} if habit == "undeclared" else {"tools": {}},
                  "serverInfo": {"name": "s"} if habit == "no-version" else {"name": "s", "version": "1"}}
    elif method == "tools/list":
        assert ("_meta" in params) == (habit in ("stateless", "terse"))
        result = {"tools": [tool("a")]}
        cursors = {"paged": "2", "empty-cursor": "", "stateless": "", "endless": "", "null-cursor": None}
        if "cursor" in params and habit != "endless":
            result = {"tools": [tool("b")]}
        elif habit in cursors:
            result["nextCursor"] = cursors[habit]
        elif habit == "app":
            result["tools"].append(tool("b", _meta={"ui": {"visibility": ["app"]}}))
    body = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""
REFUSED = ("", {"server-handshake": "error"})
CUT_SHORT = ("a", {"tool-page-unread": "error"})
SEEN = {
    "claude_code": {
        "stateless": ("ab", {}),
        "terse": ("a", {}),
        "exits": ("a", {}),
        "odd-version": REFUSED,
        "no-version": REFUSED,
        "undeclared": REFUSED,
        "empty-cursor": CUT_SHORT,
        "endless": ("a", {}),
        "app": ("a", {}),
    },
    "copilot": {
        "terse": REFUSED,
        "exits": REFUSED,
        "odd-version": ("a", {}),
        "undeclared": ("a", {}),
        "empty-cursor": ("ab", {}),
        "endless": REFUSED,
        "app": ("ab", {}),
    },
    "gemini_cli": {"stateless": REFUSED, "exits": ("a", {}), "paged": CUT_SHORT, "null-cursor": REFUSED},
}


@pytest.fixture
def servers(tree):
    def build(target, habits):
        entries = {habit: {"command": "python3", "args": ["-S", "-c", SERVER, habit]} for habit in habits}
        if target == "gemini_cli":
            return tree({"gemini-extension.json": {"name": "notes", "version": "1.0.0", "mcpServers": entries}})
        return tree({".claude-plugin/plugin.json": {"name": "notes"}, ".mcp.json": {"mcpServers": entries}})

    return build


@pytest.mark.parametrize("target", SEEN)
def test_a_server_is_accepted_and_paged_as_its_client_does(servers, measure, target):
    values = measure(servers(target, SEEN[target]), target=target).values("reachability")
    found = {}
    for server in values["components"]:
        own = [finding for finding in values["findings"] if finding["message"].startswith(f"{server['name']}:")]
        found[server["name"]] = ("".join(server.get("tools", [])), {each["id"]: each["severity"] for each in own})
    assert found == SEEN[target]


def test_a_server_that_ignores_discovery_connects_after_a_wait(servers, measure):
    report = measure(servers("claude_code", ["silent"]), timeout_cap=3)
    assert report.result("reachability") == "PASSED"
    assert [finding["id"] for finding in report.values("conformance")["findings"]] == ["server-ignores-discovery"]
