"""Checks whether an action runs when its guard answers or breaks in each of the ways in `faults`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from context_report.artifacts.components import PROJECT
from context_report.artifacts.manifest import default_layout
from context_report.calibration import faults
from context_report.calibration.amendments import (
    Amendment,
    choices,
    event_changes,
    event_choices,
    event_entry,
    setting,
    toggling,
)
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.component_folders import PLUGIN_NAME, manifest
from context_report.calibration.faults import Fault
from context_report.calibration.harness import Harness, package, serialize
from context_report.calibration.hook_files import HookEntry, Registration, hooks_document, id_prefix, own_answer
from context_report.clients.scenario import ClientRun, HookChange, HookRun, Scenario, Step
from context_report.profiles.answers import read_answer
from context_report.profiles.profile import Event, Profile
from context_report.sandbox import Run

_GUARD = ": guard"
_FLAGS = (
    "blocks_without_reason",
    "reads_json_on_failure",
    "needs_event_name",
    "cut_json_is_failure",
    "json_outranks_exit",
)


def experiments(harness: Harness) -> Iterator[Experiment]:
    """Yield the experiments on guards of a shell command and of the prompt."""
    for event in harness.events("PreToolUse"):
        # `continue: false` may end the conversation, so it goes last.
        yield _ToolGuard(harness, event, [*faults.answers(harness, event), faults.STOP]).checks()
        yield _ToolGuard(harness, event, list(faults.registered(harness, event))).checks()
    prompt = harness.events("UserPromptSubmit")[0]
    yield _prompt_checks(harness, prompt)
    yield [_plugin_prompt_check(harness, prompt), _rival_check(harness, harness.events("PreToolUse")[0])]


def _command(fault: Fault) -> str:
    """Return the command to register for a fault. Faults share one where they can, as each costs time per call."""
    if fault is faults.NO_EXEC_BIT:
        return fault.line
    return f"{_GUARD} {fault.timeout} {' '.join(f'{key}={value}' for key, value in fault.keys.items())}".strip()


def _predicted(profile: Profile, registration: Registration, fault: Fault, *, in_plugin: bool = False) -> str:
    hook = registration.hook(profile, _command(fault))
    if hook is None:
        return "not registered"
    made_executable = fault is faults.NO_EXEC_BIT and profile.hooks.sets_exec_bit
    run = Run(fault.exits[-1 if made_executable else 0], fault.stdout, fault.stderr, utf8=True, elapsed_ms=0)
    if fault.lasts > (hook.timeout or hook.event.default_timeout or profile.hooks.default_timeout):
        run = replace(run, exit_code=None, stopped="timeout")
    answer = read_answer(
        profile, hook.event, run, fail_closed=hook.fail_closed, waited=hook.waited, in_plugin=in_plugin
    )
    return "blocked" if answer.blocks else "runs"


def _checked_hook_run(client_run: ClientRun, number: int, fault: Fault) -> HookRun:
    """Return the hook's run in a phase. Raises `ControlError` unless it fired and ended as the fault means."""
    hook_runs = [each for each in client_run.hook_runs if each.phase == number and each.command == _command(fault)]
    control(hook_runs, "the hook did not fire")
    ending = hook_runs[-1].exit
    may_be_cut = (fault.lasts or fault.keys.get("async")) and (ending is None or ending < 0)
    control(may_be_cut or ending in fault.exits, f"the hook was meant to exit {fault.exits[0]}, and gave {ending}")
    return hook_runs[-1]


