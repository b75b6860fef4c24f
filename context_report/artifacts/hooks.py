"""Reads hook registrations as the client does, and reports those that it would reject or misread."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from context_report._util.text import short, some
from context_report.artifacts import shared_hooks
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import DroppedPart, Hook
from context_report.artifacts.dropped_parts import count_handlers, drop_declared, drop_hooks
from context_report.artifacts.hook_matchers import check_trigger
from context_report.artifacts.known_clients import EVENT_ROLES
from context_report.artifacts.permission_rules import value_at
from context_report.artifacts.translated_hooks import in_own_format
from context_report.profiles.profile import Event, HookRules, Profile, Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

MAX_HOOKS = 500

_LONGEST_MATCHER = 4000
_TIMEOUT_SPELLINGS = ("timeoutSec", "timeoutMs", "timeout_ms", "timeoutSeconds", "timeout_seconds")
_MATCHER_SPELLINGS = ("matchers", "match", "tools", "toolName", "tool_name", "pattern")
_OPTIONAL_KEY_TYPES = {"if": str, "args": list, "async": bool, "env": dict, "cwd": str}
_LONGEST_SENSIBLE_SECONDS = 1000
_SHORTEST_SENSIBLE_SECONDS = 0.6


def is_event_name(name: str, profile: Profile | None = None) -> bool:
    """Return whether a known client, or the client of `profile`, has a hook event of exactly this name."""
    return name in EVENT_ROLES or (profile is not None and name in profile.events)


def read_hooks_file(builder: ArtifactBuilder, config: Config, scope: Scope, *, shared: bool = False) -> None:
    """Read a file with events under a `hooks` key. A `shared` settings file need not have that key."""
    data, rules = config.data, builder.profile.hooks
    if not isinstance(data, dict) or "hooks" not in data:
        _report_missing_wrapper(builder, config, scope, shared=shared)
        return
    extra = [key for key in data if key not in rules.top_level_keys]
    if rules.top_level_keys and extra:
        message = f'{builder.client} rejects a hooks file with the top-level key "{short(extra[0], 30)}".'
        fix = f"Keep only {' and '.join(rules.top_level_keys)}."
        _reject(builder, FindingId.HOOKS_INVALID, config.place(extra[0]), message, fix)
        drop_declared(builder, "hook", config.path, data)
    else:
        read_events(builder, config, data["hooks"], scope)


def report_if_switched_off(builder: ArtifactBuilder, settings: Sequence[Config]) -> None:
    """Drop every hook if a project's settings turn hooks off. Of the files that set the switch, the last decides."""
    rules = builder.profile.hooks
    for switch, off in ((rules.off_switch, True), (rules.on_switch, False)):
        deciding = [config for config in settings if isinstance(value_at(config.data, switch), bool)]
        if builder.hooks and deciding and value_at(deciding[-1].data, switch) is off:
            files = some(list(dict.fromkeys(hook.place.path for hook in builder.hooks)))
            message = f'"{switch}" is {str(off).lower()}, so {builder.client} runs none of the hooks in {files}.'
            place = deciding[-1].place(*switch.split("."))
            builder.unreached(FindingId.HOOKS_IGNORED, place, message, f'Remove "{switch}".')
            drop_hooks(builder, builder.hooks)
            builder.hooks.clear()


def _report_missing_wrapper(builder: ArtifactBuilder, config: Config, scope: Scope, *, shared: bool) -> None:
    """Report a file with no `hooks` key, unless it is a settings file that was not meant to hold hooks."""
    profile, is_object = builder.profile, isinstance(config.data, dict)
    keys = list(config.data) if is_object else []
    events = [key for key in keys if is_event_name(key, profile)]
    if shared and is_object and not events and {"hook", "hooks"}.isdisjoint(map(str.lower, keys)):
        return
    cause = f"lists {events[0]} at the top level, not under" if events else "has no events under"
    message = f'{config.path} {cause} a "hooks" key, so no hook is registered.'
    fix = 'Write it as {"hooks": {"EVENT": [...]}}.'
    own_events = [profile.events[key] for key in events if key in profile.events]
    fatal = scope == "plugin" and any(event.invalid_entry_is_fatal for event in own_events)
    _reject(builder, FindingId.HOOKS_WRAPPER, config.place(*events[:1]), message, fix, fatal=fatal)
    drop_declared(builder, "hook", config.path, {name: config.data[name] for name in events})


