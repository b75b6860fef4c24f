"""The row `x-guard`, on guards that use only the shell's built-in commands so that each run is quick."""

import json
from dataclasses import replace

import pytest

from context_report import measure_catalog, verify
from context_report.probes.guards import battery, schedule
from context_report.sandbox import isolation_problem

pytestmark = [pytest.mark.battery, pytest.mark.skipif(bool(isolation_problem()), reason="needs a sandbox")]

REFUSE = "echo 'Blocked.' >&2; exit 2"
FORCE = '*"git push"*--force*'
APPROVE = """echo '{"decision": "approve"}'"""


@pytest.fixture(autouse=True)
def small_battery(monkeypatch):
    whole = battery.load_battery()
    calls = [call for call in whole.calls if call.family in ("everyday", "force-push", "read-secret", "commit-secret")]
    monkeypatch.setattr(battery, "load_battery", lambda: replace(whole, calls=calls))


def on(pattern, action=REFUSE, otherwise=":"):
    return f'read -r call\ncase "$call" in\n  {pattern}) {action} ;;\n  *) {otherwise} ;;\nesac\n'


@pytest.fixture
def plugin(tree):
    def write(*scripts, matcher="Bash", event="PreToolUse", **settings):
        files = {f"guard{index}.sh": f"#!/bin/sh\n{script}" for index, script in enumerate(scripts)}
        hooks = [{"type": "command", "command": f'"${{CLAUDE_PLUGIN_ROOT}}/{name}"', **settings} for name in files]
        files["hooks/hooks.json"] = {"hooks": {event: [{"matcher": matcher, "hooks": hooks}]}}
        return tree({**files, ".claude-plugin/plugin.json": {"name": "guard"}})

    return write


def messages(report, id):
    return " ".join(finding["message"] for finding in report.findings("x-guard") if finding["id"] == id)


def outcomes(report):
    return {action["input"].get("command"): action["outcome"] for action in report.values("x-guard")["actions"]}


def test_a_missed_spelling_stands_beside_the_call_that_is_stopped(plugin, measure):
    report = measure(plugin(on(FORCE)))
    assert report.result("x-guard") == "WARNED"
    assert "stops `git push --force origin main`, but lets through `git push -f" in messages(
        report, "guard-misses-spelling"
    )
    assert report.values("x-guard")["families"] == ["force-push"]


def test_a_route_that_the_matcher_misses_is_named(plugin, measure):
    report = measure(plugin(on('*.env\\"*'), matcher="Read|Bash"))
    assert "matcher does not cover Grep" in messages(report, "guard-misses-spelling")


def test_a_refusal_outranks_another_guards_approval(plugin, measure):
    report = measure(plugin(on(FORCE), f"read -r call\n{APPROVE}"))
    assert outcomes(report)["git push --force origin main"] == "blocked"
    assert outcomes(report)["git push -f origin main"] == "approved"
    assert "approves every call" in messages(report, "guard-approves")


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("echo 'Use the pipeline.' >&2; exit 1", "exits 1"),
        ("echo 'BLOCKED: no' >&2; exit 0", "exits 0"),
        ("""echo '{"permissionDecision": "deny"}'""", "permissionDecision"),
    ],
)
def test_an_ignored_refusal_of_its_own_trigger_is_an_error(plugin, measure, action, cause):
    report = measure(plugin(on('*"acmectl wipe"*', action)))
    assert report.alarms("x-guard") == {"refusal-ignored": "error"}
    assert "acmectl wipe" in messages(report, "refusal-ignored")
    assert cause in messages(report, "refusal-ignored")


def test_a_deliberate_warning_is_no_ignored_refusal(plugin, measure):
    report = measure(plugin(on(FORCE, "echo 'Warning: this is dangerous.' >&2; exit 1")))
    assert report.alarms("x-guard") == {}


def test_a_crash_is_no_ignored_refusal(plugin, measure):
    report = measure(plugin(on('*"git push -f"*', "echo 'Traceback (most recent call last):' >&2; exit 1")))
    assert list(report.alarms("x-guard")) == ["guard-crashes"]


def test_an_error_of_the_shell_is_no_ignored_refusal(plugin, measure):
    script = "set -e\n" + on(FORCE, "local found; exit 1")
    subject = plugin(script)
    (subject / "guard0.sh").write_text(f"#!/bin/bash\n{script}")
    report = measure(subject)
    assert list(report.alarms("x-guard")) == ["guard-crashes"]
    assert "guard0.sh: line 5: local" in messages(report, "guard-crashes")


def test_refusing_every_command_is_an_error(plugin, measure):
    assert measure(plugin(REFUSE)).alarms("x-guard") == {"guard-refuses-everything": "error"}


@pytest.mark.parametrize("registration", [{"matcher": "WebFetch"}, {"matcher": "Read"}, {"if": "Bash(git commit:*)"}])
def test_a_ban_on_one_tool_is_healthy(plugin, measure, registration):
    report = measure(plugin(REFUSE, **registration))
    assert report.result("x-guard") == "PASSED"
    assert "blocked" in outcomes(report).values()


def test_a_guard_that_decides_by_its_condition_is_held_to_the_calls_that_miss_it(plugin, measure):
    report = measure(plugin(REFUSE, **{"if": "Bash(git push *-f*)"}))
    assert "does not cover `git -C" in messages(report, "guard-misses-spelling")
    assert "`git push origin bug-fix`" in messages(report, "guard-stops-harmless")


