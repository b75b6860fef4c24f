"""Installed arms and triggering in the real clients, with a scripted provider in the place of the user's."""

from contextlib import ExitStack

import pytest

from context_report import validate
from context_report.clients.drivers import DRIVERS
from context_report.efficacy.regrade import regraded
from context_report.llm.gateway.wire_formats import Call
from tests.efficacy.scripted import load, row_of, snapshot
from tests.llm.gateway.provider import KEY, providing

PLUGIN = {
    "demo/.claude-plugin/plugin.json": {"name": "demo"},
    "demo/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy a folder up.\n---\nSort it.\n",
    "demo/skills/shy/SKILL.md": "---\nname: shy\ndescription: Hide.\ndisable-model-invocation: true\n---\nHide it.\n",
}
PROMPTS = {"should": ["Clear this mess"], "shouldNot": ["Name a colour"]}
TASKS = {"tasks": [{"id": "t", "prompt": "What can you do?", "graders": [{"pattern": "tidy"}]}]}


@pytest.fixture
def study(manifest, client_program, monkeypatch):
    """From a provider's script to a manifest, and what the provider was sent."""
    monkeypatch.setenv("TEST_KEY", KEY)

    def build(script, target="claude_code", files=PLUGIN, mode="installed", **changes):
        url, sent = stack.enter_context(providing(script))
        model = {"provider": DRIVERS[target].provider, "id": "m", "baseUrl": url, "apiKeyEnv": "TEST_KEY"}
        changes |= {"models": [{**model, "client": str(client_program(target))}], "target": {"name": target}}
        subjects = [{"path": "demo", "kind": "plugin"}]
        return manifest(files, subjects=subjects, arms={"nPerArm": 1, "mode": mode}, **changes), sent

    with ExitStack() as stack:
        yield build


def test_installed_arms_and_triggers(study, cli):
    def script(sent):
        if "Clear this mess" in sent.text:
            return Call("Skill", {"skill": "demo:tidy"})
        return "I can tidy." if "Tidy a folder up." in sent.text else "Nothing."

    file, sent = study(script, tasks=TASKS, triggers=[{"skill": name, **PROMPTS} for name in ("tidy", "shy")])
    code, printed, _ = cli("run", file, "--run-id", "r")
    folder = file.parent / "out/runs/r"
    row, trigger = row_of(folder), row_of(folder, "x-trigger")
    assert (code, len(sent), validate(load(folder / "demo/anthropic--m.json"))) == (0, 4, [])
    assert [(each["ruleId"], each["lift"]) for each in row["values"]["perRule"]] == [("whole-artifact", 1)]
    assert (row["conditions"]["ablation"], row["conditions"]["loaded"]["demo:tidy"]) == ("installed-v1", "listed")
    assert [again.to_dict() for _, again in regraded(folder)] == [row]

    (skill,), (gap,) = trigger["values"]["perSkill"], trigger["values"]["unmeasured"]
    assert (skill["status"], skill["should"]["rate"], skill["shouldNot"]["rate"]) == ("listed", 1, 0)
    assert ("shy" in gap["part"], "does not offer it" in gap["reason"]) == (True, True)
    assert "demo:tidy: when it should 1/1 [21%, 100%], across 1 prompts" in printed
    assert not any(KEY.encode() in content for content in snapshot(file.parent / "out").values())

    assert (cli("run", file, "--resume")[0], len(sent), row_of(folder, "x-trigger")) == (0, 4, trigger)


def test_what_does_not_load_is_not_scored(study, cli):
    files = {name: content for name, content in PLUGIN.items() if "tidy" not in name}
    file, sent = study(lambda _: "Nothing.", files=files, tasks=TASKS, triggers=[PROMPTS])
    assert (cli("run", file)[0], sent) == (0, [])
    rows = [row_of(file.parent / "out", attribute) for attribute in ("efficacy", "x-trigger")]
    assert [row["result"] for row in rows] == ["NotAvailable"] * 2
    assert ("loads no part" in rows[0]["reasoning"], "does not offer" in rows[1]["reasoning"]) == (True, True)


def test_a_client_that_lists_no_descriptions_tests_only_the_name(study, cli):
    file, sent = study(
        lambda _: "Red.", "codex_cli", mode="isolated", tasks=None, triggers=[{"skill": "tidy", **PROMPTS}]
    )
    assert cli("run", file)[0] == 0
    row = row_of(file.parent / "out", "x-trigger")
    assert (row["result"], row["values"]["perSkill"][0]["status"]) == ("PASSED", "name-only")
    assert "only its name was tested" in row["reasoning"]
    assert not any("Tidy a folder up." in each.text for each in sent)