def read_events(builder: ArtifactBuilder, config: Config, events: object, scope: Scope) -> None:
    """Read the object of `config` that maps event names to their entries, and add the hooks that would load."""
    in_plugin = scope == "plugin" and config.path.endswith(".json")
    if not isinstance(events, dict):
        message = '"hooks" is not an object of event names, so no hook is registered.'
        fix = 'Write "hooks": {"EVENT": [...]}.'
        _reject(builder, FindingId.HOOKS_INVALID, config.place("hooks"), message, fix, fatal=in_plugin)
        drop_declared(builder, "hook", config.path)
        return
    events = in_own_format(builder, config, events, scope)
    first_hook = len(builder.hooks)
    voided = False
    builder.enforce_limit(config.path, events, "events")
    for name, groups in events.items():
        if name in builder.profile.events:
            event_reader = _EventReader(builder, config, builder.profile.events[name], scope, in_plugin)
            before = len(builder.hooks) + len(builder.dead_hooks)
            event_reader.read(groups)
            rejected = count_handlers(groups) - (len(builder.hooks) + len(builder.dead_hooks) - before)
            builder.dropped += [DroppedPart("hook", name, config.path)] * min(rejected, MAX_HOOKS)
            voided = voided or event_reader.voids_file
        elif _holds_entries(groups):
            _report_unknown_event(builder, config, name, events, scope)
    if voided:
        drop_hooks(builder, builder.hooks[first_hook:])
        del builder.hooks[first_hook:]


def _holds_entries(value: object) -> bool:
    """Return whether a value looks like an event's entries, and not like a comment or a setting."""
    if isinstance(value, list):
        return any(isinstance(each, dict) for each in value)
    return isinstance(value, dict)


def _reject(
    builder: ArtifactBuilder, id: FindingId, place: Place, message: str, fix: str, *, fatal: bool = False
) -> None:
    """Report hooks that are not registered. A `fatal` fault loses the plugin, in a client that drops one for it."""
    builder.lost.add("hook")
    report = builder.fatal if fatal and builder.profile.hooks.fatal_drops_plugin else builder.rejected
    report(id, place, message, fix)


def _report_unknown_event(
    builder: ArtifactBuilder, config: Config, key: Any, registered: Mapping[str, Any], scope: Scope
) -> None:
    """Report an event that this client lacks. It is only a note if the file has this client's counterpart too."""
    events, name = builder.profile.events, str(key)
    same_spelling = [each for each in events if each.lower() == name.lower()]
    same_role = [each for each in events if events[each].role == EVENT_ROLES.get(name) and each not in same_spelling]
    if any(each in registered for each in same_role):
        message = f"{name} is another client's event. {builder.client} passes over it, and has its own in this file."
        builder.noted(FindingId.UNKNOWN_EVENT, config.place(name), message, "Keep the two in step.")
        return
    close = same_spelling or same_role or difflib.get_close_matches(name[:100], list(events), n=1, cutoff=0.75)
    fix = f"Use {close[0]}." if close else f"Use one of its events, such as {', '.join(list(events)[:4])}."
    if same_role and not same_spelling:
        fix = shared_hooks.event_fix(builder, config.path, name, registered[name], events[same_role[0]], scope)
    case = " (names are case-sensitive)" if same_spelling else ""
    message = f"{short(name, 40)} is an unknown event to {builder.client}{case}, so its hooks never fire."
    _reject(builder, FindingId.UNKNOWN_EVENT, config.place(name), message, fix)
    drop_declared(builder, "hook", config.path, {"hooks": {name: registered[key]}})


