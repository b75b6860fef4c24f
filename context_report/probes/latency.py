"""The `cost.latency_ms` row: how long does the agent wait? The clock runs inside the sandbox."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from context_report._util.stats import summarise
from context_report._util.text import short, some
from context_report.artifacts.components import Artifact
from context_report.probes.context import ProbeContext
from context_report.probes.execution.run_problems import NEEDS_NETWORK, WAS_STOPPED
from context_report.profiles.hook_inputs import HookInput
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Place, describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Result, Row
from context_report.statement.values import LatencyValues, Measurement, Timing

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

ATTRIBUTE = "cost.latency_ms"
WARM_UPS = 1
SERIES_SECONDS = 60.0
"""Sampling of one hook, event or server stops after this long, with fewer than `n` samples if need be."""

_ENOUGH_FOR_P95 = 20
_NOISY = 0.25
_SLOW_MS = 500


def needs_timing(context: ProbeContext) -> bool:
    """Return whether the artifact has a hook or a server that can be timed."""
    if any(_why_untimed(trial) is None for trial in context.hook_trials):
        return True
    return any(not trial.problem for trial in context.server_trials)


def latency(context: ProbeContext) -> Row:
    """Time each hook, event and server. The row's measurement is that of the slowest wait."""
    if not context.artifact.hooks and not context.artifact.servers:
        return _nothing_to_time(context.artifact)
    timer = _Timer(context)
    per_hook, per_event, per_server = timer.time_hooks(), timer.time_events(), timer.time_servers()
    gaps = distinct_gaps([*timer.gaps, *context.artifact.unread_code])
    if not per_hook and not per_server:
        values = LatencyValues(findings=(), unmeasured=gaps)
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(timer.gaps), values=values)
    waits = per_event or per_server
    result: Result = "PASSED"
    slowest = measurement = None
    reasoning = f"Not measured: {describe_gaps(gaps)}" if gaps else None
    if waits:
        slowest = max(waits, key=lambda name: _median(waits[name]))
        measurement = Measurement(**summarise(waits[slowest].samples or (), "ms"))
        timer.findings += _doubts({**per_hook, **per_server})
    elif gaps:
        result = "NotAvailable"
    else:
        reasoning = "All its hooks run in the background, so the agent waits for none."
    values = LatencyValues(
        findings=worst_first(timer.findings),
        unmeasured=gaps,
        lower_bound=True if gaps else None,
        per_hook=per_hook,
        per_event=per_event,
        per_server=per_server,
        slowest=slowest,
    )
    conditions = context.conditions([*context.hook_trials, *context.server_trials])
    return Row(
        ATTRIBUTE,
        result,
        reasoning,
        replace(conditions, n=context.options.n, warm_ups=WARM_UPS, aggregation="slowest-wait"),
        values,
        measurement,
        environment_sensitive=True,
        environment=_environment(),
        inputs=[context.options.n],
    )


def _nothing_to_time(artifact: Artifact) -> Row:
    if artifact.lost:
        reasoning = "Its hooks or servers do not load, so there is nothing to time; see reachability."
        return Row(ATTRIBUTE, "NotAvailable", reasoning)
    if artifact.unread_code:
        values = LatencyValues(findings=(), unmeasured=artifact.unread_code)
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(artifact.unread_code), values=values)
    if artifact.gaps and not artifact.prose and artifact.kind in ("plugin", "project", "hook", "mcp-server"):
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(artifact.gaps))
    return Row(ATTRIBUTE, "NotApplicable", "It has no hook and no MCP server to wait for.")


def _environment() -> dict[str, Any]:
    import platform

    return {"platform": platform.platform(), "python": platform.python_version(), "cpu_count": os.cpu_count()}


def _why_untimed(trial: HookTrial) -> Gap | None:
    name = trial.hook.id
    if trial.problem:
        return trial.problem.as_gap(name)
    if trial.went_without_network:
        return Gap(name, NEEDS_NETWORK, GapCode.NEEDS_NETWORK)
    if trial.stuck:
        return Gap(name, WAS_STOPPED, GapCode.STOPPED)
    if trial.run and trial.run.held_output:
        return Gap(name, "a child of it holds its output open, so it has no clear end.", GapCode.STOPPED)
    return None


def _median(timing: Timing) -> float:
    return timing.percentile(50) or 0


