import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

TOOL = {"name": "find", "description": "Finds notes.", "inputSchema": {"type": "object"}}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "initialize": HELLO,
    "tools/list": {"tools": [TOOL]},
}
EVENTS = {"content-type": "text/event-stream"}


class Handler(BaseHTTPRequestHandler):
    """Each path is another kind of server."""

    def do_POST(self):
        self.server.paths.append(self.path)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method = request["method"]
        reply = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": RESULTS.get(method)})
        session = (self.headers["mcp-session-id"], self.headers["mcp-protocol-version"])
        if self.path == "/stateless" and self.headers["mcp-method"] == method:
            self.respond(200, {"content-type": "application/json"}, reply)
        elif self.path == "/session" and (method == "initialize" or session == ("7", "2025-06-18")):
            self.respond(200, {**EVENTS, "mcp-session-id": "7"}, f"data:\n\ndata: {reply}\n\n")
        elif self.path == "/private" and self.headers["authorization"] == "Bearer open-sesame":
            self.respond(200, {}, reply)
        elif self.path == "/messages":
            self.server.outbox.put((method, reply))
            self.respond(202)
        elif self.path == "/moved":
            self.respond(307, {"location": "/stateless"})
        elif self.path == "/away":
            self.respond(307, {"location": f"http://localhost:{self.server.server_port}/other-origin"})
        else:
            self.respond({"/private": 401, "/down": 503, "/page": 200, "/sse": 405, "/gone": 404}.get(self.path, 400))

    def do_GET(self):
        self.respond(200, EVENTS, "event: endpoint\ndata: /messages\n\n")
        method = None
        while method != "tools/list":
            method, reply = self.server.outbox.get()
            self.wfile.write(f"event: message\ndata: {reply}\n\n".encode())

    def respond(self, status, headers=None, body=""):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.outbox = [], queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def plugin(tree, host):
    def build(path, **more):
        entry = {"type": "http", "url": f"http://127.0.0.1:{host.server_port}{path}", **more}
        return tree({".claude-plugin/plugin.json": {"name": "notes"}, ".mcp.json": {"mcpServers": {"notes": entry}}})

    return build


@pytest.mark.parametrize(("path", "type"), [("/moved", "http"), ("/session", "http"), ("/sse", "sse")])
def test_a_remote_server_is_listed_timed_and_counted(plugin, measure, path, type):
    report = measure(plugin(path, type=type), network=True)
    assert report.alarms() == {}
    assert report.values("reachability")["components"][0]["tools"] == ["find"]
    assert report.values("cost.latency_ms")["perServer"]["notes"]["samples"]
    assert report.values("cost.context_tokens")["onDemand"] > 0
    assert "sandbox" not in report["reachability"]["conditions"]


def test_nothing_is_contacted_without_the_flag(plugin, measure, host):
    assert "--network" in measure(plugin("/session"))["reachability"]["reasoning"]
    assert host.paths == []


@pytest.mark.parametrize(
    ("path", "hint"), [("/private", "wants a login"), ("/down", "503"), ("/page", "not MCP"), ("/away", "origin")]
)
def test_a_server_that_will_not_tell_is_unmeasured(plugin, measure, host, path, hint):
    report = measure(plugin(path), network=True)
    assert (report.result("reachability"), report.result("cost.context_tokens")) == ("NotAvailable", "NotAvailable")
    assert hint in report["reachability"]["reasoning"]
    assert set(host.paths) == {path}


@pytest.mark.parametrize("path", ["/gone", "/sse"])
def test_a_url_that_does_not_serve_the_transport_fails(plugin, measure, path):
    assert measure(plugin(path), network=True).alarms() == {"server-handshake": "error"}


def test_a_token_comes_from_env_and_stays_out_of_the_statement(plugin, measure):
    subject = plugin("/private", headers={"Authorization": "Bearer ${NOTES_KEY}"})
    assert "NOTES_KEY" in measure(subject, network=True)["reachability"]["reasoning"]
    report = measure(subject, network=True, env={"NOTES_KEY": "open-sesame"})
    assert report.result("reachability") == "PASSED"
    assert "open-sesame" not in str(report.statement)
