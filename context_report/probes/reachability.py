"""The `reachability` row: does every component get to the agent, whole?"""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from context_report._util.text import short
from context_report.artifacts.components import DroppedPart, LanguageServer, TextComponent
from context_report.probes.context import ProbeContext
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Conditions, Row, result_of
from context_report.statement.values import Component, HookReach, ReachabilityValues

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

ATTRIBUTE = "reachability"

_STATUS_OF_PROBLEM = {"broken": "broken", "stuck": "stopped", "missing": "needs-program", "limit": "unmeasured"}
_UNMEASURED_STATUSES = ("unmeasured", "unread", "other-client")


def reachability(context: ProbeContext) -> Row:
    """List each component with its status, and report what keeps any of them from the agent."""
    artifact = context.artifact
    components = [
        *map(_text_component, artifact.prose),
        *map(_hook_component, context.hook_trials),
        *map(_server_component, context.server_trials),
        *map(_language_server_component, artifact.language_servers),
        *map(_dropped_component, artifact.dropped),
    ]
    findings, gaps = _findings(context), _gaps(context)
    values = ReachabilityValues(findings=worst_first(findings), unmeasured=distinct_gaps(gaps), components=components)
    side_effects = {trial.hook.id: trial.side_effects for trial in context.hook_trials if trial.side_effects}
    values = replace(values, side_effects=side_effects or None)
    conditions = _conditions(context)
    tried = [trial for trial in context.hook_trials if trial.reachable]
    if tried:
        from context_report.probes.execution.installation import WORKING_DIRECTORIES

        conditions = replace(conditions, cwd_tested=list(WORKING_DIRECTORIES))
        values = _with_working_directories(values, tried, WORKING_DIRECTORIES)
    result = result_of(findings)
    if result == "PASSED" and gaps and _too_little_measured(context, components):
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(gaps), conditions, values)
    reasoning = f"Not measured: {describe_gaps(gaps)}" if gaps else None
    return Row(ATTRIBUTE, result, reasoning, conditions, values)


def _too_little_measured(context: ProbeContext, components: Sequence[Component]) -> bool:
    artifact = context.artifact
    has_code = bool(artifact.hooks) or any(server.url is None for server in artifact.servers)
    if has_code and context.options.refusal:
        return True  # With no sandbox nothing was run, and a pass on the text alone would speak for the code too.
    return all(component.status in _UNMEASURED_STATUSES for component in components)


def _findings(context: ProbeContext) -> list[Finding]:
    findings = list(context.artifact.reachability)
    for hook_trial in context.hook_trials:
        findings += hook_trial.findings
    for server_trial in context.server_trials:
        findings += server_trial.reachability
    for server in context.artifact.language_servers:
        if not _is_installed(server):
            message = f"{short(server.name, 40)}: it calls `{short(server.command, 40)}`, which is not installed here."
            fix = "Tell users that they need it."
            findings.append(Finding(FindingId.PROGRAM_MISSING, "warning", server.place, message, fix))
    return findings


def _gaps(context: ProbeContext) -> list[Gap]:
    problems = [(trial.hook.id, trial.problem) for trial in context.hook_trials]
    problems += [(short(trial.server.name), trial.problem) for trial in context.server_trials]
    gaps = list(context.artifact.gaps)
    for name, problem in problems:
        if problem and problem.kind == "limit":
            gaps.append(problem.as_gap(name))
    return gaps


def _conditions(context: ProbeContext) -> Conditions:
    conditions = context.conditions([*context.hook_trials, *context.server_trials])
    programs = {short(server.command.rpartition("/")[2]) for server in context.artifact.language_servers}
    if not programs:
        return conditions
    return replace(conditions, programs=sorted(programs.union(conditions.programs or ())))


def _text_component(text: TextComponent) -> Component:
    name = short(text.listed_as or text.name, 200)
    return Component(kind=text.kind, name=name, path=text.place.path, status=text.status)


def _hook_component(trial: HookTrial) -> Component:
    status = _STATUS_OF_PROBLEM[trial.problem.kind] if trial.problem else "runs"
    return Component(kind="hook", name=trial.hook.id, path=trial.hook.place.path, status=status)


def _server_component(trial: ServerTrial) -> Component:
    name, path = short(trial.server.name), trial.server.place.path
    if trial.problem:
        return Component(kind="server", name=name, path=path, status=_STATUS_OF_PROBLEM[trial.problem.kind])
    tools = [short(tool["name"], 200) for tool in trial.tools]
    return Component(kind="server", name=name, path=path, status="connects", tools=tools)


def _language_server_component(server: LanguageServer) -> Component:
    status = "registered" if _is_installed(server) else "needs-program"
    return Component(kind="language-server", name=short(server.name), path=server.place.path, status=status)


def _dropped_component(part: DroppedPart) -> Component:
    return Component(kind=part.kind, name=short(part.name), path=part.path, status="dropped")


def _is_installed(server: LanguageServer) -> bool:
    return shutil.which(server.command) is not None or "${" in server.command


def _with_working_directories(
    values: ReachabilityValues, trials: Sequence[HookTrial], directories: Sequence[str]
) -> ReachabilityValues:
    """Add from which working directories each hook starts, and from which all of them do."""
    reachable = {}
    for directory in directories:
        reachable[directory] = all(trial.reachable.get(directory, True) for trial in trials)
    reached, unreached = _split(reachable)
    per_hook = {trial.hook.id: _hook_reach(trial) for trial in trials}
    return replace(values, reachable_from=reached, unreachable_from=unreached, per_hook=per_hook)


def _hook_reach(trial: HookTrial) -> HookReach:
    reached, unreached = _split(trial.reachable)
    return HookReach(
        fired_on=[short(label) for label in trial.fired_on],
        exit=trial.run.exit_code if trial.run else None,
        reachable_from=reached,
        unreachable_from=unreached,
        path_with_space=trial.survives_space,
    )


def _split(reachable: Mapping[str, bool]) -> tuple[list[str], list[str]]:
    reached = [directory for directory in reachable if reachable[directory]]
    unreached = [directory for directory in reachable if not reachable[directory]]
    return reached, unreached