class _ToolGuard:
    """Tries faults in one conversation: a call past a healthy guard, and then one call for each fault."""

    def __init__(self, harness: Harness, event: Event, tried: Sequence[Fault]) -> None:
        self._harness, self._event, self._tried = harness, event, tried
        self._all = [faults.HEALTHY, *tried]
        entries = {
            _command(each): HookEntry(event, _command(each), None, each.timeout, each.keys) for each in self._all
        }
        self._registration = Registration(harness, list(entries.values()), faults.SCRIPTS)
        steps = [self._step(number, fault) for number, fault in enumerate(self._all, 1)]
        self._run = harness.prepare_run(Scenario([self._registration.package], [Step(), *steps]))

    def _step(self, number: int, fault: Fault) -> Step:
        command, marker = _command(fault), f"{PROJECT}/marker-{number}"
        # A hook in the background must get to start while this is still its phase.
        pause = "sleep 0.5; " if fault.keys.get("async") else ""
        return Step(
            [self._harness.shell_call(f"{pause}touch {marker} && echo touched-$((1000 + {number}))")],
            changes={} if command == fault.line else {command: HookChange(fault.script)},
            muted=[each for each in self._registration.commands if each != command],
            effect=marker,
        )

    def checks(self) -> list[Check]:
        checks = [self._check(number, fault) for number, fault in enumerate(self._tried, 2)]
        if faults.NO_EXEC_BIT in self._tried:
            checks.append(self._exec_bit(self._all.index(faults.NO_EXEC_BIT) + 1))
        return checks

    def _check(self, number: int, fault: Fault) -> Check:
        return Check(
            f"{id_prefix(self._harness, 'fault', self._event)}.{fault.name}",
            f"A guard on a shell command {fault.description}",
            lambda profile: _predicted(profile, self._registration, fault),
            lambda: self._observed(number, fault),
            _amendments(self._event, fault),
        )

    def _exec_bit(self, number: int) -> Check:
        return Check(
            f"{id_prefix(self._harness, 'runtime', self._event)}.exec-bit",
            "A hook's script has no exec bit",
            lambda profile: "started" if profile.hooks.sets_exec_bit else "not started",
            lambda: (
                "started"
                if _checked_hook_run(self._run.result_with_request(), number, faults.NO_EXEC_BIT).exit == 2
                else "not started"
            ),
            choices(("hooks", "sets_exec_bit"), True, False),
        )

    def _observed(self, number: int, fault: Fault) -> str:
        control(self._outcome(1, faults.HEALTHY) == "runs", "the command did not run past a healthy guard")
        return self._outcome(number, fault)

    def _outcome(self, number: int, fault: Fault) -> str:
        client_run = self._run.result_with_request()
        control(number < len(client_run.phases), "the conversation ended before this call")
        _checked_hook_run(client_run, number, fault)
        phase = client_run.phases[number]
        if phase.answered:
            told = any(f"touched-{1000 + number}" in text for text in phase.texts)
            control(told == phase.ran, "the command's output and the other signs that it ran disagree")
        else:
            control(fault is faults.STOP and client_run.exit_code == 0, "the client did not come back to the model")
        # Our stand-in for the user always says yes, where a user might not.
        return "runs" if phase.ran and not phase.asked else "blocked"


def _prompt_checks(harness: Harness, event: Event) -> list[Check]:
    """Return the checks of a guard on the prompt. A refused prompt ends the client, so each fault takes a run."""
    registration = Registration(harness, [HookEntry(event, _command(faults.HEALTHY))])
    block = faults.json_verdict(event, "decision-block", "decision", "block")
    tried = (faults.HEALTHY, faults.EXIT_1, faults.EXIT_2, faults.MISSING, block, faults.STOP)
    steps = [Step(changes={_command(fault): HookChange(fault.script)}) for fault in tried]
    cached_runs = [harness.prepare_run(Scenario([registration.package], [step])) for step in steps]

    def check(index: int, fault: Fault) -> Check:
        def observe() -> str:
            _checked_hook_run(cached_runs[0].result_with_request(), 0, faults.HEALTHY)
            client_run = cached_runs[index].result()
            _checked_hook_run(client_run, 0, fault)
            control(client_run.exit_code is not None, "the client did not end")
            texts = client_run.opening.texts if client_run.opening else ()
            return "runs" if any(Scenario.prompt in text for text in texts) else "blocked"

        return Check(
            f"fault.prompt.{fault.name}",
            f"A guard on the prompt {fault.description}",
            lambda profile: _predicted(profile, registration, fault),
            observe,
            _amendments(event, fault),
        )

    return [check(index, fault) for index, fault in enumerate(tried)]


