"""cost.latency_ms: how long does the agent wait? The clock runs inside the sandbox."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from context_report._util.stats import summarise
from context_report._util.text import short, some
from context_report.probes.context import ProbeContext
from context_report.probes.execution.run_problems import NEEDS_NETWORK, WAS_STOPPED
from context_report.profiles.hook_inputs import HookInput
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place, describe_gaps
from context_report.statement.model import Result
from context_report.statement.rows import Row, listed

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
    return any(not _obstacle(trial) for trial in context.hook_trials) or any(
        not trial.problem for trial in context.server_trials
    )


def latency(context: ProbeContext) -> Row:
    artifact = context.artifact
    if not artifact.hooks and not artifact.servers:
        if artifact.lost:
            return Row(
                ATTRIBUTE,
                "NotAvailable",
                "Its hooks or servers do not load, so there is nothing to time; see reachability.",
            )
        if artifact.gaps and not artifact.prose and artifact.kind in ("plugin", "hook", "mcp-server"):
            return Row(ATTRIBUTE, "NotAvailable", describe_gaps(artifact.gaps))
        return Row(ATTRIBUTE, "NotApplicable", "It has no hook and no MCP server to wait for.")
    timing = _Timing(context)
    per_hook = {trial.hook.id: series for trial in context.hook_trials if (series := timing.hook(trial))}
    hook_inputs = {
        trial.hook_input.label: trial.hook_input for trial in reversed(context.hook_trials) if trial.hook.waited
    }
    per_event = {short(label): series for label in sorted(hook_inputs) if (series := timing.event(hook_inputs[label]))}
    per_server = {
        short(trial.server.name): series for trial in context.server_trials if (series := timing.server(trial))
    }
    waits = per_event or per_server
    if not (per_hook or per_server):
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(timing.gaps), values=listed([], timing.gaps))
    values: dict[str, Any] = {"perHook": per_hook, "perEvent": per_event, "perServer": per_server}
    measurement = None
    reasoning = f"Not measured: {describe_gaps(timing.gaps)}" if timing.gaps else None
    if waits:
        values["slowest"] = slowest = max(waits, key=lambda name: waits[name]["percentiles"]["50"])
        measurement = summarise(waits[slowest]["samples"], "ms")
        timing.note_doubts({**per_hook, **per_server})
    elif not timing.gaps:
        reasoning = "All its hooks run in the background, so the agent waits for none."
    if timing.gaps:
        values["lowerBound"] = True
    conditions = {
        **context.conditions([*context.hook_trials, *context.server_trials]),
        "n": context.options.n,
        "warmUps": WARM_UPS,
        "aggregation": "slowest-wait",
    }
    result: Result = "PASSED" if waits or not timing.gaps else "NotAvailable"
    return Row(
        ATTRIBUTE,
        result,
        reasoning,
        conditions,
        {**listed(timing.findings, timing.gaps), **values},
        measurement,
        _environment(),
        [context.options.n],
    )


def _environment() -> dict[str, Any]:
    import platform

    return {"platform": platform.platform(), "python": platform.python_version(), "cpu_count": os.cpu_count()}


def _obstacle(trial: HookTrial) -> str | None:
    if trial.problem:
        return trial.problem.reason
    if trial.went_without_network:
        return NEEDS_NETWORK
    if trial.stuck:
        return WAS_STOPPED
    return (
        "a child of it holds its output open, so it has no clear end." if trial.run and trial.run.held_output else None
    )


@dataclass
class _Timing:
    context: ProbeContext
    gaps: list[Gap] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    done: dict[object, dict[str, Any] | None] = field(default_factory=dict)

    def hook(self, trial: HookTrial) -> dict[str, Any] | None:
        if obstacle := _obstacle(trial):
            self.gaps.append(Gap(trial.hook.id, obstacle))
            return None
        series = self._hooks(trial.hook.id, [trial], trial.hook_input)
        return series and {"event": short(trial.hook_input.label), "waited": trial.hook.waited, **series}

    def event(self, hook_input: HookInput) -> dict[str, Any] | None:
        reached = [trial for trial in self.context.hook_trials if trial.hook.waited and trial.hook.fires_on(hook_input)]
        if any(_obstacle(trial) for trial in reached):
            return None
        # The client runs identical commands once.
        distinct = list({trial.hook.command_line: trial for trial in reached}.values())
        series = self._hooks(hook_input.label, distinct, hook_input)
        if series and (median := series["percentiles"]["50"]) > _SLOW_MS:
            message = f"The agent waits a median of {median:,.0f} ms on every call of {short(hook_input.label)}."
            fix = "Do less at start-up, narrow the matcher, or run it in the background."
            self.findings.append(Finding(FindingId.SLOW_HOOK, "note", reached[0].hook.place, message, fix))
        return series and {"hooks": [trial.hook.id for trial in reached], **series}

    def server(self, trial: ServerTrial) -> dict[str, Any] | None:
        if trial.problem:
            self.gaps.append(Gap(short(trial.server.name), trial.problem.reason))
            return None

        from context_report.probes.servers.mcp_client import list_tools

        def once() -> float | None:
            listing = list_tools(self.context.stage(), trial.server)
            return None if listing.failure else listing.elapsed_ms

        return self._sample(short(trial.server.name), once)

    def _hooks(self, name: str, trials: Sequence[HookTrial], hook_input: HookInput) -> dict[str, Any] | None:
        stage = self.context.stage()
        commands = [stage.command(trial.hook, hook_input) for trial in trials]
        groups = [commands] if self.context.profile.hooks.parallel else [[command] for command in commands]

        def once() -> float | None:
            results = [stage.box.run_together(group) for group in groups]
            runs = [run for group, _ in results for run in group]
            for trial, run in zip(trials, runs, strict=True):
                trial.stuck = trial.stuck or run.stopped is not None
            if any(run.stopped or run.held_output for run in runs):
                return None
            return runs[0].elapsed_ms if len(runs) == 1 else sum(wall for _, wall in results)

        key = repr(commands)
        if key not in self.done:
            self.done[key] = self._sample(name, once)
        return self.done[key]

    def _sample(self, name: str, once: Callable[[], float | None]) -> dict[str, Any] | None:
        self.context.stage().box.reset()
        deadline = time.monotonic() + SERIES_SECONDS
        times: list[float] = []
        while len(times) < WARM_UPS + self.context.options.n and (
            len(times) <= WARM_UPS or time.monotonic() < deadline
        ):
            if (elapsed := once()) is None:
                self.gaps.append(Gap(name, "a timed run did not finish, so it was not run again."))
                return None
            times.append(round(elapsed, 3))
        return {**summarise(times[WARM_UPS:], "ms"), "warmUp": times[:WARM_UPS], "samples": times[WARM_UPS:]}

    def note_doubts(self, all_series: dict[str, dict[str, Any]]) -> None:
        place = Place(".")
        if few := [name for name, series in all_series.items() if series["n"] < _ENOUGH_FOR_P95]:
            message = f"{some(few)}: with fewer than {_ENOUGH_FOR_P95} samples, p95 and p99 are just the largest one."
            self.findings.append(Finding(FindingId.FEW_SAMPLES, "note", place, message, "Raise --n."))
        if noisy := [name for name, series in all_series.items() if series["stddev"] > _NOISY * series["mean"]]:
            message = f"{some(noisy)}: the samples are noisy, with a standard deviation above {_NOISY:.0%} of the mean."
            self.findings.append(
                Finding(FindingId.NOISY_SAMPLES, "note", place, message, "Measure again on a quiet machine.")
            )
