"""Checks which matchers and conditions let a hook fire."""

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
from context_report.calibration.harness import Harness, unique_name
from context_report.calibration.hook_files import HookEntry, Registration, id_prefix, own_answer, print_command
from context_report.clients.scenario import HookChange, Scenario, Step
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event, Profile, Tool
from context_report.profiles.templates import fill

_NAMED_TOOLS = ("Bash", "Read", "Edit", "Write", "Agent")
"""In this order, as a client may refuse to edit a file that it has not read."""

_CONTROL = ": control"
_LINE = "touch marker"


def experiments(harness: Harness) -> Iterator[Experiment]:
    """Yield the experiments on a matcher's syntax, on the names of tools and on empty matchers."""
    for event in harness.events("PreToolUse"):
        yield _syntax_checks(harness, event)
        yield _name_checks(harness, event)
        yield _empty_checks(harness, event)


def _reaches(profile: Profile, registration: Registration, command: str, tool: Tool | None, value: str = "") -> bool:
    """Return whether the profile predicts that this hook fires on a call of `tool`, or on `value`."""
    hook = registration.hook(profile, command)
    own = profile.tools.get(tool.name, Tool(tool.name)) if tool else None
    return hook is not None and hook.fires_on(HookInput(hook.event, own, value, {"command": _LINE}))


def _describe(fires: bool) -> str:
    return "fires" if fires else "silent"


def _syntax_amendments(harness: Harness, event: Event) -> list[Amendment]:
    def change(key: str, value: Any) -> Callable[[Any, str], Any]:
        return lambda now, _: {**now, key: value}

    lists = harness.from_all_profiles(lambda profile: (each.syntax.names for each in profile.events.values()))
    changes = [change("regex", each) for each in ("search", "anchored", "none")]
    changes += [change("names", each) for each in lists]
    changes += [change("inline_flags", each) for each in (True, False)]
    changes += [change("everything", each) for each in (["", "*"], [""], ["*"])]
    matches = event_choices(event.name, "matches", "", event.matches or "source")
    return [*event_changes(event.name, "syntax", *changes), *matches, toggling(("hooks", "honours"), "if")]


def _syntax_checks(harness: Harness, event: Event) -> list[Check]:
    name = HookInput(event, harness.shell).tool_name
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
    entries = {key: HookEntry(event, f": {key}", matcher) for key, matcher in matchers.items()}
    for key, rule in (("if-fits", f"{name}(touch *)"), ("if-misses", f"{name}(git *)")):
        entries[key] = HookEntry(event, f": {key}", keys={"if": rule})
    start = harness.events("SessionStart")[harness.events(event.role).index(event)]
    sources = {
        "start-exact": "startup",
        "start-other": "resume",
        "start-regex": "^start.*",
        "start-list": "startup|clear",
    }
    entries |= {key: HookEntry(start, f": {key}", matcher) for key, matcher in sources.items()}
    controls = [HookEntry(each, f"{_CONTROL} {each.name}") for each in (event, start)]
    registration = Registration(harness, [*controls, *entries.values()])
    cached_run = harness.prepare_run(Scenario([registration.package], [Step(), Step([harness.shell_call(_LINE)])]))

    def check(key: str, entry: HookEntry) -> Check:
        def observe() -> str:
            fired = {hook_run.command for hook_run in cached_run.result_with_request().hook_runs}
            control(f"{_CONTROL} {entry.event.name}" in fired, "a hook with no matcher did not fire")
            return _describe(entry.command in fired)

        tool, value = (harness.shell, "") if entry.event is event else (None, "startup")
        has = f'the condition `if`: "{entry.keys["if"]}"' if entry.keys else f'the matcher "{entry.matcher}"'
        trigger = f"the model runs `{_LINE}`" if tool else "a session starts"
        return Check(
            f"{id_prefix(harness, 'matcher', event)}.{key}",
            f"A hook has {has}, and {trigger}",
            lambda profile: _describe(_reaches(profile, registration, entry.command, tool, value)),
            observe,
            [*_syntax_amendments(harness, entry.event), setting(("tools", harness.shell.name, "argument"), "command")],
        )

    return [check(key, entry) for key, entry in entries.items()]


