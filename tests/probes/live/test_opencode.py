"""A project in the real OpenCode, which has no hooks and no plugins that we measure."""

import sys
from pathlib import Path

import pytest

from context_report.calibration.harness import package
from context_report.clients.client import find_client
from context_report.clients.scenario import Scenario, Step
from context_report.clients.scripted_runs import run_scenario

SERVER = Path(__file__).parents[3] / "examples/line-counter/server.py"
SKILL = (".opencode/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy a folder up.\n---\nSort it by size.\n")


@pytest.mark.smoke
def test_a_skill_is_listed_and_its_body_arrives(client_program):
    client = find_client("opencode", client_program("opencode"))
    run = run_scenario(client, Scenario([package((SKILL,))], [Step(), Step([client.driver.skill_call("tidy")])]))
    assert "Tidy a folder up." in "".join(run.opening.texts)
    assert "Sort it by size." in "".join(run.phases[1].texts)


def test_a_healthy_project_is_seen_whole(live, tree):
    server = {"type": "local", "command": [Path(sys.executable).name, "-c", SERVER.read_text()]}
    files = {
        SKILL[0]: SKILL[1],
        "AGENTS.md": "Answer in whole sentences.\n",
        ".opencode/agents/review.md": "---\ndescription: Reviews a change.\nmode: subagent\n---\nReview it.\n",
        ".opencode/commands/git/ship.md": "---\ndescription: Ships it.\n---\nCommit the work and push it.\n",
        "opencode.json": {"mcp": {"lines": server}},
    }
    report = live(tree(files), "opencode")
    components = report.values("reachability")["components"]
    assert (report.alarms(), report.values("reachability")["disagreements"]) == ({}, [])
    assert [each["evidence"] for each in components] == ["client"] * 5
