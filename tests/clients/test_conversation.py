"""Following a conversation and its skills, with no client."""

import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.clients.conversation import Conversation
from context_report.clients.drivers import DRIVERS
from context_report.clients.skill_calls import skills_in
from context_report.llm.gateway.wire_formats import Call, Request, wire_of
from context_report.llm.reply_readers import Outcome
from context_report.profiles.registry import load_profile

TOOLS = {"read": {}, "write": {}}
CALLING = Outcome("complete", "Wait.", {"c1": Call("read")})


def test_the_answer_is_not_that_of_a_subagent_or_a_side_call():
    conversation, final = Conversation("x-aside", lambda _: ()), Outcome("complete", "Mine.")
    conversation.hear(Request(["Go"], TOOLS), {}, CALLING)
    conversation.hear(Request(["A task"], TOOLS), {}, Outcome("complete", "Another's."))
    assert conversation.lost
    conversation.hear(Request(["Go"], TOOLS, ["c1"]), {}, final)
    for request, headers in (
        (Request(["A task"], TOOLS), {}),
        (Request(["Go", "Mine."], {}), {}),
        (Request(["Go", "Mine."], TOOLS), {"x-aside": "1"}),
    ):
        assert not conversation.hear(request, headers, Outcome("truncated", "Another's."))
    assert (conversation.last, conversation.lost) == (final, False)
    assert conversation.hear(Request(["Go", "Mine.", "Go on"], TOOLS), {}, Outcome("truncated", "More"))
    assert conversation.last.text == "More"


def test_a_skill_is_waited_for_only_a_few_turns():
    conversation = Conversation("", lambda _: ["other"], "tidy")
    assert [conversation.hear(Request([], TOOLS, ["c1"]), {}, CALLING) for _ in range(4)] == [False] * 3 + [True]
    assert (conversation.skills, conversation.triggered) == (["other"], False)


def test_tools_that_come_as_an_input_item_are_on_offer():
    body = {"input": [{"type": "additional_tools", "tools": [{"name": "functions", "tools": [{"name": "exec"}]}]}]}
    assert list(wire_of("/v1/responses").read(body).tools) == ["functions", "functions__exec"]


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
