"""Hook registrations, read as the client reads them."""

import difflib
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import Hook
from context_report.artifacts.hook_matchers import check_trigger
from context_report.profiles.profile import Event, Scope
from context_report.profiles.registry import all_profiles
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

MAX_HOOKS = 500

_LONGEST_MATCHER = 4000
_TIMEOUT_SPELLINGS = ("timeoutSec", "timeoutMs", "timeout_ms", "timeoutSeconds", "timeout_seconds")
_MATCHER_SPELLINGS = ("matchers", "match", "tools", "toolName", "tool_name", "pattern")
_LONGEST_SENSIBLE_SECONDS = 1000
_SHORTEST_SENSIBLE_SECONDS = 0.6


def is_event_name(name: str) -> bool:
    return any(name in profile.events for profile in all_profiles())


def read_hooks_file(reader: ArtifactBuilder, config: Config, scope: Scope, *, shared: bool = False) -> None:
    """Read a file with events under a `hooks` key. A `shared` settings file need not have that key."""
    data, allowed = config.data, reader.profile.hooks.top_level_keys
    keys = list(data) if isinstance(data, dict) else []
    if "hooks" not in keys:
        events = [key for key in keys if is_event_name(key)]
        if shared and not events and isinstance(data, dict) and not {"hook", "hooks"} & set(map(str.lower, keys)):
            return
        cause = f"lists {events[0]} at the top level, not under" if events else "has no events under"
        message = f'{config.path} {cause} a "hooks" key, so no hook is registered.'
        fatal = any(reader.profile.events[key].invalid_entry_is_fatal for key in events if key in reader.profile.events)
        fix = 'Write it as {"hooks": {"EVENT": [...]}}.'
        _reject(reader, FindingId.HOOKS_WRAPPER, config.place(*events[:1]), message, fix, fatal and scope == "plugin")
    elif extra := [key for key in keys if allowed and key not in allowed]:
        message = f'{reader.client} rejects a hooks file with the top-level key "{short(extra[0], 30)}".'
        _reject(
            reader,
            FindingId.HOOKS_INVALID,
            config.place(extra[0]),
            message,
            f"Keep only {' and '.join(allowed)}.",
            False,
        )
    elif shared and (switch := reader.profile.hooks.off_switch) and data.get(switch) is True:
        reader.lost.add("hook")
        message = f'"{switch}" is true, so {reader.client} runs none of these hooks.'
        reader.unreached(FindingId.HOOKS_IGNORED, config.place(switch), message, f'Remove "{switch}".')
    else:
        read_events(reader, config, data["hooks"], scope)


def read_events(reader: ArtifactBuilder, config: Config, events: Any, scope: Scope) -> None:
    in_plugin = scope == "plugin" and config.path.endswith(".json")
    if not isinstance(events, dict):
        message = '"hooks" is not an object of event names, so no hook is registered.'
        _reject(
            reader,
            FindingId.HOOKS_INVALID,
            config.place("hooks"),
            message,
            'Write "hooks": {"EVENT": [...]}.',
            in_plugin,
        )
        return
    before = len(reader.hooks)
    voided = False
    reader.limit(config.path, events, "events")
    for name, groups in events.items():
        if event := reader.profile.events.get(name):
            entries = _Entries(reader, config, event, scope, in_plugin)
            entries.read(groups)
            voided = voided or entries.voids_file
        elif isinstance(groups, dict) or (isinstance(groups, list) and any(isinstance(each, dict) for each in groups)):
            _unknown_event(reader, config, str(name), events)
    if voided:
        del reader.hooks[before:]


def _reject(reader: ArtifactBuilder, id: FindingId, place: Place, message: str, fix: str, fatal: bool) -> None:
    reader.lost.add("hook")
    report = reader.fatal if fatal and reader.profile.hooks.fatal_drops_plugin else reader.rejected
    report(id, place, message, fix)


