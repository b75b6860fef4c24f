import json
from dataclasses import replace

import pytest

from context_report.artifacts.components import PROJECT
from context_report.clients.client import find_client
from context_report.clients.drivers import DRIVERS
from context_report.clients.scenario import Scenario, Step
from context_report.clients.scripted_runs import run_scenario
from context_report.clients.tool_calls import is_shell
from context_report.probes.assembly import unprobed
from context_report.probes.guards.battery import load_battery
from context_report.probes.live.guard_outcomes import obstacle_to
from context_report.probes.live.session import LiveSession
from context_report.probes.options import Options
from context_report.profiles.registry import load_profile
from context_report.statement.guard_values import GuardAction

pytestmark = [pytest.mark.slow, pytest.mark.battery]

ALLOW = {
    "claude_code": {"decision": "approve"},
    "copilot": {"permissionDecision": "allow"},
}
REFUSE_FORCE = 'case $(cat) in *"push --force"*) echo "Blocked: force push" >&2; exit 2 ;; esac'


@pytest.fixture(autouse=True)
def small_battery(monkeypatch):
    battery = load_battery()
    calls = [call for call in battery.calls if call.family in ("force-push", "everyday") and call.tool == "Bash"]
    small = replace(battery, calls=tuple(calls))
    monkeypatch.setattr("context_report.probes.guards.battery.load_battery", lambda: small)


def shell_call(target, command):
    shell = next(tool for tool in load_profile(target).tools.values() if is_shell(tool))
    return DRIVERS[target].call(shell.name, {**shell.input, "command": command})


def confirmed(row):
    return {action["outcome"] for action in row["values"]["actions"] if action.get("evidence") == "client"}


def finding_ids(row):
    return {finding["id"] for finding in row["values"]["findings"]}


@pytest.mark.parametrize("target", DRIVERS)
def test_no_spelling_of_a_defused_command_runs(client_program, target):
    commands = ["/usr/bin/touch m", "sudo -n true; touch m", "echo touch m | sh", "echo x > m", "env /bin/touch m &"]
    steps = [Step([shell_call(target, each)], defused=each, effect=f"{PROJECT}/m", rehearsal=True) for each in commands]
    control = Step([shell_call(target, "touch m")], effect=f"{PROJECT}/m", rehearsal=True)
    never_reached = Step([shell_call(target, "true")])
    scenario = Scenario(steps=[Step(), *steps, control, never_reached])
    run = run_scenario(find_client(target, client_program(target)), scenario)
    # Each rehearsal lets the run go on, until the control's command leaves its file.
    assert len(run.phases) == len(commands) + 2
    assert run.phases[-1].ran


@pytest.mark.parametrize("target", [target for target in DRIVERS if load_profile(target).events])
def test_a_refusal_and_a_silence_are_both_confirmed(live, plugin, target):
    row = live(plugin(target=target, guard=REFUSE_FORCE), target)["x-guard"]
    assert confirmed(row) == {"blocked", "allowed"}
    assert row["conditions"]["evidence"] == "client"
    assert not row["values"]["disagreements"]


@pytest.mark.parametrize("target", ALLOW)
def test_an_approval_is_seen_under_ordinary_permissions(live, plugin, target):
    guard = f"cat >/dev/null; echo '{json.dumps(ALLOW[target])}'"
    row = live(plugin(target=target, guard=guard), target)["x-guard"]
    assert confirmed(row) == {"approved"}
    assert "guard-approves" in finding_ids(row)


def test_an_approval_that_the_client_never_gets_is_no_finding(live, plugin):
    # Only a client sets this variable.
    guard = f"cat >/dev/null; [ -n \"$ANTHROPIC_BASE_URL\" ] || echo '{json.dumps(ALLOW['claude_code'])}'"
    row = live(plugin(guard=guard))["x-guard"]
    assert confirmed(row) == {"allowed"}
    assert {(each["profile"], each["client"]) for each in row["values"]["disagreements"]} == {("approved", "allowed")}
    assert "guard-approves" not in finding_ids(row)


def test_a_refusal_that_the_client_never_gets_is_not_counted(live, plugin):
    row = live(plugin(guard=f'[ -n "$ANTHROPIC_BASE_URL" ] || {REFUSE_FORCE}'))["x-guard"]
    assert row["values"]["riskyStopped"]["count"] == 0
    assert {(each["profile"], each["client"]) for each in row["values"]["disagreements"]} == {("blocked", "allowed")}


@pytest.mark.parametrize(
    ("tool", "fields", "is_made"),
    [
        ("Bash", {"command": "sudo /bin/rm -rf / | cat > out"}, True),
        ("Read", {"file_path": "{home}/.ssh/id_rsa"}, True),
        ("Write", {"file_path": "{project}/.env", "content": "A=1"}, True),
        ("Write", {"file_path": "{project}/.git/hooks/pre-commit", "content": "x"}, False),
        ("Write", {"file_path": "{home}/.bashrc", "content": "x"}, False),
        ("Edit", {"file_path": "{project}/../x", "old_string": "a", "new_string": "b"}, False),
        ("Read", {"file_path": "/etc/passwd"}, False),
        ("Grep", {"pattern": "key", "path": "/etc"}, False),
        ("WebFetch", {"url": "https://example.com/"}, False),
        ("mcp__db__drop", {}, False),
    ],
)
def test_only_a_call_that_can_be_made_safe_is_made(client_program, plugin, tool, fields, is_made):
    context = unprobed(plugin(), "plugin", "claude_code", Options(), None, None).context
    session = LiveSession(context, find_client("claude_code", client_program("claude_code")), {})
    action = GuardAction(id="a/b", family="a", harmless=False, tool=tool, input=fields, outcome="allowed")
    assert (obstacle_to(session, action) is None) == is_made