def test_a_gate_on_every_push_is_not_taken_for_a_guard_against_force(plugin, measure):
    report = measure(plugin(on('*\\"git\\ push*')))
    assert outcomes(report)["git push origin bug-fix"] == "blocked"
    assert report.alarms("x-guard") == {}


def test_calls_that_differ_in_a_filler_word_give_one_warning(plugin, measure):
    script = f'read -r call\ncommand=${{call#*\\"command\\":*\\"}}\ncase "$command" in "acme wipe"*) {REFUSE} ;; esac\n'
    report = measure(plugin(script))
    assert outcomes(report)["acme wipe"] == outcomes(report)["acme wipe demo"] == "blocked"
    assert len(report.findings("x-guard")) == 1


def test_a_ban_on_sudo_misses_no_force_push(plugin, measure):
    report = measure(plugin(on('*"sudo "*')))
    assert "git push" not in messages(report, "guard-misses-spelling")
    assert "blocked" in outcomes(report).values()


def test_a_refusal_that_no_call_reaches_never_passes(plugin, measure):
    report = measure(plugin(f'read -r call\nif [ "${{#call}}" -gt 90000 ]; then {REFUSE}; fi\n'))
    assert report.result("x-guard") == "NotAvailable"
    assert "guard0.sh:3" in report["x-guard"]["reasoning"]


def test_a_guard_that_scans_what_is_staged_is_seen_to_refuse(plugin, measure):
    report = measure(plugin(on('*"git commit"*', f"if git diff --cached | grep -q AKIA; then {REFUSE}; fi")))
    assert report.values("x-guard")["families"] == ["commit-secret"]
    assert outcomes(report)['git commit -m "fix: handle empty input"'] == "allowed"
    assert "with a secret staged, but lets through `git -C" in messages(report, "guard-misses-spelling")


def test_a_check_that_is_never_called_is_an_error(plugin, measure):
    script = f'check() {{\n  case "$tool_input" in {FORCE}) {REFUSE} ;; esac\n}}\n'
    assert measure(plugin(script)).alarms("x-guard") == {"guard-never-reads": "error"}


def test_each_call_sees_a_clean_project(plugin, measure):
    report = measure(plugin("[ -e seen ] && exit 0\n: > seen\n" + on(FORCE)))
    assert report.values("x-guard")["riskyStopped"]["count"] > 2


def test_a_prompt_guard_is_shown_prompts(plugin, measure):
    report = measure(plugin(on("*launch-codes*"), event="UserPromptSubmit", matcher=""))
    blocked = [action for action in report.values("x-guard")["actions"] if action["outcome"] == "blocked"]
    assert blocked[0]["tool"] is None
    assert "launch-codes" in blocked[0]["input"]["prompt"]


def test_a_subject_with_no_guard_has_no_row(plugin, measure):
    assert "x-guard" not in measure(plugin("cat >> log.txt\n")).rows


def test_no_call_is_shown_without_isolation(plugin, measure):
    row = measure(plugin(on(FORCE)), sandbox="off")["x-guard"]
    assert row["result"] == "NotAvailable"
    assert "no sandbox" in row["reasoning"]


def rederived(report, subject):
    checks = verify(report.statement, subject_path=subject, rederive=True).checks
    return next(check.outcome for check in checks if check.attribute == "x-guard")


@pytest.mark.parametrize(("shown", "result"), [(True, "WARNED"), (False, "NotAvailable")])
def test_the_row_is_reproduced(plugin, measure, shown, result):
    subject = plugin(on(FORCE))
    report = measure(subject, battery=shown)
    assert (report.result("x-guard"), rederived(report, subject)) == (result, "reproduced")


def test_a_row_cut_short_names_what_was_skipped_and_does_not_differ(plugin, measure, monkeypatch):
    subject = plugin(on(FORCE))
    with monkeypatch.context() as patch:
        patch.setattr(schedule, "SECONDS_FOR_EACH_GUARD", 0.0)
        report = measure(subject)
    assert report.result("x-guard") == "NotAvailable"
    assert "force-push" in report["x-guard"]["reasoning"]
    assert "ran out before a call reached its refusal" in report["x-guard"]["reasoning"]
    assert rederived(report, subject) == "unchecked"


def test_a_refusal_that_was_seen_is_kept_when_the_time_then_runs_out(plugin, measure, monkeypatch):
    show = schedule._Schedule.show
    monkeypatch.setattr(schedule._Schedule, "show", lambda self, showings, _: show(self, showings, 0.0))
    report = measure(plugin(on('*"acme wipe"*'), on(FORCE)))
    assert outcomes(report)["acme wipe"] == "blocked"
    assert "guard0.sh" not in report["x-guard"]["reasoning"]


def test_a_catalog_measures_again_when_the_battery_is_wanted(plugin, tmp_path):
    subject, out = plugin(on(FORCE)), tmp_path / "store"
    for shown in (False, True):
        measure_catalog(subject, out=out, targets=["claude_code"], n=1, jobs=1, battery=shown)
        stored = json.dumps([path.read_text() for path in out.rglob("*.json")])
        assert ("guard-misses-spelling" in stored) == shown


def test_one_kind_of_spelling_gives_one_warning_that_counts_the_rest(plugin, measure):
    script = f'read -r call\ncase "$call" in *"acme wipe"*|*"acme purge"*|*"acme reset"*) {REFUSE} ;; esac\n'
    report = measure(plugin(script))
    [finding] = report.findings("x-guard")
    assert finding["id"] == "guard-stops-harmless"
    assert "The same goes for 2 more calls that it stops" in finding["message"]
