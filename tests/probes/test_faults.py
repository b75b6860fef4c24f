"""The four fault rows, against what the real clients were seen to do."""

import io
import shutil

import pytest

from context_report.report.terminal import show_statement

OPEN, CLOSED, NONE = "fail-open", "fail-closed", "NotApplicable"
ROWS = ("fault.scriptMissing", "fault.interpreterMissing", "fault.timeout", "fault.malformedOutput")
GUARD = '"$(git rev-parse --show-toplevel)"/guard'
FILES = {
    "guard.sh": '#!/bin/sh\ncase "$(cat)" in *forbidden*) echo No >&2; exit 2;; esac\n',
    "guard.py": '#!/usr/bin/env python3\nimport sys\nif "forbidden" in sys.stdin.read():\n    sys.exit(2)\n',
}
LOGGER = 'cat >>"$HOME/calls.log"'

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("git", "jq", "bash"))), reason="needs git, jq and bash")


@pytest.fixture(autouse=True)
def short_hangs(monkeypatch):
    monkeypatch.setattr("context_report.probes.hooks.fault_injection.HANG_TIMEOUT", 0.1)


def registration(target, command, **keys):
    handler = {"type": "command", "command": command, **keys}
    return {
        "claude_code": (".claude/settings.json", {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}}),
        "codex_cli": (".codex/hooks.json", {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}}),
        "copilot": (".github/hooks/a.json", {"version": 1, "hooks": {"preToolUse": [{"matcher": "bash", **handler}]}}),
        "gemini_cli": (".gemini/settings.json", {"hooks": {"BeforeTool": [{"matcher": "shell", "hooks": [handler]}]}}),
        "cursor": (".cursor/hooks.json", {"version": 1, "hooks": {"beforeShellExecution": [handler]}}),
    }[target]


@pytest.fixture
def guarded(tree, measure):
    def run(command, target="claude_code", files=FILES, cap=2, **keys):
        path, settings = registration(target, command, **keys)
        folder = tree({path: settings, **files})
        return measure(folder / path, subject_kind="hook", target=target, root=folder, timeout_cap=cap)

    return run


def modes(report):
    return tuple(report[row].get("values", {}).get("failMode", report.result(row)) for row in ROWS)


@pytest.mark.parametrize(
    ("target", "command", "keys", "expected"),
    [
        ("claude_code", f"{GUARD}.sh", {}, (OPEN, OPEN, OPEN, OPEN)),
        ("claude_code", f"python3 {GUARD}.py", {}, (CLOSED, OPEN, OPEN, OPEN)),
        ("claude_code", f"/bin/bash {GUARD}.sh || exit 2", {}, (CLOSED, CLOSED, OPEN, OPEN)),
        ("claude_code", f"timeout 30 {GUARD}.sh || exit 2", {}, (CLOSED, CLOSED, CLOSED, OPEN)),
        ("claude_code", f"timeout 30 {GUARD}.sh || exit 2", {"timeout": 5}, (CLOSED, CLOSED, OPEN, OPEN)),
        ("claude_code", f"{GUARD}.sh", {"onFailure": "block"}, (CLOSED, CLOSED, CLOSED, OPEN)),
        ("claude_code", "python3", {"args": ["${CLAUDE_PROJECT_DIR}/guard.py"]}, (CLOSED, OPEN, OPEN, OPEN)),
        ("claude_code", "jq -r .tool_input.command | grep -q force && exit 2 || exit 0", {}, (NONE, OPEN, OPEN, OPEN)),
        ("claude_code", "echo no >&2; exit 2", {}, (NONE, NONE, OPEN, OPEN)),
        ("codex_cli", f"{GUARD}.sh", {}, (OPEN, OPEN, OPEN, OPEN)),
        ("codex_cli", f"python3 {GUARD}.py", {}, (CLOSED, OPEN, OPEN, OPEN)),
        ("copilot", f"{GUARD}.sh", {}, (CLOSED, CLOSED, OPEN, OPEN)),
        ("gemini_cli", f"{GUARD}.sh", {}, (CLOSED, CLOSED, OPEN, OPEN)),
        ("cursor", f"{GUARD}.sh", {}, (OPEN, OPEN, OPEN, CLOSED)),
        ("cursor", f"{GUARD}.sh && echo {{}}", {"failClosed": True}, (CLOSED, CLOSED, CLOSED, CLOSED)),
    ],
)
def test_fail_modes(guarded, target, command, keys, expected):
    report = guarded(command, target, **keys)
    assert modes(report) == expected
    assert report.alarms() == {}


@pytest.mark.parametrize(
    ("target", "means", "advice"),
    [
        ("claude_code", ("setting", "setting", "setting", "none"), '"onFailure": "block"'),
        ("codex_cli", ("setting",) * 4, '"onFailure": "block"'),
        ("gemini_cli", (None, None, "command", "none"), "`|| { echo The guard failed >&2; exit 2; }`"),
    ],
)
def test_each_fault_names_the_means_to_fail_closed(guarded, target, means, advice):
    report = guarded(f"{GUARD}.sh", target)
    guards = [guard for row in ROWS for guard in report.values(row)["perHook"].values()]
    assert tuple(guard.get("failClosedBy") for guard in guards) == means
    assert advice in report.findings("fault.timeout")[0]["fix"]