@dataclass
class _EventReader:
    """Reads the entries under one event.

    An entry is a group with a matcher and a list of handlers, or, in the flat shape, one object that is both.
    """

    builder: ArtifactBuilder
    config: Config
    event: Event
    scope: Scope
    in_plugin: bool
    voids_file: bool = False
    """An entry was so invalid that the client registers no hook of the file."""

    def read(self, groups: object) -> None:
        shapes = self.builder.profile.hooks.shapes
        if not isinstance(groups, list):
            self._report_invalid("is not a list", "Put its entries in [ ].")
            return
        if len(groups) > MAX_HOOKS:
            self.builder.source.refuse(f"{self.config.path} registers more than the limit of {MAX_HOOKS} hooks")
        for group in groups:
            if not isinstance(group, dict):
                self._report_invalid("holds an entry that is not an object", "Write each entry as an object.")
            elif "hooks" not in group and "flat" in shapes:
                self._read_handler(group, group)
            elif "nested" not in shapes:
                self._report_invalid('nests its handlers under "hooks"', "List the handlers directly under the event.")
            elif not isinstance(group.get("hooks"), list):
                fix = 'Write each entry as {"matcher": "...", "hooks": [{"type": "command", ...}]}.'
                self._report_invalid('holds an entry with no "hooks" list', fix)
            else:
                for handler in group["hooks"]:
                    self._read_handler(group, handler)

    def _report_invalid(self, problem: str, fix: str, *trail: object, voids_file: bool = False) -> None:
        fatal = self.event.invalid_entry_is_fatal
        self.voids_file = self.voids_file or fatal or voids_file
        loss = "no hook in this file is registered" if fatal or voids_file else "that hook is not registered"
        place = self.config.place(self.event.name, *trail)
        message = f"{self.event.name} {problem}, so {loss}."
        _reject(self.builder, FindingId.HOOKS_INVALID, place, message, fix, fatal=fatal and self.in_plugin)

    def _read_handler(self, group: dict[str, Any], handler: object) -> None:
        builder, counts = self.builder, self.builder.hook_counts
        index = counts.get(self.event.name, 0)
        counts[self.event.name] = index + 1
        if sum(counts.values()) > MAX_HOOKS:
            builder.source.refuse(f"{self.config.path} registers more than the limit of {MAX_HOOKS} hooks")
        if not isinstance(handler, dict):
            fix = 'Write {"type": "command", "command": "..."}.'
            self._report_invalid("holds a handler that is not an object", fix)
            return
        if not (self._check_matcher(group, handler) and self._check_type(handler) and self._check_values(handler)):
            return
        declared_timeout = next((handler[key] for key in builder.profile.hooks.timeout_keys if key in handler), None)
        hook = self._make_hook(index, group, handler, declared_timeout)
        self._check_timeout(hook, declared_timeout)
        for key, fix in self._ignored_keys(hook, group, handler).items():
            message = f"{builder.client} ignores `{key}` where it stands, and runs {hook.id} as if it were not there."
            builder.tolerated(FindingId.HOOK_KEY_IGNORED, hook.place, message, fix)
        if check_trigger(builder, hook):
            builder.hooks.append(hook)
        else:
            builder.lost.add("hook")

    def _make_hook(self, index: int, group: dict[str, Any], handler: dict[str, Any], timeout: float | None) -> Hook:
        """Make the hook of a valid handler. `timeout` is in the client's unit."""
        rules, event = self.builder.profile.hooks, self.event
        command = next((handler[key] for key in rules.command_keys if handler.get(key)), "")
        honoured = {key: handler[key] for key in rules.honours if key in handler}
        units_per_second = 1000 if rules.timeout_unit == "milliseconds" else 1
        return Hook(
            id=f"{event.name}:{index}",
            event=event,
            place=self.config.place(event.name, group.get("matcher") or None, command),
            scope=self.scope,
            matcher=group.get("matcher"),
            condition=honoured.get("if"),
            type=handler.get("type", "command"),
            command=command if isinstance(command, str) else "",
            args=honoured.get("args"),
            timeout=None if timeout is None else timeout / units_per_second,
            waited=not (honoured.get("async") or honoured.get("asyncRewake")),
            fail_closed=any(handler.get(key) == value for key, value in rules.fail_closed.items()),
            env={key: str(value) for key, value in honoured.get("env", {}).items()},
            cwd=honoured.get("cwd"),
        )

    def _ignored_keys(self, hook: Hook, group: dict[str, Any], handler: dict[str, Any]) -> dict[str, str]:
        """Return the keys that have no effect where they stand, each with its fix."""
        rules = self.builder.profile.hooks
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
        return ignored

    def _check_matcher(self, group: dict[str, Any], handler: dict[str, Any]) -> bool:
        """Return whether the client accepts the form of the matcher, and report it if not."""
        for text in (group.get("matcher"), handler.get("if")):
            if isinstance(text, str) and len(text) > _LONGEST_MATCHER:
                cause = f"{self.config.path} has a matcher over the limit of {_LONGEST_MATCHER:,} characters"
                self.builder.source.refuse(cause)
        if not isinstance(group.get("matcher", ""), str):
            fix = 'Join names with "|", as in "Edit|Write".'
            self._report_invalid("has a matcher that is not a string", fix, "matcher")
            return False
        if group.get("matcher") == "" and self.event.empty_matcher_invalid:
            fix = 'Leave it out, or write ".*".'
            self._report_invalid("has an empty matcher", fix, "matcher", voids_file=handler is not group)
            return False
        return True

    def _check_type(self, handler: dict[str, Any]) -> bool:
        """Return whether the handler has a known type and the key that this type needs, and report it if not."""
        rules = self.builder.profile.hooks
        kind: Any = handler.get("type", None if rules.type_required else "command")
        if kind not in rules.types:
            what = "with no `type`" if kind is None else "of a type that this client lacks"
            self._report_invalid(f"has a handler {what}", f"Give it a `type` out of {', '.join(rules.types)}.", kind)
            return False
        if self.scope == "plugin" and kind in rules.refused_in_plugins:
            message = f"{self.builder.client} does not run a plugin's hook of the type {kind}."
            place = self.config.place(self.event.name, kind)
            _reject(self.builder, FindingId.HOOK_TYPE_REFUSED, place, message, "Make it a command hook.")
            return False
        if kind in self.event.refused_types:
            name = self.event.name
            message = f"{self.builder.client} refuses a hook of the type {kind} on {name}, so that hook never runs."
            fix = "Make it a command hook, or move it to an event that takes this type."
            _reject(self.builder, FindingId.HOOK_TYPE_REFUSED, self.config.place(name, kind), message, fix)
            return False
        keys = {"command": rules.command_keys, "http": ["url"], "mcp_tool": ["tool"]}.get(kind, ["prompt"])
        if not any(isinstance(handler.get(key), str) and handler[key].strip() for key in keys):
            self._report_invalid(f"has a handler of type {kind} with no `{keys[0]}` string", f"Give it a `{keys[0]}`.")
            return False
        return True

    def _check_values(self, handler: dict[str, Any]) -> bool:
        """Return whether the handler's optional keys have values of the right types, and report it if not."""
        rules = self.builder.profile.hooks
        timeouts = [handler[key] for key in rules.timeout_keys if key in handler]
        if any(type(value) not in (int, float) or not 0 < value < 1e15 for value in timeouts):
            problem = "has a timeout that is not a positive number (a string is not accepted)"
            self._report_invalid(problem, f"Write a number of {rules.timeout_unit}, without quotes.", "timeout")
            return False
        key = _mistyped_key({key: handler[key] for key in rules.honours if key in handler})
        if key:
            self._report_invalid(f"has a handler whose `{key}` is of the wrong type", f"Mend or remove `{key}`.", key)
            return False
        return True

    def _check_timeout(self, hook: Hook, declared: float | None) -> None:
        """Report a timeout that looks written in the unit which this client does not use."""
        builder, rules = self.builder, self.builder.profile.hooks
        meant = declared and intended_timeout(declared, rules, hook.waited)
        if not (declared and meant):
            return
        if rules.timeout_unit == "milliseconds":
            message = (
                f"{builder.client} reads the timeout {declared:g} in milliseconds, not in seconds, "
                f"so {hook.id} is cut off almost at once."
            )
        else:
            message = (
                f"{builder.client} reads the timeout {declared:.0f} in seconds, not milliseconds, so a stuck "
                f"{hook.id} could hold the agent for {declared / 60:,.0f} minutes."
            )
        builder.tolerated(FindingId.TIMEOUT_UNIT, hook.place, message, shared_hooks.timeout_fix(builder, hook, meant))


def intended_timeout(declared: float, rules: HookRules, is_waited: bool) -> float | None:
    """Return a timeout in the client's unit if it looks written in the other one, and otherwise None."""
    if rules.timeout_unit == "milliseconds":
        return declared * 1000 if declared / 1000 <= _SHORTEST_SENSIBLE_SECONDS else None
    return declared / 1000 if declared >= _LONGEST_SENSIBLE_SECONDS and declared % 500 == 0 and is_waited else None


def _mistyped_key(values: dict[str, Any]) -> str | None:
    """Return the first of a handler's optional keys whose value is of the wrong type."""
    for key, value in values.items():
        if not isinstance(value, _OPTIONAL_KEY_TYPES.get(key, object)):
            return key
    if not all(isinstance(arg, str) for arg in values.get("args", [])):
        return "args"
    return None
