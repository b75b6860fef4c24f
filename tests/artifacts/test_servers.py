import pytest

STDIO = {"command": "true", "args": ["--quiet"]}
URL = "https://example.com/mcp"
TOML = '[{}.db]\ncommand = "true"\n'


def config(entry=STDIO, key="mcpServers"):
    return {key: {"db": entry}}


@pytest.mark.parametrize(
    ("broken", "fixed", "alarm", "cause"),
    [
        (config({"url": URL}), config({"type": "http", "url": URL}), "error server-invalid", "no `type`"),
        (config({**STDIO, "type": "local"}), config({**STDIO, "type": "stdio"}), "error server-invalid", "`type`"),
        (config({"command": ["true"]}), config(), "error server-invalid", "`command` string"),
        (config({**STDIO, "args": "-q"}), config(), "error server-invalid", "`args`"),
        (config({**STDIO, "env": {"P": 1}}), config({**STDIO, "env": {"P": "1"}}), "error server-invalid", "`env`"),
        (config(key="servers"), config(), "error server-invalid", 'it has "servers"'),
        (config(key="mcp_servers"), config(), "error server-invalid", '"mcpServers"'),
        ({"db": STDIO}, config(), "warning server-wrapper", "not in a project"),
        ('// Ours\n{"mcpServers": {}}', config({"type": "sse", "url": URL}), "error invalid-syntax", "comments"),
    ],
)
def test_claude_code(twins, broken, fixed, alarm, cause):
    twins({".mcp.json": broken}, {".mcp.json": fixed}, alarm, cause, "mcp-server", "claude_code", ".mcp.json")


def test_codex_spells_the_key_its_own_way(twins):
    broken, fixed = ({".codex/config.toml": TOML.format(key)} for key in ("mcpServers", "mcp_servers"))
    twins(broken, fixed, "error server-invalid", '"mcp_servers"', "mcp-server", "codex_cli")


def test_gemini_takes_comments_and_no_byte_order_mark(twins):
    text = '{"mcpServers": {"db": {"httpUrl": "https://example.com/mcp"}}} // Ours'
    broken, fixed = ({".gemini/settings.json": start + text} for start in ("\ufeff", ""))
    twins(broken, fixed, "error byte-order-mark", "BOM", "mcp-server", "gemini_cli")


@pytest.mark.parametrize(
    ("target", "wrong", "right"),
    [
        ("claude_code", ".claude/mcp.json", ".mcp.json"),
        ("claude_code", ".claude/settings.json", ".mcp.json"),
        ("copilot", ".vscode/mcp.json", ".github/mcp.json"),
        ("gemini_cli", ".gemini/mcp.json", ".gemini/settings.json"),
        ("cursor", ".vscode/mcp.json", ".cursor/mcp.json"),
    ],
)
def test_file_that_the_client_does_not_open(twins, target, wrong, right):
    twins({wrong: config()}, {right: config()}, "error not-discovered", wrong, "mcp-server", target)


def test_bare_map_is_for_plugins(read):
    files = {".mcp.json": {"db": STDIO}}
    assert read(files, "mcp-server", subject=".mcp.json", rooted=True).alarms == {"server-invalid": "error"}
    for kind, subject in (("plugin", "."), ("mcp-server", ".mcp.json")):
        reading = read({**files, ".claude-plugin/plugin.json": {"name": "kit"}}, kind, subject=subject)
        assert ([server.listed_as for server in reading.artifact.servers], reading.alarms) == (["plugin_kit_db"], {})


def test_variables(read):
    entry = {"command": "true", "args": ["${MODE:-fast}", "${TOKEN}"]}
    (server,) = read({".mcp.json": config(entry)}, "mcp-server").artifact.servers
    assert (list(server.argv), list(server.unset)) == (["true", "fast", "${TOKEN}"], ["TOKEN"])


def test_an_empty_url_is_a_placeholder_that_neither_fails_nor_passes(tree, measure):
    files = {".claude-plugin/plugin.json": {"name": "kit"}, ".mcp.json": config({"type": "http", "url": ""})}
    report = measure(tree(files))
    [finding] = report.values("conformance")["findings"]
    assert (finding["id"], finding["severity"]) == ("server-not-configured", "note")
    assert (report.alarms(), report.result("reachability")) == ({}, "NotAvailable")
    assert not report.values("reachability").get("components")


def test_an_empty_url_is_named_as_the_fault_where_it_is_no_placeholder(twins):
    broken, fixed = ({".gemini/settings.json": config({"url": url})} for url in ("", URL))
    twins(broken, fixed, "error server-invalid", "an empty `url`", "mcp-server", "gemini_cli")
