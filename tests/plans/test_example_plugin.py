"""The example plugin: its Stop hook alone, and in the real client."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import context_report
from context_report.artifacts.components import PLUGIN
from context_report.clients.client import find_client
from context_report.clients.scenario import Package, Scenario
from context_report.clients.scripted_runs import run_scenario
from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE

FOLDER = Path(__file__).parents[2] / "examples/sealed-plan"
COMMAND = json.loads((FOLDER / "hooks/hooks.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]


def answering(outcome, summary=""):
    return f"""echo '{{"outcome": "{outcome}", "summary": "'"{summary}"'", "details": [], "steps": []}}'"""


@pytest.fixture
def stop(tree):
    """Run the hook, with a script in the place of context-report."""

    def run(project, script, event="{}", seconds="100"):
        programs = tree({"context-report": f"#!/bin/sh\n{script}"} if script else {}, "bin")
        (programs / "python3").symlink_to(os.path.realpath(sys.executable))
        env = {"PATH": programs, "CLAUDE_PLUGIN_ROOT": FOLDER, "CLAUDE_PROJECT_DIR": project}
        env |= {KEY_VARIABLE: "secret", KEY_FILE_VARIABLE: "secret"}
        command = COMMAND.replace(" 100", f" {seconds}")
        return json.loads(subprocess.check_output(command, shell=True, env=env, input=event.encode()) or "{}")

    return run


def test_the_hook_blocks_on_a_refusal_and_hands_on_no_key(stop, draft):
    reply = stop(draft().path, answering("refused", f"[${KEY_VARIABLE}${KEY_FILE_VARIABLE}]"))
    assert (reply["decision"], "does not pass. []" in reply["reason"]) == ("block", True)


@pytest.mark.parametrize(
    ("script", "options", "said"),
    [
        (answering("passed"), {}, None),
        (answering("failed"), {"event": '{"stop_hook_active": true}'}, None),
        (answering("failed"), {"event": "{"}, "the client's event could not be read."),
        (answering("undetermined", "No idea."), {}, "No idea."),
        ("", {}, "context-report is not on PATH."),
        ("exit 2", {}, "context-report exited 2 with no result."),
        (f"exec {shutil.which('sleep')} 20", {"seconds": "0.1"}, "it took more than 0.1 s."),
    ],
)
def test_the_hook_otherwise_lets_the_agent_stop(stop, draft, script, options, said):
    expected = {"systemMessage": f"sealed-plan: the plan was not checked: {said}"} if said else {}
    assert stop(draft().path, script, **options) == expected


def test_the_hook_is_silent_where_there_is_no_plan(stop, tmp_path):
    (tmp_path / ".plan-auditor/plans").mkdir(parents=True)
    assert stop(tmp_path, answering("failed")) == {}


def test_claude_code_is_sent_back_once(client_program, sealed):
    client, work = find_client("claude_code", client_program("claude_code")), sealed("echo Not yet; false")

    def install(folder, _):
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        shutil.copytree(Path(context_report.__file__).parent, folder / "tools/context_report")
        start = f'PYTHONPATH="${{0%/*}}" exec {shlex.quote(sys.executable)} -m context_report "$@"'
        (folder / "tools/context-report").write_text(f"#!/bin/sh\nenv | grep -q PLAN_AUDITOR || {start}\n")
        (folder / "tools/context-report").chmod(0o755)

    env = {"PATH": f"{PLUGIN}/tools:{os.environ['PATH']}", KEY_VARIABLE: "k" * 32}
    project = Package("work", False, lambda folder, _: shutil.copytree(work.path, folder, dirs_exist_ok=True))
    seen = run_scenario(client, Scenario([Package("sealed-plan", True, install, [COMMAND], env=env), project], cap=60))
    assert [(each.payload["stop_hook_active"], each.exit) for each in seen.hook_runs] == [(False, 0), (True, 0)]
    told = "\n".join(text for phase in seen.phases for text in phase.texts)
    assert ("Step 1 (Step 1) is failed" in told, "Not yet" in told, "sealed-plan:sealed-plan" in told) == (True,) * 3
    assert seen.exit_code == 0
