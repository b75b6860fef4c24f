"""Checks which of a hook's output reaches the model, and how much of it."""

from collections.abc import Callable, Iterator, Sequence

from context_report.artifacts.components import PROJECT
from context_report.calibration.amendments import Data, event_changes, event_choices, put, toggled
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.harness import CachedRun, Harness, unique_name
from context_report.calibration.hook_files import HookEntry, Registration, answer, id_prefix, is_claude_format
from context_report.calibration.limit_search import SMALL, kept_end, kept_start, largest_passing, numbered_text
from context_report.clients.scenario import Scenario, Step
from context_report.profiles.answers import context_sent, read_answer
from context_report.profiles.profile import Event, Profile
from context_report.sandbox import Run

ROLES = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
LONG_OUTPUT = 30_000


def experiments(harness: Harness) -> Iterator[Experiment]:
    """Yield the experiments on each channel of each event, and the one on the size limit."""
    events = [event for role in ROLES for event in harness.events(role)]
    for claude_format in (False, True):
        alike = [event for event in events if is_claude_format(harness, event) == claude_format]
        if alike:
            yield _channels(harness, alike)
    yield [_limit(harness, events[0])]


def _context(profile: Profile, registration: Registration, command: str, output: str) -> str:
    hook, run = registration.hook(profile, command), Run(0, output, "", utf8=True, elapsed_ms=0)
    return read_answer(profile, hook.event, run, fail_closed=False, waited=True).context if hook else ""


def _model_input(cached_run: CachedRun, command: str) -> str:
    """Return all text that reached the model. Raises `ControlError` unless the hook and conversation finished."""
    client_run = cached_run.result_with_request()
    control(
        any(hook_run.command == command and hook_run.exit == 0 for hook_run in client_run.hook_runs),
        "the hook did not fire",
    )
    control(all(phase.answered for phase in client_run.phases[:-1]), "the client did not come back to the model")
    return "\n".join(text for phase in client_run.phases for text in phase.texts)


def _context_paths(profile: Profile) -> list[str]:
    return [path for event in profile.events.values() for path in event.context]


def _channels(harness: Harness, events: Sequence[Event]) -> list[Check]:
    """Return a check for each event and output channel.

    Each hook prints a file, so that the text which is looked for is not in the hook's command.
    """
    paths = ["", *harness.from_all_profiles(_context_paths)]
    cases = [(event, path, unique_name(event.name, path)) for event in events for path in paths]
    outputs = {label: answer(event, path, label) if path else label for event, path, label in cases}
    commands = {label: f"cat {PROJECT}/output-{number}" for number, label in enumerate(outputs)}
    files = tuple((f"output-{number}", output) for number, output in enumerate(outputs.values()))

    def prepare(path: str) -> tuple[Registration, CachedRun]:
        """A client may keep only one hook's text for each event, so each channel has a run."""
        registration = Registration(
            harness, [HookEntry(each, commands[label]) for each, own, label in cases if own == path], files
        )
        return registration, harness.prepare_run(
            Scenario([registration.package], [Step(), Step([harness.shell_call("true")])])
        )

    runs = {path: prepare(path) for path in paths}

    def check(event: Event, path: str, label: str) -> Check:
        def describe(text: str) -> str:
            return "reaches the model" if label in text else "lost"

        registration, cached_run = runs[path]
        listed = event_changes(event.name, "context", lambda now, _: toggled(now, path))
        channel = f"`{path}`" if path else "plain text"
        return Check(
            f"{id_prefix(harness, 'context', event)}.{event.role}.{path or 'stdout'}",
            f"A {event.name} hook prints {channel}",
            lambda profile: describe(_context(profile, registration, commands[label], outputs[label])),
            lambda: describe(_model_input(cached_run, commands[label])),
            listed if path else event_choices(event.name, "stdout_is_context", True, False),
        )

    return [check(*case) for case in cases]


def _describe_limit(sent: Callable[[int], str], label: str, hints: Sequence[int]) -> str:
    """Say how a long output is cut. `sent` returns what reaches the model of an output of a given size."""

    def whole(sizes: Sequence[int]) -> list[int]:
        return [size for size in sizes if kept_start(label, size, sent(size)) == size]

    start = kept_start(label, LONG_OUTPUT, sent(LONG_OUTPUT))
    if start == LONG_OUTPUT:
        return "whole"
    if not start and not whole([SMALL]):
        return "lost"
    limit = largest_passing(whole, hints, 1) or largest_passing(whole, [*hints, LONG_OUTPUT - 1], 1)
    end = kept_end(label, LONG_OUTPUT, sent(LONG_OUTPUT))
    return f"first {start} and last {end} characters if over {limit}"


def _limit(harness: Harness, event: Event) -> Check:
    """Return the check of how much of a long output reaches the model."""
    command, label = f"cat {PROJECT}/output", unique_name("output")
    limits = harness.limits(lambda profile: profile.hooks.context_limit)
    hints = [limit for limit in limits if limit < LONG_OUTPUT] or [LONG_OUTPUT - 1]
    cached_runs: dict[int, CachedRun] = {}

    def output(size: int) -> str:
        return answer(event, event.context[0], numbered_text(label, size))

    def registration(size: int) -> Registration:
        return Registration(harness, [HookEntry(event, command)], (("output", output(size)),))

    def live(size: int) -> str:
        return _model_input(
            cached_runs.setdefault(size, harness.prepare_run(Scenario([registration(size).package]))), command
        )

    def offline(profile: Profile, size: int) -> str:
        return context_sent(profile, _context(profile, registration(SMALL), command, output(size)))

    def amend(data: Data, observed: str) -> None:
        numbers = [int(word) for word in observed.split() if word.isdigit()]
        for key, value in zip(("context_preview", "context_tail", "context_limit"), numbers or [0] * 3, strict=True):
            put(data, ("hooks", key), value or None)

    return Check(
        "cap.hook-context",
        f"A hook adds {LONG_OUTPUT:,} characters at the start of a session",
        lambda profile: _describe_limit(lambda size: offline(profile, size), label, hints),
        lambda: _describe_limit(live, label, hints),
        [amend],
    )