def _empty_checks(harness: Harness, event: Event) -> list[Check]:
    """Return the checks of an empty matcher. It may void its whole file, so the control is a hook of the user's."""
    registration = Registration(harness, [HookEntry(event, ": empty", ""), HookEntry(event, ": empty-sibling")])
    user_event = harness.events(event.role)[0].name
    cached_run = harness.prepare_run(
        Scenario([registration.package], [Step(), Step([harness.shell_call(_LINE)])], events=[user_event])
    )

    def check(key: str, description: str) -> Check:
        def observe() -> str:
            client_run = cached_run.result_with_request()
            control(any(user_event in phase.events for phase in client_run.phases), "a hook of the user's did not fire")
            return _describe(any(hook_run.command == f": {key}" for hook_run in client_run.hook_runs))

        return Check(
            f"{id_prefix(harness, 'matcher', event)}.{key}",
            description,
            lambda profile: _describe(_reaches(profile, registration, f": {key}", harness.shell)),
            observe,
            [*event_choices(event.name, "empty_matcher_invalid", True, False), *_syntax_amendments(harness, event)],
        )

    return [check("empty", "A hook has an empty matcher"), check("empty-sibling", "A hook stands beside that one")]


def called_tools(harness: Harness) -> dict[str, Tool]:
    """Return the tools that the scripted model can call, by their common names.

    A tool that takes free text is offered only to models that the client knows, which ours is not.
    """
    tools = {}
    for common in _NAMED_TOOLS:
        tool = harness.tool(common)
        if tool and not isinstance(harness.client.driver.call(tool.name, tool.input).input, str):
            tools[common] = tool
    return tools


def _name_checks(harness: Harness, event: Event) -> list[Check]:
    """Return, for each tool, the check of the names by which a matcher reaches it."""
    tools = called_tools(harness)
    names = sorted({name for common, tool in tools.items() for name in _spellings(harness, common, tool)})
    commands = {name: f": {unique_name(name)}" for name in names}
    entries = [HookEntry(event, command, name) for name, command in commands.items()]
    registration = Registration(harness, [*entries, HookEntry(event, _CONTROL)])
    # The last hook refuses to start a subagent, which would have a conversation of its own.
    refusal = {_CONTROL: HookChange(print_command(own_answer(event, "deny")))}
    steps = [
        Step(
            [harness.client.driver.call(tool.name, _input(common, tool))], changes=refusal if common == "Agent" else {}
        )
        for common, tool in tools.items()
    ]
    cached_run = harness.prepare_run(Scenario([registration.package], [Step(), *steps]))

    def listed(fires: Callable[[str], bool]) -> str:
        return ", ".join(name for name in names if fires(commands[name])) or "none"

    def check(number: int, common: str, tool: Tool) -> Check:
        def observe() -> str:
            fired = {
                hook_run.command for hook_run in cached_run.result_with_request().hook_runs if hook_run.phase == number
            }
            control(_CONTROL in fired, f"a hook with no matcher did not fire on {tool.name}")
            return listed(fired.__contains__)

        def aliases(observed: str) -> Sequence[str]:
            return toggled(observed.split(", "), tool.name)

        return Check(
            f"{id_prefix(harness, 'matcher', event)}.names.{common}",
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


def _spellings(harness: Harness, common: str, own: Tool) -> list[str]:
    """Return every name that any profile gives to a tool."""

    def names(profile: Profile) -> Iterator[str]:
        for tool in profile.tools.values():
            if (tool.common or tool.name) == common or (
                profile.name == harness.reference.name and tool.name == own.name
            ):
                yield from filter(None, (tool.name, tool.common, *tool.aliases))

    return harness.from_all_profiles(names)


def _input(common: str, tool: Tool) -> Mapping[str, Any]:
    fields: Mapping[str, Any] = fill(tool.input, {"file": f"{PROJECT}/{'b' if common == 'Write' else 'a'}.txt"})
    return fields
