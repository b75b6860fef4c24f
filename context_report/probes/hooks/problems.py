"""Says what went wrong in a run of a hook: a timeout, another limit, or an error that its output shows."""

from dataclasses import replace

from context_report.artifacts import shared_hooks
from context_report.artifacts.components import Hook
from context_report.artifacts.launched_programs import follows_agent
from context_report.probes.execution.diagnosis import diagnose, lacks_download, over_limit
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode


def problem_of(installation: Installation, hook: Hook, run: Run, *, known_to_work: bool = False) -> RunProblem | None:
    """Say what went wrong in one run of a hook, if anything did. `known_to_work` is as for `diagnose`."""
    tried = tried_hook(installation, hook)
    if run.stopped == "timeout" and run.sought_network:
        return RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    if run.stopped == "timeout":
        return _timed_out(installation, hook, tried)
    if run.stopped:
        return without_secrets(installation, over_limit(tried, run))
    problem = diagnose(installation, tried, run, known_to_work=known_to_work)
    return without_secrets(installation, problem) if problem else None


def tried_hook(installation: Installation, hook: Hook) -> TriedCommand:
    """Describe a hook for the functions that diagnose any command."""
    in_plugin = installation.artifact.in_plugin
    sharers = shared_hooks.other_readers(
        installation.artifact.source, installation.profile, hook.place.path, hook.event.name
    )
    root_variable = shared_hooks.root_variable(installation.profile, sharers, in_plugin=in_plugin)
    unset = [*hook.unset, *hook.unset_in_scripts]
    return TriedCommand(hook.id, hook.place, hook.launches, unset, in_plugin, root_variable)


def without_secrets(installation: Installation, problem: RunProblem) -> RunProblem:
    """Remove from a problem's texts the values that the user gave with --env."""
    redacted = installation.redacted
    finding = problem.finding
    if finding:
        finding = replace(finding, message=redacted(finding.message), fix=redacted(finding.fix))
    return replace(problem, reason=redacted(problem.reason), finding=finding)


def _timed_out(installation: Installation, hook: Hook, tried: TriedCommand) -> RunProblem:
    allowed, cap = installation.time_limit(hook), installation.options.timeout_cap
    lack = lacks_download(installation, hook.launches)
    if lack:
        return lack
    if allowed <= cap:
        cause = (
            f"it does not finish within its timeout of {allowed:g} s, so the client cancels it and ignores its answer."
        )
        return tried.stuck(FindingId.HOOK_TIMEOUT, "error", cause, "Find what it waits for, or give it more time.")
    if not hook.waited:
        return RunProblem.our_limit(
            GapCode.STOPPED, f"it runs in the background for longer than our cap of {cap:g} s; raise --timeout-cap."
        )
    cause = f"it timed out at our cap of {cap:g} s; the client would keep the agent waiting for up to {allowed:g} s."
    return tried.stuck(
        FindingId.HOOK_TIMEOUT, "warning", cause, "Find what it waits for. If it is only slow, raise --timeout-cap."
    )


def relative_script_problem(installation: Installation, hook: Hook) -> RunProblem | None:
    """Report a shipped script that is started by a relative path, if the hook runs wherever the agent is."""
    scripts = [launch.shipped_script for launch in hook.launches if launch.shipped_script]
    script = next((script for script in scripts if script.relative), None)
    if not script or not follows_agent(installation.profile, hook):
        return None
    cause = (
        f"{script.path} is started by a relative path, so it is not found once the agent's "
        "working directory is not the project's root."
    )
    root_variable = shared_hooks.root_variable(installation.profile, in_plugin=False)
    fix = f'Write "{root_variable}/{script.written.removeprefix("./")}".'
    return tried_hook(installation, hook).broken(FindingId.RELATIVE_PATH, cause, fix)
