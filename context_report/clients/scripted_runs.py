"""Runs a real client against the scripted model, and reads the record of what it did."""

from collections.abc import Mapping, Sequence
from typing import Any

from context_report.clients.client import Client
from context_report.clients.sandbox_setup import RefusedError, own_hooks, run_in_sandbox
from context_report.clients.scenario import ClientRun, HookRun, Scenario, StepRecord
from context_report.llm.gateway.wire_formats import Request

__all__ = ["RefusedError", "run_scenario"]


def run_scenario(client: Client, scenario: Scenario) -> ClientRun:
    """Run a scenario once. Raises `ControlError` if there is no record, but not if the client just did nothing."""
    record, ours = run_in_sandbox(client, scenario, "run_scripted"), own_hooks(client, scenario)
    hook_runs = [HookRun(**hook_run) for hook_run in record["hook_runs"]]
    phases = [
        _step_record(client, fields, [hook_run for hook_run in hook_runs if hook_run.phase == number], ours)
        for number, fields in enumerate(record["phases"])
    ]
    opening = Request(**record["opening"]) if record["opening"] else None
    return ClientRun(opening, phases, record["exit"], record["stdout"], record["stderr"])


def _step_record(
    client: Client, fields: Mapping[str, Any], hook_runs: Sequence[HookRun], ours: Mapping[str, str]
) -> StepRecord:
    events: dict[str, list[HookRun]] = {}
    for hook_run in hook_runs:
        if hook_run.command in ours:
            events.setdefault(ours[hook_run.command], []).append(hook_run)
    # An artifact can turn all hooks off, ours too. Then the start of a shell is the only sign.
    followed = any(event in events for event in client.driver.after_events)
    return StepRecord(
        texts=fields["texts"],
        answered=fields["answered"],
        ran=fields["effect"] or followed or (fields["defused"] and not events),
        events=events,
        asked=client.driver.permission_event in events,
        hook_runs=[hook_run for hook_run in hook_runs if hook_run.command not in ours],
    )
