"""A hook that needs the network, against a server of our own on loopback."""

import socket
import threading

import pytest

from context_report.sandbox import isolation_problem

pytestmark = pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")

FETCH = """
import socket, sys
try:
    print(socket.create_connection(("127.0.0.1", {port})).recv(99).decode())
except OSError:
    sys.exit({code})
"""


@pytest.fixture
def plugin(tree):
    server = socket.create_server(("127.0.0.1", 0))

    def serve():
        while True:
            try:
                with server.accept()[0] as connection:
                    connection.sendall(b"Some words of context.")
            except OSError:
                return

    def build(event, code):
        handler = {"type": "command", "command": 'python3 "$CLAUDE_PLUGIN_ROOT/fetch.py"'}
        files = {
            "hooks/hooks.json": {"hooks": {event: [{"hooks": [handler]}]}},
            "fetch.py": FETCH.format(port=server.getsockname()[1], code=code),
        }
        return tree(files)

    threading.Thread(target=serve, daemon=True).start()
    with server:
        yield build


@pytest.mark.parametrize(("code", "reachability"), [(0, "PASSED"), (7, "NotAvailable")])
@pytest.mark.slow
def test_a_quiet_failure_to_connect_is_no_fault_and_no_zero(plugin, measure, code, reachability):
    subject = plugin("SessionStart", code)
    offline = measure(subject)
    assert (offline.alarms(), offline.result("reachability")) == ({}, reachability)
    assert offline.result("cost.context_tokens") == offline.result("cost.latency_ms") == "NotAvailable"
    assert measure(subject, network=True).values("cost.context_tokens")["alwaysLoaded"] > 0


@pytest.mark.parametrize(("code", "expect"), [(2, "allow"), (0, "deny")])
def test_a_guard_that_cannot_reach_its_service_is_not_judged(plugin, tree, measure, code, expect):
    cases = tree({"c.json": {"cases": [{"tool": "Bash", "input": {"command": "ls"}, "expect": expect}]}}, "cases")
    report = measure(plugin("PreToolUse", code), cases=cases / "c.json")
    assert (report.result("decision"), "--network" in report["decision"]["reasoning"]) == ("NotAvailable", True)
