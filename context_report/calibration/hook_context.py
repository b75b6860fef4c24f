"""Which of a hook's output reaches the model, and how much of it."""

from collections.abc import Callable, Iterator, Sequence

from context_report.artifacts.components import PROJECT
from context_report.calibration.amendments import Data, event_changes, event_choices, put, toggled
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.hook_files import Entry, Registration, answer, is_borrowed, prefix
from context_report.calibration.harness import Lab, Take, mark
from context_report.calibration.limit_search import SMALL, kept, kept_end, largest, ruler
from context_report.clients.scenario import Scenario, Step
from context_report.profiles.answers import context_sent, read_answer
from context_report.profiles.profile import Event, Profile
from context_report.sandbox import Run

ROLES = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
LONG_OUTPUT = 30_000


def experiments(lab: Lab) -> Iterator[Experiment]:
    events = [event for role in ROLES for event in lab.events(role)]
    for borrowed in (False, True):
        if alike := [event for event in events if is_borrowed(lab, event) == borrowed]:
            yield _channels(lab, alike)
    yield [_limit(lab, events[0])]


def _context(profile: Profile, registration: Registration, command: str, output: str) -> str:
    hook, run = registration.hook(profile, command), Run(0, output, "", utf8=True, elapsed_ms=0)
    return read_answer(profile, hook.event, run, fail_closed=False, waited=True).context if hook else ""


def _heard(take: Take, command: str) -> str:
    """All that reached the model, if the hook ran to its end and the conversation too."""
    seen = take.opened()
    control(
        any(hook_run.command == command and hook_run.exit == 0 for hook_run in seen.hook_runs), "the hook did not fire"
    )
    control(all(phase.answered for phase in seen.phases[:-1]), "the client did not come back to the model")
    return "\n".join(text for phase in seen.phases for text in phase.texts)


def _channels(lab: Lab, events: Sequence[Event]) -> list[Check]:
    """Each hook prints a file, so that what reaches the model is not the hook's command."""
    paths = ["", *lab.pool(lambda profile: (path for event in profile.events.values() for path in event.context))]
    cases = [(event, path, mark(event.name, path)) for event in events for path in paths]
    outputs = {label: answer(event, path, label) if path else label for event, path, label in cases}
    commands = {label: f"cat {PROJECT}/output-{number}" for number, label in enumerate(outputs)}
    files = tuple((f"output-{number}", output) for number, output in enumerate(outputs.values()))

    def stage(path: str) -> tuple[Registration, Take]:
        """A client may keep only one hook's text for each event, so each channel has a run."""
        registration = Registration(
            lab, [Entry(each, commands[label]) for each, own, label in cases if own == path], files
        )
        return registration, lab.take(Scenario([registration.package], [Step(), Step([lab.command("true")])]))

    stages = {path: stage(path) for path in paths}

    def check(event: Event, path: str, label: str) -> Check:
        def said(text: str) -> str:
            return "reaches the model" if label in text else "lost"

        registration, take = stages[path]
        listed = event_changes(event.name, "context", lambda now, _: toggled(now, path))
        return Check(
            f"{prefix(lab, 'context', event)}.{event.role}.{path or 'stdout'}",
            f"A {event.name} hook prints {f'`{path}`' if path else 'plain text'}",
            lambda profile: said(_context(profile, registration, commands[label], outputs[label])),
            lambda: said(_heard(take, commands[label])),
            listed if path else event_choices(event.name, "stdout_is_context", True, False),
        )

    return [check(*case) for case in cases]


def _limit(lab: Lab, event: Event) -> Check:
    command, label = f"cat {PROJECT}/output", mark("output")
    limits = lab.limits(lambda profile: profile.hooks.context_limit)
    hints = [limit for limit in limits if limit < LONG_OUTPUT] or [LONG_OUTPUT - 1]
    takes: dict[int, Take] = {}

    def output(size: int) -> str:
        return answer(event, event.context[0], ruler(label, size))

    def registration(size: int) -> Registration:
        return Registration(lab, [Entry(event, command)], (("output", output(size)),))

    def live(size: int) -> str:
        return _heard(takes.setdefault(size, lab.take(Scenario([registration(size).package]))), command)

    def offline(profile: Profile, size: int) -> str:
        return context_sent(profile, _context(profile, registration(SMALL), command, output(size)))

    def measure(sent: Callable[[int], str]) -> str:
        def whole(sizes: Sequence[int]) -> list[int]:
            return [size for size in sizes if kept(label, size, sent(size)) == size]

        start = kept(label, LONG_OUTPUT, sent(LONG_OUTPUT))
        if start == LONG_OUTPUT or not (start or whole([SMALL])):
            return "whole" if start else "lost"
        limit = largest(whole, hints, 1) or largest(whole, [*hints, LONG_OUTPUT - 1], 1)
        return f"first {start} and last {kept_end(label, LONG_OUTPUT, sent(LONG_OUTPUT))} characters if over {limit}"

    def amend(data: Data, observed: str) -> None:
        numbers = [int(word) for word in observed.split() if word.isdigit()]
        for key, value in zip(("context_preview", "context_tail", "context_limit"), numbers or [0] * 3, strict=True):
            put(data, ("hooks", key), value or None)

    return Check(
        "cap.hook-context",
        f"A hook adds {LONG_OUTPUT:,} characters at the start of a session",
        lambda profile: measure(lambda size: offline(profile, size)),
        lambda: measure(live),
        [amend],
    )
