"""Ways in which one client reads less than the others, each beside a twin that loads."""

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.profiles.registry import load_profile

SERVERS = {"mcpServers": {"demo": {"command": "true"}}}
COMMAND = "---\ndescription: Ship it\n---\nShip it.\n"


def read(root, subject, kind, target):
    return read_artifact(Source(root / subject, root), kind, load_profile(target))


def test_copilot_reads_only_the_first_file_of_servers(tree):
    both = tree({".mcp.json": SERVERS, ".github/mcp.json": SERVERS}, "both")
    alone = tree({".github/mcp.json": SERVERS}, "alone")
    lost = read(both, ".github/mcp.json", "mcp-server", "copilot")
    assert (lost.servers, [finding.id for finding in lost.reachability]) == ((), ["not-discovered"])
    assert read(both, ".mcp.json", "mcp-server", "copilot").servers
    assert read(alone, ".github/mcp.json", "mcp-server", "copilot").servers


def test_copilot_follows_no_import_in_a_rule_of_claudes(tree):
    root = tree({".claude/rules/a.md": "See @./b.txt\n", ".claude/rules/b.txt": "More.\n"})
    for target, kinds in (("copilot", ["instructions"]), ("claude_code", ["instructions", "import"])):
        assert [prose.kind for prose in read(root, ".claude/rules/a.md", "instruction-file", target).prose] == kinds


def test_codex_loses_every_command_to_one_that_is_not_utf8(tree):
    files = {".codex-plugin/plugin.json": {"name": "demo"}, "commands/a.md": COMMAND}
    broken = tree({**files, "commands/b.md": COMMAND.encode() + b"\xe9"}, "broken")
    assert [prose.status for prose in read(broken, ".", "plugin", "codex_cli").prose] == ["dropped", "dropped"]
    assert [prose.status for prose in read(tree(files), ".", "plugin", "codex_cli").prose] == ["listed"]
