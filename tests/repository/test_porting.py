"""Ports the example guard to Codex and Gemini CLI by doing what the Fix lines say, and nothing else."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from context_report import check
from context_report.statement.overview import Overview

EXAMPLE = Path(__file__).parents[2] / "examples/push-guard"
TARGETS = ("claude_code", "codex_cli", "gemini_cli")


def first_fix(plugin):
    statements = check(plugin, targets=TARGETS, static=True).statements
    return next(each.fix for one in statements for each in Overview(one).findings if each.severity == "error")


@pytest.fixture
def ported(tmp_path):
    plugin = shutil.copytree(EXAMPLE, tmp_path / "push-guard")
    file, content = re.match(r"Add (\S+), holding (\{.*\})\. Keep", first_fix(plugin)).groups()
    (plugin / file).write_text(content)

    file, entry = re.fullmatch(
        r"Keep PreToolUse .*: (\S+) is read .* same file, add (.*)\.", first_fix(plugin)
    ).groups()
    hooks = json.loads((plugin / file).read_text())
    hooks["hooks"] |= json.loads(f"{{{entry}}}")
    (plugin / file).write_text(json.dumps(hooks, indent=2))
    return plugin


def test_the_ported_guard_decides_as_declared_for_each_client(ported):
    result = check(ported, targets=TARGETS, n=1, battery=False)
    assert result.exit_code() == 0
    assert [each.measurement_row("decision").result for each in result.statements] == ["PASSED"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_ported_guard_blocks_in_the_real_client(ported, client_program, monkeypatch, target):
    monkeypatch.setenv("PATH", str(client_program(target).parent), prepend=os.pathsep)
    [statement] = check(ported, targets=target, n=1, battery=False, live=True).statements
    decision = statement.measurement_row("decision")
    assert (decision.result, decision.conditions.evidence) == ("PASSED", "client")


def test_a_hook_that_two_clients_share_is_given_a_root_that_works_in_both(tree):
    manifest = {"name": "greet", "version": "1.0.0", "description": "Greets."}
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/a.sh"'}]}]}}
    manifests = dict.fromkeys([".claude-plugin/plugin.json", "gemini-extension.json"], manifest)
    plugin = tree({**manifests, "hooks/hooks.json": hooks, "a.sh": "#!/bin/sh\ncat >/dev/null\n"})
    [statement] = check(plugin, targets="gemini", n=1).statements
    [fix] = [each.fix for each in Overview(statement).findings if each.id == "variable-unset"]
    hooks["hooks"]["SessionStart"][0]["hooks"][0]["command"] = fix.removeprefix("Write ").removesuffix(".")
    tree({"hooks/hooks.json": hooks})
    assert check(plugin, targets="auto", n=1).exit_code() == 0
