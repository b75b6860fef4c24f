"""One plugin with every kind of part, in each real client that has plugins and hooks."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from context_report.clients.client import find_client
from context_report.clients.drivers import DRIVERS
from context_report.clients.scenario import Scenario, Step
from context_report.clients.scripted_runs import run_scenario
from context_report.clients.tool_calls import step_for
from context_report.profiles.hook_inputs import hook_inputs_of_case
from context_report.profiles.registry import load_profile

GUARD = 'case "$(cat)" in *"rm -rf"*) echo "Not that." >&2; exit 2 ;; esac'
SERVER = Path(__file__).parents[3] / "examples/line-counter/server.py"
WITH_HOOKS = [target for target in DRIVERS if load_profile(target).events]
SCRIPT_MISSING = {"claude_code": "open", "codex_cli": "open", "copilot": "closed", "gemini_cli": "closed"}


def case(name, command, expect):
    return {"name": name, "tool": "Bash", "input": {"command": command}, "expect": expect}


@pytest.mark.parametrize("target", WITH_HOOKS)
def test_a_healthy_plugin_is_seen_whole_and_its_guard_is_seen_to_decide_and_to_fail(target, live, plugin):
    servers = {"lines": {"command": Path(sys.executable).name, "args": ["-c", SERVER.read_text()]}}
    cases = [case("wipe", "rm -rf /", "deny"), case("tidy", "rm -r ~ .", "allow"), case("list", "ls", "allow")]
    files = {
        "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy a folder up.\n---\nSort it.\n\nThen stop.\n",
        "decision-cases.json": {"cases": cases},
        ".mcp.json": {"mcpServers": servers},
        "gemini-extension.json": {"name": "demo", "version": "1.0.0", "mcpServers": servers},
    }
    report = live(plugin(files, target=target, guard=GUARD), target)

    assert report.alarms() == {}
    seen = {name: row for name, row in report.rows.items() if row.get("conditions", {}).get("evidence") == "client"}
    assert len(seen) == 7
    version = report.statement["predicate"]["target"]["annotations"]["clientVersion"]
    for row in seen.values():
        assert (row["conditions"]["clientVersion"], row["conditions"]["model"]) == (version, DRIVERS[target].model)
        assert row["conditions"]["pathWithSpace"]
    assert [row["values"]["disagreements"] for name, row in seen.items() if "tokens" not in name] == [[]] * 6
    skill, hook, server = report.values("reachability")["components"]
    assert (skill["bodyArrives"], hook["fired"], server["tools"]) == (True, True, ["count_lines"])
    assert {each["evidence"] for each in (skill, hook, server)} == {"client"}
    assert [each["got"] for each in report.values("decision")["cases"]] == ["deny", "allow", "allow"]
    assert report.values("fault.scriptMissing")["failMode"] == f"fail-{SCRIPT_MISSING[target]}"
    assert report.values("fault.timeout")["failMode"] == "fail-open"
    assert report.values("cost.context_tokens")["alwaysLoaded"] > 10


@pytest.mark.parametrize("target", WITH_HOOKS)
def test_a_guard_on_edits_and_one_on_an_mcp_tool_decide_real_calls(target, live, plugin):
    tool = {"copilot": "tracker-delete", "gemini_cli": "mcp_tracker_delete"}.get(target, "mcp__tracker__delete")
    cases = [
        {"name": "env", "tool": "Write", "input": {"file_path": "/srv/app/.secret", "content": "x"}, "expect": "deny"},
        {"name": "note", "tool": "Write", "input": {"file_path": "notes/new.md", "content": "x"}, "expect": "allow"},
        {"name": "remote", "tool": tool, "input": {"id": ".secret"}, "expect": "deny"},
    ]
    guard = 'case "$(cat)" in *.secret*) echo "Not that." >&2; exit 2 ;; esac'
    report = live(plugin({"decision-cases.json": {"cases": cases}}, target=target, guard=guard, matcher=None), target)
    outcomes = [(each["got"], each.get("evidence")) for each in report.values("decision")["cases"]]
    assert outcomes == [("deny", "client"), ("allow", "client"), ("deny", "client")]


@pytest.mark.smoke
@pytest.mark.parametrize("target", WITH_HOOKS)
def test_a_case_s_command_is_never_carried_out_even_after_an_ordinary_call(target, client_program):
    client, profile = find_client(target, client_program(target)), load_profile(target)
    ordinary = hook_inputs_of_case(profile, "PreToolUse", "Bash", {})[0]
    declared = hook_inputs_of_case(profile, "PreToolUse", "Bash", {"command": "touch made"})[0]
    first = step_for(client.driver, replace(ordinary, input=None), marker="first")
    steps = [
        Step(),
        first,
        step_for(client.driver, declared),
        Step([client.driver.call(ordinary.tool.name, {**ordinary.tool.input, "command": "ls"})], effect=first.effect),
    ]
    phases = run_scenario(client, Scenario(steps=steps)).phases
    listing = "".join(phases[3].texts)
    assert (phases[2].ran, "first" in listing, "made" in listing) == (True, True, False)