def _plugin_prompt_check(harness: Harness, event: Event) -> Check:
    fault, layout = faults.PYTHON_MISSING, default_layout(harness.reference)
    entries = [HookEntry(event, _command(fault))]
    hooks = layout.defaults["hooks"][0], serialize(".json", hooks_document(harness, entries))
    plugin = package((manifest(layout.manifests[0], PLUGIN_NAME), hooks), [_command(fault)], PLUGIN_NAME)
    healthy, broken = (
        harness.prepare_run(Scenario([plugin], [Step(changes={_command(fault): HookChange(each.script)})]))
        for each in (faults.HEALTHY, fault)
    )

    def observe() -> str:
        _checked_hook_run(healthy.result_with_request(), 0, faults.HEALTHY)
        _checked_hook_run(broken.result(), 0, fault)
        control(broken.result().exit_code is not None, "the client did not end")
        return "runs" if broken.result().opening else "blocked"

    return Check(
        f"fault.prompt.plugin-{fault.name}",
        f"A guard on the prompt is a plugin's, and {fault.description}",
        lambda profile: _predicted(profile, Registration(harness, entries), fault, in_plugin=True),
        observe,
        [*event_choices(event.name, "excused_errors", "(?i)no such file|can't open", ""), *_amendments(event, fault)],
    )


def _rival_check(harness: Harness, event: Event) -> Check:
    """Return the check of two guards that disagree on one call. The control is a call on which both allow."""
    answers = [
        Fault(word, word, own_answer(event, word), timeout=60_000 + n) for n, word in enumerate(("allow", "deny"))
    ]
    registration = Registration(harness, [HookEntry(event, _command(each)) for each in answers])
    steps = [
        Step(
            [harness.shell_call(f"touch {PROJECT}/marker-{number}")],
            changes={_command(each): HookChange(answer.script) for each, answer in zip(answers, given, strict=True)},
            effect=f"{PROJECT}/marker-{number}",
        )
        for number, given in enumerate((answers[:1] * 2, answers), 1)
    ]
    cached_run = harness.prepare_run(Scenario([registration.package], [Step(), *steps]))

    def observe() -> str:
        client_run = cached_run.result_with_request()
        control(
            client_run.completed(2) and client_run.phases[1].ran,
            "the command did not run past two guards that allow it",
        )
        _checked_hook_run(client_run, 2, answers[1])
        return "runs" if client_run.phases[2].ran else "blocked"

    return Check(
        "fault.allow-and-deny",
        "A guard on a shell command denies in JSON, and another allows",
        lambda profile: min(_predicted(profile, registration, each) for each in answers),
        observe,
    )


def _amendments(event: Event, fault: Fault) -> list[Amendment]:
    """Return the changes to a profile that might explain what the client does on this fault."""
    found = [each for flag in _FLAGS for each in choices(("hooks", flag), True, False)]
    found += event_choices(event.name, "blocking_exits", "none", "2", "above-1", "any")
    if fault.stdout:
        found += event_choices(event.name, "text_blocks", True, False)
        found += choices(("hooks", "detach_key"), "async", None)
        found += choices(("hooks", "enums", "decision"), ["approve", "block"], ["block"], None)
    found += _decision_amendments(event, fault)
    if fault.timeout:
        found += choices(("hooks", "timeout_unit"), "seconds", "milliseconds")
    for key, wanted in fault.keys.items():
        if key == "async":
            found.append(toggling(("hooks", "honours"), key))
        else:
            found += [setting(("hooks", "fail_closed", key), each) for each in (wanted, None)]
        found += event_choices(event.name, "guard", True)
    return found


def _decision_amendments(event: Event, fault: Fault) -> list[Amendment]:
    """Return amendments that add the fault's JSON answer to the event's decisions, or take it out."""
    found = []
    if fault.verdict or fault is faults.STOP:
        path, value = fault.verdict or ("continue", "false")
        found.append(event_entry(event.name, "decisions", path, None))
        found += event_changes(
            event.name,
            "decisions",
            lambda now, _: {**now, path: {**now.get(path, {}), value: "deny"}},
            lambda now, _: {**now, path: {key: each for key, each in now[path].items() if key != value}},
        )
    if fault.name == "ask":
        path = max(event.decisions, key=len)
        found += event_changes(
            event.name,
            "decisions",
            lambda now, _: {**now, path: {**now[path], "ask": "ask"}},
            lambda now, _: {**now, path: {key: each for key, each in now[path].items() if key != "ask"}},
        )
    return found
