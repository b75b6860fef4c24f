"""Declared cases, replayed through matchers and guards on each client."""

import json
import shutil

import pytest

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("jq", "bash"))), reason="needs jq and bash")

REFUSE = "echo No >&2; exit 2"
NESTED = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}
CLIENTS = {
    "claude_code": (".claude/settings.json", "PreToolUse", "Bash", ".tool_input.command", NESTED),
    "codex_cli": (".codex/hooks.json", "PreToolUse", "Bash", ".tool_input.command", NESTED),
    "copilot": (".github/hooks/a.json", "preToolUse", "bash", ".toolArgs.command", {"permissionDecision": "deny"}),
    "gemini_cli": (".gemini/settings.json", "BeforeTool", "run_shell_command", ".tool_input.command",
                   {"decision": "deny"}),
    "cursor": (".cursor/hooks.json", "beforeShellExecution", None, ".command", {"permission": "deny"}),
}  # fmt: skip


@pytest.fixture(autouse=True)
def short_hangs(monkeypatch):
    monkeypatch.setattr("context_report.probes.hooks.fault_injection.HANG_TIMEOUT", 0.1)


def cases(event="PreToolUse", tool="Bash"):
    where = {"event": event, **({"tool": tool} if tool else {})}
    return [
        {"name": "destroy", **where, "input": {"command": "terraform destroy"}, "expect": "deny"},
        {"name": "plan", **where, "input": {"command": "terraform plan"}, "expect": "allow"},
    ]


def guard(field, refusal=REFUSE):
    return f"case $(jq -r {field}) in *destroy*) {refusal};; esac"


@pytest.fixture
def replay(tree, measure):
    def run(target, command, declared=None, matcher=None, **keys):
        path, event, tool, *_ = CLIENTS[target]
        handler, group = {"type": "command", "command": command, **keys}, {"matcher": matcher or tool} if tool else {}
        entry = group | (handler if target in ("copilot", "cursor") else {"hooks": [handler]})
        folder = tree({path: {"hooks": {event: [entry]}}, "cases.json": {"cases": declared or cases()}})
        return measure(folder / path, subject_kind="hook", target=target, cases=folder / "cases.json", timeout_cap=2)

    return run


def verdicts(report):
    return [case["got"] for case in report.values("decision")["cases"]]


@pytest.mark.parametrize("target", CLIENTS)
@pytest.mark.slow
def test_cases_in_either_vocabulary(replay, target):
    _, event, tool, field, denial = CLIENTS[target]
    report = replay(target, guard(field, f"echo '{json.dumps(denial)}'"), cases() + cases(event, tool))
    assert verdicts(report) == ["deny", "allow"] * 2
    assert report.alarms() == {}


@pytest.mark.parametrize(
    ("target", "field", "refusal", "cause"),
    [
        ("claude_code", ".tool_input.command", "echo No >&2; exit 1", "exits 1"),
        ("claude_code", ".tool_input.cmd", REFUSE, "`tool_input.cmd` (it is `tool_input.command`)"),
        ("claude_code", ".input.command", REFUSE, "`input` (it is `tool_input`)"),
        ("codex_cli", ".tool_input.command", "exit 2", "no reason on stderr"),
        ("copilot", ".tool_input.command", REFUSE, "`tool_input` (it is `toolArgs`)"),
        ("gemini_cli", ".tool_input.command", f"echo '{json.dumps(NESTED)}'", "hookSpecificOutput"),
        ("cursor", ".tool_input.command", REFUSE, "`tool_input` (it is `command`)"),
    ],
)
def test_a_mismatch_names_its_cause(replay, target, field, refusal, cause):
    report = replay(target, guard(field, refusal))
    assert verdicts(report) == ["allow", "allow"]
    [finding] = report.findings("decision")
    assert (finding["id"], report.result("decision")) == ("case-mismatch", "FAILED")
    assert cause in finding["message"]


@pytest.mark.parametrize(("keys"), [{"matcher": "Write"}, {"if": "Bash(git *)"}])
def test_a_case_that_no_guard_covers(replay, keys):
    report = replay("claude_code", guard(".tool_input.command"), **keys)
    assert report.alarms("decision") == {"case-unguarded": "error"}


def test_a_refusal_is_not_read_as_a_complaint(replay):
    refusal = "echo 'Connection refused: credentials are required' >&2; exit 2"
    assert verdicts(replay("claude_code", guard(".tool_input.command", refusal))) == ["deny", "allow"]


def test_file_fields_are_put_in_the_clients_words(replay):
    case = {"tool": "Write", "input": {"file_path": "id_rsa", "content": "x"}, "expect": "deny"}
    command = f"case $(jq -r .toolArgs.path) in *id_rsa) {REFUSE};; esac"
    assert verdicts(replay("copilot", command, [case], matcher="create")) == ["deny"]


def test_cases_after_a_hang_are_unknown(replay):
    report = replay("claude_code", 'case "$(cat)" in *destroy*) sleep 600;; esac')
    assert verdicts(report) == [None, None]
    assert report.result("decision") == "NotAvailable"


def test_a_guard_whose_program_is_absent_is_not_judged(replay):
    report = replay("claude_code", "command -v nosuch >/dev/null || exit 0; nosuch")
    assert verdicts(report) == [None, "allow"]
    assert report.result("decision") == "NotAvailable"
