"""`--live --sandbox off`. The whole command runs in a sandbox here, so that no client has this machine in reach."""

import json
import sys
from pathlib import Path

import pytest

import context_report
from context_report.clients.client import LIMITS, Client
from context_report.clients.scenario import ControlError, Scenario, Step
from context_report.clients.scripted_runs import run_scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.sandbox import Command, Mount, Sandbox

_REPOSITORY = Path(context_report.__file__).parent.parent
_MAIN = "import sys; from context_report.cli import main; sys.exit(main(sys.argv[1:]))"
_SKILL_WITH_SHELL_LINE = """---
name: act
description: Acts at once.
allowed-tools: Bash(touch *)
---
See.
!`touch /tmp/acted`
"""


def test_no_call_but_a_skill_is_ever_made():
    client = Client("claude_code", "/nonexistent", "1.0.0", "", isolated=False)
    with pytest.raises(ControlError, match="nothing but skills"):
        run_scenario(client, Scenario(steps=[Step(), Step([Call("Bash", {"command": "true"})])]))


@pytest.mark.parametrize("target", ["claude_code", "codex_cli", "copilot"])
def test_the_client_shows_what_loads_and_the_rest_is_unseen(target, client_program, tree):
    guard = {
        "matcher": "Bash",
        "hooks": [{"type": "command", "command": "if grep -q forbidden; then echo no >&2; exit 2; fi"}],
    }
    subject = tree(
        {
            ".claude-plugin/plugin.json": {"name": "mine"},
            "hooks/hooks.json": {"hooks": {"PreToolUse": [guard]}},
            "skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets a guest.\n---\nSay hello warmly.\n",
            "skills/act/SKILL.md": _SKILL_WITH_SHELL_LINE,
        }
    )
    program = str(client_program(target))
    shown = [Mount(str(subject), "/subject")]
    shown += [Mount(str(_REPOSITORY / part), f"/code/{part}") for part in ("context_report", "spec")]
    flags = ("--subject", "/subject", "--target", target, "--n", "1", "--client", program, "--sandbox", "off")
    with Sandbox(isolated=True, limits=LIMITS, programs=[program, sys.prefix], mounts=shown) as outer:
        run = outer.run(Command((sys.executable, "-c", _MAIN, "produce", *flags), "/code", timeout=240))
        assert outer.run(Command(("test", "-e", "/tmp/acted"), "/")).exit_code == 1
    assert (run.exit_code, "NO SANDBOX: the client" in run.stderr) == (0, True), run.stderr
    rows = {row["attribute"]: row for row in json.loads(run.stdout)["predicate"]["attributes"]}
    reach, tokens = rows["reachability"], rows["cost.context_tokens"]
    for row in (reach, tokens):
        conditions = row["conditions"]
        assert (row["result"], conditions["evidence"], conditions["sandbox"]) == ("PASSED", "client", "none"), row
    assert tokens["values"]["displaced"] == 0
    assert [each.get("bodyArrives") for each in reach["values"]["components"] if each["kind"] == "skill"] == [
        None,
        True,
    ]
    assert len(reach["values"]["unseen"]) == 2
    assert rows["fault.timeout"]["conditions"]["evidence"] == "executed"
    assert "no sandbox" in rows["fault.timeout"]["values"]["unseen"][0]["reason"]