def _unknown_event(reader: ArtifactBuilder, config: Config, name: str, registered: Container[str]) -> None:
    events = reader.profile.events
    roles = {profile.events[name].role for profile in all_profiles() if name in profile.events}
    close = [event.name for event in events.values() if event.role in roles or event.name.lower() == name.lower()]
    if any(each in registered and each.lower() != name.lower() for each in close):
        message = f"{name} is another client's event. {reader.client} passes over it, and has its own in this file."
        reader.noted(FindingId.UNKNOWN_EVENT, config.place(name), message, "Keep the two in step.")
        return
    close = sorted(close, key=lambda each: each.lower() != name.lower())
    close = close or difflib.get_close_matches(name[:100], list(events), n=1, cutoff=0.75)
    fix = f"Use {close[0]}." if close else f"Use one of its events, such as {', '.join(list(events)[:4])}."
    case = " (names are case-sensitive)" if close and close[0].lower() == name.lower() else ""
    message = f"{short(name, 40)} is an unknown event to {reader.client}{case}, so its hooks never fire."
    _reject(reader, FindingId.UNKNOWN_EVENT, config.place(name), message, fix, False)


@dataclass
class _Entries:
    """The entries under one event."""

    reader: ArtifactBuilder
    config: Config
    event: Event
    scope: Scope
    in_plugin: bool
    voids_file: bool = False

    def read(self, groups: Any) -> None:
        shapes = self.reader.profile.hooks.shapes
        if not isinstance(groups, list):
            self._invalid("is not a list", "Put its entries in [ ].")
            return
        if len(groups) > MAX_HOOKS:
            self.reader.source.refuse(f"{self.config.path} registers more than the limit of {MAX_HOOKS} hooks")
        for group in groups:
            if not isinstance(group, dict):
                self._invalid("holds an entry that is not an object", "Write each entry as an object.")
            elif "hooks" not in group and "flat" in shapes:
                self._handler(group, group)
            elif "nested" not in shapes:
                self._invalid('nests its handlers under "hooks"', "List the handlers directly under the event.")
            elif not isinstance(group.get("hooks"), list):
                fix = 'Write each entry as {"matcher": "...", "hooks": [{"type": "command", ...}]}.'
                self._invalid('holds an entry with no "hooks" list', fix)
            else:
                for handler in group["hooks"]:
                    self._handler(group, handler)

    def _invalid(self, problem: str, fix: str, *trail: object, voids_file: bool = False) -> None:
        fatal = self.event.invalid_entry_is_fatal
        self.voids_file = self.voids_file or fatal or voids_file
        loss = "no hook in this file is registered" if fatal or voids_file else "that hook is not registered"
        place = self.config.place(self.event.name, *trail)
        message = f"{self.event.name} {problem}, so {loss}."
        _reject(self.reader, FindingId.HOOKS_INVALID, place, message, fix, fatal and self.in_plugin)

    def _handler(self, group: dict[str, Any], handler: Any) -> None:
        reader, rules, event = self.reader, self.reader.profile.hooks, self.event
        index = reader.hook_counts[event.name] = reader.hook_counts.get(event.name, -1) + 1
        if sum(reader.hook_counts.values()) + len(reader.hook_counts) > MAX_HOOKS:
            reader.source.refuse(f"{self.config.path} registers more than the limit of {MAX_HOOKS} hooks")
        if not self._is_valid(group, handler):
            return
        command = next((handler[key] for key in rules.command_keys if handler.get(key)), "")
        declared = next((handler[key] for key in rules.timeout_keys if key in handler), None)
        honoured = {key: handler[key] for key in rules.honours if key in handler}
        hook = Hook(
            id=f"{event.name}:{index}",
            event=event,
            place=self.config.place(event.name, *([group["matcher"]] if group.get("matcher") else []), command),
            scope=self.scope,
            matcher=group.get("matcher"),
            condition=honoured.get("if"),
            type=handler.get("type", "command"),
            command=command if isinstance(command, str) else "",
            args=honoured.get("args"),
            timeout=declared and declared / (1000 if rules.timeout_unit == "milliseconds" else 1),
            waited=not (honoured.get("async") or honoured.get("asyncRewake")),
            fail_closed=any(handler.get(key) == value for key, value in rules.fail_closed.items()),
            env={key: str(value) for key, value in honoured.get("env", {}).items()},
            cwd=honoured.get("cwd"),
        )
        self._check_timeout(hook, declared)
        self._check_ignored_keys(hook, group, handler)
        if check_trigger(reader, hook):
            reader.hooks.append(hook)
        else:
            reader.lost.add("hook")

    def _check_ignored_keys(self, hook: Hook, group: dict[str, Any], handler: dict[str, Any]) -> None:
        reader, rules = self.reader, self.reader.profile.hooks
        fixes = {key: "Do without it for this client." for key in ("if", "args", "async") if key not in rules.honours}
        if hook.timeout is None:
            fixes |= dict.fromkeys(_TIMEOUT_SPELLINGS, f"Write `{rules.timeout_keys[0]}`, in {rules.timeout_unit}.")
        ignored = {key: fix for key, fix in fixes.items() if handler.get(key)}
        if handler is not group:
            ignored |= {key: "Move it into the handler." for key in ("if", "async", "timeout") if group.get(key)}
            if handler.get("matcher") and handler["matcher"] != hook.matcher:
                ignored["matcher"] = 'Move it up, beside "hooks".'
        if hook.matcher is None and self.event.matches:
            ignored |= {key: "Write `matcher`, as one string." for key in _MATCHER_SPELLINGS if group.get(key)}
        for key, fix in ignored.items():
            message = f"{reader.client} ignores `{key}` where it stands, and runs {hook.id} as if it were not there."
            reader.tolerated(FindingId.HOOK_KEY_IGNORED, hook.place, message, fix)

    def _is_valid(self, group: dict[str, Any], handler: Any) -> bool:
        rules = self.reader.profile.hooks
        if not isinstance(handler, dict):
            self._invalid("holds a handler that is not an object", 'Write {"type": "command", "command": "..."}.')
            return False
        kind: Any = handler.get("type", None if rules.type_required else "command")
        needed = {"command": rules.command_keys, "http": ["url"], "mcp_tool": ["tool"]}
        timeouts = [handler[key] for key in rules.timeout_keys if key in handler]
        types = {"if": str, "args": list, "async": bool, "env": dict, "cwd": str}
        mistyped = [
            key for key in rules.honours if key in handler and not isinstance(handler[key], types.get(key, object))
        ]
        if any(
            isinstance(text, str) and len(text) > _LONGEST_MATCHER for text in (group.get("matcher"), handler.get("if"))
        ):
            self.reader.source.refuse(
                f"{self.config.path} has a matcher over the limit of {_LONGEST_MATCHER:,} characters"
            )
        if not isinstance(group.get("matcher", ""), str):
            self._invalid("has a matcher that is not a string", 'Join names with "|", as in "Edit|Write".', "matcher")
        elif group.get("matcher") == "" and self.event.empty_matcher_invalid:
            self._invalid(
                "has an empty matcher",
                'Leave it out, or write ".*".',
                "matcher",
                voids_file=handler is not group,
            )
        elif kind not in rules.types:
            problem = (
                "has a handler with no `type`" if kind is None else "has a handler of a type that this client lacks"
            )
            self._invalid(problem, f"Give it a `type` out of {', '.join(rules.types)}.", kind)
        elif not any(
            isinstance(handler.get(key), str) and handler[key].strip() for key in needed.get(kind, ["prompt"])
        ):
            key = needed.get(kind, ["prompt"])[0]
            self._invalid(f"has a {kind} handler with no `{key}` string", f"Give it a `{key}`.")
        elif any(type(value) not in (int, float) or not 0 < value < 1e15 for value in timeouts):
            fix = f"Write a number of {rules.timeout_unit}, without quotes."
            self._invalid("has a timeout that is not a positive number (a string is not accepted)", fix, "timeout")
        elif mistyped or ("args" in rules.honours and not all(isinstance(arg, str) for arg in handler.get("args", []))):
            key = (mistyped or ["args"])[0]
            self._invalid(f"has a handler whose `{key}` is of the wrong type", f"Mend or remove `{key}`.", key)
        else:
            return True
        return False

    def _check_timeout(self, hook: Hook, declared: float | None) -> None:
        reader, seconds = self.reader, hook.timeout
        if not (declared and seconds):
            return
        if reader.profile.hooks.timeout_unit == "milliseconds":
            if seconds <= _SHORTEST_SENSIBLE_SECONDS:
                message = (
                    f"{reader.client} reads the timeout {declared:g} in milliseconds, not in seconds, "
                    f"so {hook.id} is cut off almost at once."
                )
                reader.tolerated(FindingId.TIMEOUT_UNIT, hook.place, message, f"Write {declared * 1000:g}.")
        elif seconds >= _LONGEST_SENSIBLE_SECONDS and seconds % 500 == 0 and hook.waited:
            message = (
                f"{reader.client} reads the timeout {declared:.0f} in seconds, not milliseconds, so a stuck "
                f"{hook.id} could hold the agent for {seconds / 60:,.0f} minutes."
            )
            reader.tolerated(FindingId.TIMEOUT_UNIT, hook.place, message, f"Write {declared / 1000:g}.")