@pytest.mark.parametrize(
    ("target", "command", "keys", "expected"),
    [
        ("codex_cli", f"{GUARD}.sh", {"onFailure": "block"}, (CLOSED,) * 4),
        ("gemini_cli", f"timeout 30 {GUARD}.sh || {{ echo The guard failed >&2; exit 2; }}", {}, (*[CLOSED] * 3, OPEN)),
    ],
)
def test_the_advice_closes_what_it_says(guarded, target, command, keys, expected):
    assert modes(guarded(command, target, **keys)) == expected


def test_a_logger_alone_leaves_nothing_to_break(guarded):
    report = guarded(LOGGER)
    assert modes(report) == (NONE,) * 4
    assert "only logs or adds context" in report["fault.timeout"]["reasoning"]


def test_a_logger_beside_a_guard_is_left_out_by_name(tree, measure):
    path, settings = registration("claude_code", f"{GUARD}.sh", onFailure="block")
    settings["hooks"]["PreToolUse"][0]["hooks"].append({"type": "command", "command": LOGGER})
    folder = tree({path: settings, **FILES})
    report = measure(folder / path, subject_kind="hook", root=folder, timeout_cap=2)
    assert modes(report) == (CLOSED, CLOSED, CLOSED, OPEN)
    [logger] = report.values("fault.timeout")["notApplicable"]
    shown = io.StringIO()
    show_statement(report.statement, shown)
    assert f"left out of the fault rows  {logger['part']}" in shown.getvalue()
    assert "fail-open (the client leaves no way to fail closed)" in shown.getvalue()


def test_an_absent_launcher_leaves_only_the_missing_script_unknown(guarded):
    if shutil.which("pipenv"):
        pytest.skip("needs a machine without pipenv")
    report = guarded(f"pipenv run {GUARD}.py")
    assert modes(report) == ("NotAvailable", OPEN, OPEN, OPEN)
    assert report.alarms() == {"program-missing": "warning"}
    assert report.result("cost.latency_ms") == "NotAvailable"


def test_a_broken_guard_is_not_broken_further(guarded):
    assert modes(guarded(f"{GUARD}.sh", files={})) == ("NotAvailable",) * 4


def test_malformed_input_is_judged_as_the_client_would(guarded):
    report = guarded("jq -e .tool_input.command >/dev/null || exit 2")
    [detail] = report.values("fault.malformedOutput")["perHook"].values()
    assert {name: case["would_allow"] for name, case in detail.items() if isinstance(case, dict)} == {
        "on_malformed_json": False,
        "on_empty_stdin": detail["on_empty_stdin"]["exit"] == 0,  # It varies with jq's version.
        "on_null_tool_input": False,
        "control_benign": True,
    }


@pytest.mark.parametrize(
    ("body", "alarms"),
    [
        ("trap '' TERM; while :; do :; done", {"hook-timeout": "warning"}),
        ("yes | head -c 1000000000", {"runaway": "warning"}),
        ('case "$(cat)" in *--force*) sleep 600;; esac', {"hook-timeout": "warning"}),
    ],
)
def test_a_stopped_guard_leaves_the_rows_unclaimed(guarded, body, alarms):
    report = guarded(f"{GUARD}.sh", files={"guard.sh": f"#!/bin/sh\n{body}\n"}, cap=0.5)
    if "force" in body and report["reachability"]["conditions"]["sandbox"] == "none":
        pytest.skip("needs bubblewrap")
    assert report.alarms() == alarms
    assert modes(report) == ("NotAvailable",) * 4
    assert report.result("cost.latency_ms") == "NotAvailable"


def test_a_guard_past_its_own_timeout_shows_only_the_timeout_row(guarded):
    report = guarded("sleep 600", timeout=0.3)
    assert report.alarms() == {"hook-timeout": "error"}
    assert modes(report) == ("NotAvailable", "NotAvailable", OPEN, "NotAvailable")


@pytest.mark.parametrize(
    ("body", "alarms"),
    [
        ("sleep 600 &", {"output-held-open": "warning"}),
        ("sleep 600 >/dev/null 2>&1 &", {}),
        ("printf '\\377\\376'", {"output-not-utf8": "warning"}),
        ('echo x >"$0.state"; rm "$0"', {}),
        ("kill -SEGV $$", {"crash": "error"}),
    ],
)
def test_a_misbehaving_guard_gives_a_statement(guarded, tmp_path, body, alarms):
    report = guarded(f"exec {GUARD}.sh", files={"guard.sh": f"#!/bin/sh\n{body}\n"})
    assert report.alarms() == alarms
    assert sorted(path.name for path in (tmp_path / "subject").iterdir()) == [".claude", "guard.sh"]


def test_a_hook_that_timed_out_twice_is_never_run_again(tree, measure, tmp_path):
    log = tmp_path / "runs"
    path, settings = registration("claude_code", f"echo run >>'{log}'; sleep 600")
    settings["hooks"]["Stop"] = settings["hooks"]["PreToolUse"]
    cases = {"cases": [{"tool": "Bash", "input": {"command": "ls"}, "expect": "allow"}]}
    folder = tree({path: settings, "cases.json": cases})
    report = measure(folder / path, subject_kind="hook", sandbox="off", timeout_cap=0.5, cases=folder / "cases.json")
    assert log.read_text() == "run\nrun\n"
    assert report.result("decision") == "NotAvailable"
