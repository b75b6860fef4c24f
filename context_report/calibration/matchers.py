"""Which matchers and conditions let a hook fire."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_report.artifacts.components import PROJECT
from context_report.calibration.amendments import (
    Amendment,
    event_changes,
    event_choices,
    setting,
    toggled,
    toggling,
)
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.hook_files import Entry, Registration, own_answer, prefix, printing
from context_report.calibration.harness import Lab, mark
from context_report.clients.scenario import HookChange, Scenario, Step
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event, Profile, Tool
from context_report.profiles.templates import fill

_NAMED_TOOLS = ("Bash", "Read", "Edit", "Write", "Agent")
"""In this order, as a client may refuse to edit a file that it has not read."""

_CONTROL = ": control"
_LINE = "touch marker"


def experiments(lab: Lab) -> Iterator[Experiment]:
    for event in lab.events("PreToolUse"):
        yield _syntax_checks(lab, event)
        yield _name_checks(lab, event)
        yield _empty_checks(lab, event)


def _reaches(profile: Profile, registration: Registration, command: str, tool: Tool | None, value: str = "") -> bool:
    hook = registration.hook(profile, command)
    own = profile.tools.get(tool.name, Tool(tool.name)) if tool else None
    return hook is not None and hook.fires_on(HookInput(hook.event, own, value, {"command": _LINE}))


def _said(fires: bool) -> str:
    return "fires" if fires else "silent"


def _syntax_amendments(lab: Lab, event: Event) -> list[Amendment]:
    def change(key: str, value: Any) -> Callable[[Any, str], Any]:
        return lambda now, _: {**now, key: value}

    lists = lab.pool(lambda profile: (each.syntax.names for each in profile.events.values()))
    changes = [change("regex", each) for each in ("search", "anchored", "none")]
    changes += [change("names", each) for each in lists]
    changes += [change("inline_flags", each) for each in (True, False)]
    changes += [change("everything", each) for each in (["", "*"], [""], ["*"])]
    matches = event_choices(event.name, "matches", "", event.matches or "source")
    return [*event_changes(event.name, "syntax", *changes), *matches, toggling(("hooks", "honours"), "if")]


def _syntax_checks(lab: Lab, event: Event) -> list[Check]:
    name = HookInput(event, lab.shell).tool_name
    matchers = {
        "star": "*",
        "dot-star": ".*",
        "exact": name,
        "other-name": "Other",
        "names-by-bar": f"Other|{name}",
        "names-by-comma": f"Other, {name}",
        "other-case": name.swapcase(),
        "start-of-name": name[:-1],
        "regex-whole": f"^{name[:-1]}.$",
        "regex-start": f"^{name[:-1]}",
        "regex-middle": f"{name[1:-1]}.",
        "regex-invalid": "[",
        "regex-inline-flag": f"(?i){name.swapcase()}",
        "permission-rule": f"{name}(touch *)",
    }
    entries = {key: Entry(event, f": {key}", matcher) for key, matcher in matchers.items()}
    for key, rule in (("if-fits", f"{name}(touch *)"), ("if-misses", f"{name}(git *)")):
        entries[key] = Entry(event, f": {key}", keys={"if": rule})
    start = lab.events("SessionStart")[lab.events(event.role).index(event)]
    sources = {
        "start-exact": "startup",
        "start-other": "resume",
        "start-regex": "^start.*",
        "start-list": "startup|clear",
    }
    entries |= {key: Entry(start, f": {key}", matcher) for key, matcher in sources.items()}
    controls = [Entry(each, f"{_CONTROL} {each.name}") for each in (event, start)]
    registration = Registration(lab, [*controls, *entries.values()])
    take = lab.take(Scenario([registration.package], [Step(), Step([lab.command(_LINE)])]))

    def check(key: str, entry: Entry) -> Check:
        def observe() -> str:
            fired = {hook_run.command for hook_run in take.opened().hook_runs}
            control(f"{_CONTROL} {entry.event.name}" in fired, "a hook with no matcher did not fire")
            return _said(entry.command in fired)

        tool, value = (lab.shell, "") if entry.event is event else (None, "startup")
        has = f'the condition `if`: "{entry.keys["if"]}"' if entry.keys else f'the matcher "{entry.matcher}"'
        return Check(
            f"{prefix(lab, 'matcher', event)}.{key}",
            f"A hook has {has}, and {f'the model runs `{_LINE}`' if tool else 'a session starts'}",
            lambda profile: _said(_reaches(profile, registration, entry.command, tool, value)),
            observe,
            [*_syntax_amendments(lab, entry.event), setting(("tools", lab.shell.name, "argument"), "command")],
        )

    return [check(key, entry) for key, entry in entries.items()]


def _empty_checks(lab: Lab, event: Event) -> list[Check]:
    """A client may refuse a whole file for an empty matcher, so the control is a hook in the user's own."""
    registration = Registration(lab, [Entry(event, ": empty", ""), Entry(event, ": empty-sibling")])
    witness = lab.events(event.role)[0].name
    take = lab.take(Scenario([registration.package], [Step(), Step([lab.command(_LINE)])], events=[witness]))

    def check(key: str, description: str) -> Check:
        def observe() -> str:
            seen = take.opened()
            control(any(witness in phase.events for phase in seen.phases), "a hook of the user's did not fire")
            return _said(any(hook_run.command == f": {key}" for hook_run in seen.hook_runs))

        return Check(
            f"{prefix(lab, 'matcher', event)}.{key}",
            description,
            lambda profile: _said(_reaches(profile, registration, f": {key}", lab.shell)),
            observe,
            [*event_choices(event.name, "empty_matcher_invalid", True, False), *_syntax_amendments(lab, event)],
        )

    return [check("empty", "A hook has an empty matcher"), check("empty-sibling", "A hook stands beside that one")]


