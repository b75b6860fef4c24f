import pytest

SERVER = """
import json, os, sys
{before}
for message in map(json.loads, sys.stdin):
    method = message.get("method")
    if method == "initialize":
        result = {{"protocolVersion": "2025-06-18", "capabilities": {{"tools": {{}}}},
                  "serverInfo": {{"name": "s", "version": "1"}}, "instructions": "Count with care."}}
    elif method == "tools/list":
        page = int(message["params"].get("cursor", 0))
        result = {{"tools": {tools}[page:page + 1]}} | ({{"nextCursor": str(page + 1)}} if page + 1 < {count} else {{}})
    elif method == "tools/call":
        sys.exit("a tool was called")
    elif "id" in message:
        result = {{}}
    else:
        continue
    print(json.dumps({{"jsonrpc": "2.0", "id": message["id"], "result": result}}{indent}), flush={flush})
"""
SCHEMA = {"type": "object", "properties": {"text": {"type": "string", "pattern": "(?<word>\\p{L}+)"}}}
COUNT = {"name": "count", "description": "Counts the words of a text.", "inputSchema": SCHEMA}
STARTED = {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}


@pytest.fixture
def plugin(tree):
    def build(entry=STARTED, tools=(COUNT,), before="", flush=True, indent="", name="words"):
        code = SERVER.format(before=before, tools=list(tools), count=len(tools), flush=flush, indent=indent)
        config = {"mcpServers": {"counter": entry}}
        return tree({".claude-plugin/plugin.json": {"name": name}, ".mcp.json": config, "server.py": code}, name)

    return build


def test_a_healthy_server_is_listed_over_every_page_timed_and_counted(plugin, measure):
    report = measure(plugin(tools=[COUNT, {**COUNT, "name": "tally"}]), n=2)
    assert report.alarms() == {}
    assert report.values("reachability")["components"][0]["tools"] == ["count", "tally"]
    assert len(report.values("cost.latency_ms")["perServer"]["counter"]["samples"]) == 2
    assert 0 < report.values("cost.context_tokens")["alwaysLoaded"] < report.values("cost.context_tokens")["onDemand"]


def test_a_client_that_sends_schemas_up_front_pays_for_them_always(plugin, measure):
    values = measure(plugin(), target="copilot").values("cost.context_tokens")
    assert (values["alwaysLoaded"] > 30, values["onDemand"]) == (True, 0)


@pytest.mark.parametrize(
    ("fault", "alarms"),
    [
        ({"before": "print('ready', flush=True)"}, {"server-stdout": "warning"}),
        ({"indent": ", indent=2"}, {"server-stdout": "error"}),
        ({"before": "1 / 0"}, {"crash": "error"}),
        ({"before": "sys.exit(0)"}, {"server-handshake": "error"}),
        ({"before": "import no_such_package"}, {"dependency-missing": "warning"}),
        ({"entry": {"command": "python3", "args": ["server.py"]}}, {"relative-path": "error"}),
        ({"entry": {"command": "python3 server.py"}}, {"server-command": "error"}),
        ({"entry": {"command": "${CLAUDE_PLUGIN_ROOT}/server.py"}}, {"script-not-executable": "error"}),
        ({"entry": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/dist/s.py"]}}, {"script-missing": "error"}),
        ({"entry": {"command": "python3", "args": ["${PLUGIN_ROOT}/server.py"]}}, {"variable-unset": "error"}),
        ({"entry": {"command": "no-such-launcher"}}, {"program-missing": "warning"}),
        ({"tools": [{**COUNT, "inputSchema": {"type": "array"}}]}, {"tool-invalid": "error"}),
        ({"tools": [{**COUNT, "inputSchema": {"type": "object", "required": "x"}}]}, {"tool-invalid": "error"}),
        ({"tools": [COUNT, COUNT]}, {"tool-duplicate": "error"}),
        ({"tools": [{**COUNT, "name": "count words"}]}, {"tool-name": "warning"}),
        ({"tools": [{**COUNT, "description": "x" * 5000}]}, {"description-cut": "warning"}),
    ],
)
def test_a_faulty_server_is_told_with_its_cause(plugin, measure, fault, alarms):
    assert measure(plugin(**fault)).alarms() == alarms


def test_text_with_no_newline_garbles_only_the_first_answer(plugin, measure):
    subject = plugin(before="print('ready', end='', flush=True)")
    assert measure(subject, timeout_cap=3).alarms() == {"server-stdout": "warning"}


def test_a_server_that_never_flushes_is_stopped_at_the_cap_and_not_timed(plugin, measure):
    report = measure(plugin(flush=False), timeout_cap=1)
    assert report.alarms() == {"server-timeout": "warning"}
    assert report.result("cost.latency_ms") == report.result("cost.context_tokens") == "NotAvailable"


@pytest.mark.parametrize(
    ("setup", "hint"),
    [
        ({"entry": {"type": "http", "url": "https://example.com/mcp"}}, "remote"),
        ({"before": "os.environ['WORDS_KEY']"}, "--env"),
        ({"entry": {**STARTED, "env": {"K": "${WORDS_KEY}"}}, "before": "assert '$' not in os.environ['K']"}, "--env"),
    ],
)
def test_our_limits_are_not_the_servers_faults_and_not_zero_tokens(plugin, measure, setup, hint):
    report = measure(plugin(**setup))
    assert report.alarms() == {}
    for attribute in ("reachability", "cost.latency_ms", "cost.context_tokens"):
        assert report.result(attribute) == "NotAvailable"
        assert hint in report[attribute]["reasoning"]


def test_a_credential_makes_it_measurable_and_stays_out_of_the_statement(plugin, measure):
    report = measure(plugin(before="print(os.environ['WORDS_KEY'], flush=True)"), env={"WORDS_KEY": "open-sesame"})
    assert report.result("reachability") == "PASSED"
    assert "open-sesame" not in str(report.statement)


def test_two_lone_servers_of_one_name_clash_in_the_extension_row(examples, measure):
    report = measure(examples / "line-counter", with_paths=[examples / "line-counter"])
    assert report.result("interference") == "NotApplicable"
    assert report.alarms("x-interference") == {"server-clash": "error"}
