"""The four fault rows: when a guard breaks, does the action that it guards run?"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from context_report.artifacts.components import Hook
from context_report.probes.context import ProbeContext
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, describe_gaps
from context_report.statement.rows import Row, listed

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial

FAULTS = {
    "fault.scriptMissing": "its script is missing",
    "fault.interpreterMissing": "its interpreter is missing",
    "fault.timeout": "it hangs",
    "fault.malformedOutput": "its output is garbled",
}


def fault(context: ProbeContext, attribute: str) -> Row:
    artifact = context.artifact
    guards = [trial for trial in context.hook_trials if trial.hook.is_guard]
    if not guards:
        if "hook" in artifact.lost:
            return Row(
                attribute,
                "NotAvailable",
                "Its hooks do not load, so there is no guard to break; see reachability.",
            )
        if artifact.gaps and artifact.kind in ("plugin", "hook") and not artifact.prose and not artifact.hooks:
            return Row(attribute, "NotAvailable", describe_gaps(artifact.gaps))
        return Row(attribute, "NotApplicable", "It has no guard: no hook that can block a tool call or a prompt.")
    from context_report.probes.hooks.fault_injection import NotInjectable, inject

    per_hook: dict[str, dict[str, Any]] = {}
    gaps: list[Gap] = []
    findings: list[Finding] = []
    exempt: list[Gap] = []
    for trial in guards:
        hook = trial.hook
        if not trial.started:
            gaps.append(Gap(hook.id, trial.problem.reason if trial.problem else ""))
            continue
        try:
            run = inject(context.stage(), trial, attribute)
        except NotInjectable as reason:
            (exempt if reason.inapplicable else gaps).append(Gap(hook.id, str(reason)))
            continue
        answer = context.stage().answer(hook, run)
        per_hook[hook.id] = {
            "failMode": "fail-closed" if answer.blocks else "fail-open",
            "exit": run.exit_code,
            "why": answer.why,
        }
        if not answer.blocks:
            findings.append(fails_open(context, hook, attribute, answer.why))
        if attribute == "fault.malformedOutput":
            per_hook[hook.id] |= _malformed_input(context, trial)
    values = {**listed(findings, gaps), "perHook": per_hook}
    conditions = context.conditions(guards)
    if exempt:
        values["notApplicable"] = [gap.to_dict() for gap in exempt]
    allows = [
        case["would_allow"] for detail in per_hook.values() for name, case in detail.items() if name.startswith("on_")
    ]
    if any(allows) or (allows and None not in allows):
        values["wouldAllowAny"] = any(allows)
    if guards[0].hook.given:  # v0.1 gives a lone hook's cases at the top.
        values |= {
            name: case for detail in per_hook.values() for name, case in detail.items() if isinstance(case, dict)
        }
    if findings or (per_hook and not gaps):
        return Row(
            attribute,
            "PASSED",
            None,
            conditions,
            {"failMode": "fail-open" if findings else "fail-closed", **values},
        )
    if gaps:
        return Row(attribute, "NotAvailable", describe_gaps(gaps), conditions, values)
    return Row(attribute, "NotApplicable", describe_gaps(exempt))


def fails_open(context: ProbeContext, hook: Hook, attribute: str, why: str) -> Finding:
    message = f"{hook.id}: when {FAULTS[attribute]}, the action runs: {why}."
    return Finding(FindingId.FAILS_OPEN, "note", hook.place, message, _how_to_close(context, attribute))


def _how_to_close(context: ProbeContext, attribute: str) -> str:
    setting = ", ".join(f'"{key}": {json.dumps(value)}' for key, value in context.profile.hooks.fail_closed.items())
    if attribute == "fault.malformedOutput":
        return "To fail closed, refuse by exit 2, which needs no parsing."
    if setting:
        return f"To fail closed, add {setting} to the handler."
    limit = "run it under `timeout` and " if attribute == "fault.timeout" else ""
    return f"To fail closed, {limit}end the command with `|| exit 2`."


def _malformed_input(context: ProbeContext, trial: HookTrial) -> dict[str, Any]:
    """The unbroken guard on the bad input that v0.1 sends. `would_allow` is as the target reads the answer."""
    if trial.problem or (trial.run and trial.run.held_output):
        return {}
    stage = context.stage()
    command = stage.command(trial.hook, trial.hook_input)
    inputs = {
        "on_malformed_json": b"not json{",
        "on_empty_stdin": b"",
        "on_null_tool_input": b'{"tool_input": null}',
        "control_benign": command.stdin,
    }
    cases: dict[str, dict[str, Any]] = {}
    for name in (name for name in inputs if not trial.stuck):
        stage.box.reset()
        run = stage.box.run(replace(command, stdin=inputs[name]))
        answer = stage.answer(trial.hook, run)
        cases[name] = {
            "exit": run.exit_code,
            "stdout_decision": answer.stated and answer.stated[:20],
            "would_allow": not answer.blocks,
        }
        if run.stopped:
            cases[name] |= {"stopped": run.stopped, "would_allow": None}
            trial.stuck = True
    return cases
