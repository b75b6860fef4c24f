import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import detect_kind

AGENT = "---\nname: critic\ndescription: Review.\n---\n"


@pytest.mark.parametrize(
    ("path", "content", "of_file", "of_folder"),
    [
        ("SKILL.md", AGENT, "skill", "skill"),
        ("skill.md", AGENT, "skill", "skill"),
        ("commands/go.md", "Go.", "skill", "plugin"),
        ("agents/critic.md", "Review.", "subagent", "plugin"),
        ("agents/CLAUDE.md", "Text.", "instruction-file", "plugin"),
        ("critic.md", AGENT, "subagent", None),
        ("critic.agent.md", "Review.", "subagent", None),
        ("critic.toml", 'developer_instructions = "Review."', "subagent", None),
        ("a.instructions.md", AGENT, "instruction-file", None),
        ("a.mdc", AGENT, "instruction-file", None),
        (".cursorrules", "Text.", "instruction-file", "project"),
        ("hooks.json", "{", "hook", "hook"),
        ("guard.json", {"PreToolUse": []}, "hook", None),
        ("guard", "#!/bin/sh\n", "hook", None),
        (".mcp.json", {"db": {"command": "true"}}, "mcp-server", "mcp-server"),
        ("db.json", {"db": {"command": "true"}}, "mcp-server", None),
        ("build.json", {"name": "site", "serve": {"command": "true"}}, None, None),
        ("settings.json", {"mcpServers": {}}, "mcp-server", None),
        ("config.toml", "[mcp_servers.db]", "mcp-server", None),
        ("gemini-extension.json", {"name": "kit"}, None, "plugin"),
        ("notes.txt", "Text.", None, None),
    ],
)
def test_kind(tree, path, content, of_file, of_folder):
    folder = tree({path: content})
    assert (detect_kind(Source(folder / path)), detect_kind(Source(folder))) == (of_file, of_folder)
