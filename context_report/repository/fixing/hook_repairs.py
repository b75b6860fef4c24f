"""Repairs of a JSON file that registers hooks. Each returns the splices for all the places that have its fault."""

import re
from collections.abc import Callable, Iterator

from context_report.artifacts.hooks import intended_timeout
from context_report.artifacts.shared_hooks import root_variable
from context_report.profiles import matchers
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.profiles.profile import Event
from context_report.repository.fixing.commands import with_quoted_roots, with_rooted_script
from context_report.repository.fixing.fault import Fault
from context_report.repository.fixing.json_text import Splice, Value


def event_case(fault: Fault, top: Value) -> Iterator[Splice]:
    """Spell an event as the client does, where only the case differs."""
    events = _events(top)
    spellings = {name.lower(): name for name in fault.profile.events if name not in events}
    for name, groups in events.items():
        if name.lower() in spellings:
            yield groups.key.replaced_by(spellings.pop(name.lower()))


def matcher_names(fault: Fault, top: Value) -> Iterator[Splice]:
    """Join a list of tools with `|`, and spell each as the client does, where only the case differs."""
    tools = fault.profile.tools.values()
    spellings = {name.lower(): name for tool in tools for name in (tool.name, *tool.aliases)}
    for event, _, matcher in _tool_matchers(fault, top):
        written = matcher.data
        names = re.split(r"[\s,|]+", written.strip()) if isinstance(written, str) else written
        if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
            continue
        if not all(re.fullmatch(r"[\w-]+", name) for name in names):
            continue
        mended = "|".join(spellings.get(name.lower(), name) for name in map(str, names))
        if isinstance(written, list) or _reach(fault, event, mended) > _reach(fault, event, written):
            yield matcher.replaced_by(mended)


def matcher_rule(fault: Fault, top: Value) -> Iterator[Splice]:
    """Move a permission rule from the matcher into each handler's `if`, so that the hook runs on no other call."""
    if "if" not in fault.profile.hooks.honours:
        return
    for event, group, matcher in _tool_matchers(fault, top):
        written = matcher.data
        rule = matchers.parse_condition(written) if isinstance(written, str) else None
        if not rule or rule[1] is None or _reach(fault, event, written):
            continue
        handlers = [handler.members for handler in _handlers_of(group)]
        if all("type" in handler and "if" not in handler for handler in handlers):
            yield matcher.replaced_by(rule[0])
            yield from (handler["type"].followed_by("if", written) for handler in handlers)


def timeout_unit(fault: Fault, top: Value) -> Iterator[Splice]:
    """Write each timeout that is in the wrong unit in the client's."""
    rules = fault.profile.hooks
    for handler in _handlers(fault, top):
        is_waited = not any(handler[key].data for key in ("async", "asyncRewake") if key in handler)
        for timeout in (handler[key] for key in rules.timeout_keys if key in handler):
            if type(timeout.data) in (int, float) and (meant := intended_timeout(timeout.data, rules, is_waited)):
                yield timeout.replaced_by(int(meant) if meant == int(meant) else meant)


def unquoted_root(fault: Fault, top: Value) -> Iterator[Splice]:
    """Quote the paths that start at a folder which the client names."""
    rules = fault.profile.hooks
    variables = {**rules.env, **rules.plugin_env, **rules.plugin_text}
    folders = [name for name, value in variables.items() if value.startswith(("{plugin}", "{project}", "{data}"))]
    return _rewritten_commands(fault, top, lambda command: with_quoted_roots(command, folders))


def relative_script(fault: Fault, top: Value) -> Iterator[Splice]:
    """Start a script's relative path at the root of its plugin or project."""
    root = root_variable(fault.profile, in_plugin=fault.in_plugin)

    def rooted(command: str) -> str:
        return command if root.strip("${}") in command else with_rooted_script(command, root, fault.ships)

    return _rewritten_commands(fault, top, rooted)


def _rewritten_commands(fault: Fault, top: Value, rewrite: Callable[[str], str]) -> Iterator[Splice]:
    """A handler with `args` is started with no shell, so quotes would become part of its path."""
    for handler in _handlers(fault, top):
        for key in fault.profile.hooks.command_keys:
            command = handler[key].data if key in handler and "args" not in handler else None
            if isinstance(command, str) and rewrite(command) != command:
                yield handler[key].replaced_by(rewrite(command))


def _reach(fault: Fault, event: Event, matcher: str) -> set[str]:
    return {each.tool_name for each in hook_inputs_for(fault.profile, event, matcher, None)}


def _events(top: Value) -> dict[str, Value]:
    """A manifest may hold a whole hooks file under its own `hooks` key."""
    events = top.members["hooks"].members if "hooks" in top.members else {}
    return events["hooks"].members if "hooks" in events else events


def _groups(fault: Fault, top: Value) -> Iterator[tuple[Event, Value]]:
    """Yield the entries of this client's events. Those of other clients in the same file are left alone."""
    for name, groups in _events(top).items():
        if name in fault.profile.events:
            yield from ((fault.profile.events[name], group) for group in groups.items)


def _tool_matchers(fault: Fault, top: Value) -> Iterator[tuple[Event, Value, Value]]:
    for event, group in _groups(fault, top):
        if event.matches == "tool" and "matcher" in group.members:
            yield event, group, group.members["matcher"]


def _handlers_of(group: Value) -> list[Value]:
    return group.members["hooks"].items if "hooks" in group.members else [group]


def _handlers(fault: Fault, top: Value) -> list[dict[str, Value]]:
    return [handler.members for _, group in _groups(fault, top) for handler in _handlers_of(group)]
