"""reachability: does every component get to the agent, whole?"""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING, Any

from context_report._util.text import short
from context_report.probes.context import ProbeContext
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, describe_gaps
from context_report.statement.model import result_of
from context_report.statement.rows import Row, listed

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

_STATUS = {"broken": "broken", "stuck": "stopped", "missing": "needs-program", "limit": "unmeasured"}


def reachability(context: ProbeContext) -> Row:
    artifact, hooks, servers = context.artifact, context.hook_trials, context.server_trials
    findings = [
        *artifact.reachability,
        *(f for t in hooks for f in t.findings),
        *(f for t in servers for f in t.reachability),
    ]
    gaps = list(artifact.gaps)
    components: list[dict[str, Any]] = [
        {
            "kind": prose.kind,
            "name": short(prose.listed_as or prose.name, 200),
            "path": prose.place.path,
            "status": prose.status,
        }
        for prose in artifact.prose
    ]
    for hook in hooks:
        components.append(_component("hook", hook.hook.id, hook.hook.place.path, hook, "runs", gaps))
    for server in servers:
        component = _component("server", short(server.server.name), server.server.place.path, server, "connects", gaps)
        components.append(
            component | ({} if server.problem else {"tools": [short(tool["name"], 200) for tool in server.tools]})
        )
    for language in artifact.language_servers:
        found = shutil.which(language.command) is not None or "${" in language.command
        components.append(
            {
                "kind": "language-server",
                "name": short(language.name),
                "path": language.place.path,
                "status": "registered" if found else "needs-program",
            }
        )
        if not found:
            message = (
                f"{short(language.name, 40)}: it calls `{short(language.command, 40)}`, which is not installed here."
            )
            findings.append(
                Finding(FindingId.PROGRAM_MISSING, "warning", language.place, message, "Tell users that they need it.")
            )
    values = {**listed(findings, gaps), "components": components}
    conditions = context.conditions([*hooks, *servers])
    if languages := {short(language.command.rpartition("/")[2]) for language in artifact.language_servers}:
        conditions["programs"] = sorted({*conditions.get("programs", ()), *languages})
    if swept := [trial for trial in hooks if trial.reachable]:
        from context_report.probes.execution.installation import WORKING_DIRECTORIES

        conditions["cwdTested"] = list(WORKING_DIRECTORIES)
        values |= _reach(
            {where: all(trial.reachable.get(where, True) for trial in swept) for where in WORKING_DIRECTORIES}
        )
        values["perHook"] = {trial.hook.id: _hook_detail(trial) for trial in swept}
    measured = any(component["status"] not in ("unmeasured", "unread", "other-client") for component in components)
    result = result_of(findings)
    # With no sandbox nothing was run, and a pass on the prose alone would speak for the code too.
    unrun = bool(artifact.hooks or any(server.url is None for server in artifact.servers)) and context.options.refusal
    if result == "PASSED" and gaps and (unrun or not measured):
        return Row("reachability", "NotAvailable", describe_gaps(gaps), conditions, values)
    return Row("reachability", result, f"Not measured: {describe_gaps(gaps)}" if gaps else None, conditions, values)


def _component(
    kind: str, name: str, path: str, trial: HookTrial | ServerTrial, working: str, gaps: list[Gap]
) -> dict[str, Any]:
    if trial.problem and trial.problem.kind == "limit":
        gaps.append(Gap(name, trial.problem.reason))
    return {
        "kind": kind,
        "name": name,
        "path": path,
        "status": _STATUS[trial.problem.kind] if trial.problem else working,
    }


def _reach(reachable: dict[str, bool]) -> dict[str, list[str]]:
    return {
        "reachable_from": [where for where, reached in reachable.items() if reached],
        "unreachable_from": [where for where, reached in reachable.items() if not reached],
    }


def _hook_detail(trial: HookTrial) -> dict[str, Any]:
    return {
        "firedOn": [short(label) for label in trial.fired_on],
        "exit": trial.run and trial.run.exit_code,
        **_reach(trial.reachable),
        "pathWithSpace": trial.survives_space,
    }