def _doubts(timings: Mapping[str, Timing]) -> list[Finding]:
    """Return notes on the series that are too short or too noisy to trust."""
    findings = []
    few = [name for name, timing in timings.items() if (timing.n or 0) < _ENOUGH_FOR_P95]
    if few:
        message = f"{some(few)}: with fewer than {_ENOUGH_FOR_P95} samples, p95 and p99 are just the largest one."
        findings.append(Finding(FindingId.FEW_SAMPLES, "note", Place("."), message, "Raise --n."))
    noisy = [name for name, timing in timings.items() if (timing.stddev or 0) > _NOISY * (timing.mean or 0)]
    if noisy:
        message = f"{some(noisy)}: the samples are noisy, with a standard deviation above {_NOISY:.0%} of the mean."
        fix = "Measure again on a quiet machine."
        findings.append(Finding(FindingId.NOISY_SAMPLES, "note", Place("."), message, fix))
    return findings


@dataclass
class _Timer:
    """Takes the samples, and collects the gaps and findings on the way. The same commands are timed only once."""

    context: ProbeContext
    gaps: list[Gap] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    _by_commands: dict[str, Timing | None] = field(default_factory=dict)

    def time_hooks(self) -> dict[str, Timing]:
        """Time each hook alone."""
        timings = {}
        for trial in self.context.hook_trials:
            gap = _why_untimed(trial)
            if gap:
                self.gaps.append(gap)
                continue
            timing = self._time_together(trial.hook.id, [trial], trial.hook_input)
            if timing:
                timings[trial.hook.id] = replace(timing, event=short(trial.hook_input.label), waited=trial.hook.waited)
        return timings

    def time_events(self) -> dict[str, Timing]:
        """Time each event that the agent waits on, with all the hooks that it starts."""
        hook_inputs: dict[str, HookInput] = {}
        for trial in self.context.hook_trials:
            if trial.hook.waited:
                hook_inputs.setdefault(trial.hook_input.label, trial.hook_input)
        timings = {}
        for label in sorted(hook_inputs):
            timing = self._time_event(hook_inputs[label])
            if timing:
                timings[short(label)] = timing
        return timings

    def time_servers(self) -> dict[str, Timing]:
        """Time each server from its start until it has listed its tools."""
        timings = {}
        for trial in self.context.server_trials:
            timing = self._time_server(trial)
            if timing:
                timings[short(trial.server.name)] = timing
        return timings

    def _time_event(self, hook_input: HookInput) -> Timing | None:
        reached = [trial for trial in self.context.hook_trials if trial.hook.waited and trial.hook.fires_on(hook_input)]
        if any(map(_why_untimed, reached)):
            return None
        # The client runs identical commands once.
        distinct = list({trial.hook.command_line: trial for trial in reached}.values())
        timing = self._time_together(hook_input.label, distinct, hook_input)
        if timing is None:
            return None
        median = _median(timing)
        if median > _SLOW_MS:
            message = f"The agent waits a median of {median:,.0f} ms on every call of {short(hook_input.label)}."
            fix = "Do less at start-up, narrow the matcher, or run it in the background."
            self.findings.append(Finding(FindingId.SLOW_HOOK, "note", reached[0].hook.place, message, fix))
        return replace(timing, hooks=[trial.hook.id for trial in reached])

    def _time_server(self, trial: ServerTrial) -> Timing | None:
        name = short(trial.server.name)
        if trial.problem:
            self.gaps.append(trial.problem.as_gap(name))
            return None

        from context_report.probes.servers.trials import time_to_list

        return self._sample(name, lambda: time_to_list(self.context.installation(), trial.server))

    def _time_together(self, name: str, trials: Sequence[HookTrial], hook_input: HookInput) -> Timing | None:
        installation = self.context.installation()
        commands = [installation.command(trial.hook, hook_input) for trial in trials]
        groups = [commands] if self.context.profile.hooks.parallel else [[command] for command in commands]

        def run_once() -> float | None:
            results = [installation.sandbox.run_together(group) for group in groups]
            runs = [run for group, _ in results for run in group]
            for trial, run in zip(trials, runs, strict=True):
                if run.stopped is not None:
                    trial.stuck = True
            if any(run.stopped or run.held_output for run in runs):
                return None
            return runs[0].elapsed_ms if len(runs) == 1 else sum(wall for _, wall in results)

        key = repr(commands)
        if key not in self._by_commands:
            self._by_commands[key] = self._sample(name, run_once)
        return self._by_commands[key]

    def _sample(self, name: str, run_once: Callable[[], float | None]) -> Timing | None:
        self.context.installation().sandbox.reset()
        deadline = time.monotonic() + SERIES_SECONDS
        times: list[float] = []
        while len(times) < WARM_UPS + self.context.options.n:
            if len(times) > WARM_UPS and time.monotonic() >= deadline:
                break
            elapsed = run_once()
            if elapsed is None:
                self.gaps.append(Gap(name, "a timed run did not finish, so it was not run again.", GapCode.STOPPED))
                return None
            times.append(round(elapsed, 3))
        samples = times[WARM_UPS:]
        return Timing(**summarise(samples, "ms"), warm_up=times[:WARM_UPS], samples=samples)