def called_tools(lab: Lab) -> dict[str, Tool]:
    """A tool that takes free text is offered only to models that the client knows, which ours is not."""
    tools = {common: tool for common in _NAMED_TOOLS if (tool := lab.tool(common))}
    call = lab.client.driver.call
    return {common: tool for common, tool in tools.items() if not isinstance(call(tool.name, tool.input).input, str)}


def _name_checks(lab: Lab, event: Event) -> list[Check]:
    tools = called_tools(lab)
    spellings = {common: _spellings(lab, common, tool) for common, tool in tools.items()}
    names = sorted({name for each in spellings.values() for name in each})
    commands = {name: f": {mark(name)}" for name in names}
    entries = [Entry(event, command, name) for name, command in commands.items()]
    registration = Registration(lab, [*entries, Entry(event, _CONTROL)])
    # The last hook refuses to start a subagent, which would have a conversation of its own.
    refusal = {_CONTROL: HookChange(printing(own_answer(event, "deny")))}
    steps = [
        Step([lab.client.driver.call(tool.name, _input(common, tool))], changes=refusal if common == "Agent" else {})
        for common, tool in tools.items()
    ]
    take = lab.take(Scenario([registration.package], [Step(), *steps]))

    def listed(fires: Callable[[str], bool]) -> str:
        return ", ".join(name for name in names if fires(commands[name])) or "none"

    def check(number: int, common: str, tool: Tool) -> Check:
        def observe() -> str:
            fired = {hook_run.command for hook_run in take.opened().hook_runs if hook_run.phase == number}
            control(_CONTROL in fired, f"a hook with no matcher did not fire on {tool.name}")
            return listed(fired.__contains__)

        def aliases(observed: str) -> Sequence[str]:
            return toggled(observed.split(", "), tool.name)

        return Check(
            f"{prefix(lab, 'matcher', event)}.names.{common}",
            f"The names by which a matcher reaches {tool.name}",
            lambda profile: listed(lambda command: _reaches(profile, registration, command, tool)),
            observe,
            [
                setting(("tools", tool.name, "common"), common),
                *event_choices(event.name, "common_tool_names", True, False),
                *event_choices(event.name, "takes_aliases", True, False),
                setting(("tools", tool.name, "aliases"), aliases),
            ],
        )

    return [check(number, common, tool) for number, (common, tool) in enumerate(tools.items(), 1)]


def _spellings(lab: Lab, common: str, own: Tool) -> list[str]:
    def names(profile: Profile) -> Iterator[str]:
        for tool in profile.tools.values():
            if (tool.common or tool.name) == common or (profile.name == lab.reference.name and tool.name == own.name):
                yield from filter(None, (tool.name, tool.common, *tool.aliases))

    return lab.pool(names)


def _input(common: str, tool: Tool) -> Mapping[str, Any]:
    fields: Mapping[str, Any] = fill(tool.input, {"file": f"{PROJECT}/{'b' if common == 'Write' else 'a'}.txt"})
    return fields
