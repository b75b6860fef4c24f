"""Telling which skills a tool call invokes, with no client."""

import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.clients.drivers import DRIVERS
from context_report.clients.skill_calls import skills_in
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.registry import load_profile


@pytest.mark.parametrize(
    ("target", "call", "skills"),
    [
        ("claude_code", Call("Skill", {"skill": "/tidy"}), ["demo:tidy"]),
        ("claude_code", Call("Skill", {"skill": "built-in"}), ["built-in"]),
        ("claude_code", Call("Skill", "{broken"), []),
        ("claude_code", Call("Read", {"file_path": "/p/skills/tidy/SKILL.md"}), ["demo:tidy"]),
        ("claude_code", Call("Read", {"file_path": "/p/skills/untidy/SKILL.md"}), []),
        ("claude_code", Call("Write", {"file_path": "/p/skills/tidy/SKILL.md"}), []),
        ("codex_cli", Call("exec", 'tools.exec_command({cmd: "cat /p/tidy/SKILL.md"})'), ["demo:tidy"]),
        ("codex_cli", Call("exec_command", {"cmd": "cat SKILL.md", "workdir": "/p/skills/tidy"}), ["demo:tidy"]),
        ("codex_cli", Call("exec_command", {"cmd": "ls /p/skills/tidy; cat other/SKILL.md"}), []),
    ],
)
def test_a_skill_is_called_for_by_the_clients_tool_or_by_reading_it(tree, target, call, skills):
    skill = "---\nname: tidy\ndescription: Tidy up.\n---\nSort it.\n"
    folder = tree({".claude-plugin/plugin.json": {"name": "demo"}, "skills/tidy/SKILL.md": skill})
    artifact = read_artifact(Source(folder), "plugin", load_profile(target))
    assert list(skills_in(call, DRIVERS[target], artifact)) == skills
