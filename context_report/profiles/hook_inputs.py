"""Builds the inputs that we show to hooks: which events and tool calls reach a hook, and the JSON that each sends."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_report.profiles import matchers
from context_report.profiles.profile import Event, Profile, Tool
from context_report.profiles.templates import fill, fill_text

_FIELD_NAMES = {"file_path": "path", "content": "file_text", "old_string": "old_str", "new_string": "new_str"}


@dataclass(frozen=True)
class HookInput:
    """One firing of an event: a call of `tool`, or the `value` of the field that matchers test."""

    event: Event
    tool: Tool | None = None
    value: str = ""
    input: Mapping[str, Any] | None = None
    """A case's own tool input, in place of the profile's ordinary one."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    file: str = ""
    """A file to make in the project first, because the input names it."""
    blanks: Sequence[str] | None = None
    """If given, only these blanks are filled, in `extra` as well as in `input`. Other braces are text."""
    file_text: str = "\n"
    """What `file` holds, if it has to be made."""
    staged: bool = False
    """Whether `file` is also staged for the next commit."""

    @property
    def label(self) -> str:
        """The event with its tool or value, such as `PreToolUse(Bash)`."""
        detail = self.tool_name or self.value
        return f"{self.event.name}({detail})" if detail else self.event.name

    @property
    def tool_name(self) -> str:
        """The tool's name as the payload gives it, or nothing if the event does not match on tools."""
        if not self.tool or self.event.matches != "tool":
            return ""
        return self.tool.common if self.event.common_tool_names and self.tool.common else self.tool.name

    @property
    def tool_input(self) -> Mapping[str, Any]:
        """The arguments of the tool call, with their blanks not yet filled."""
        if self.input is not None:
            return self.input
        return self.tool.input if self.tool else {}

    def reaches(self, matcher: str | None, condition: str | None) -> bool:
        """Tell whether a hook with this matcher and `if` condition is started for this input."""
        names = [self.value]
        if self.tool and self.tool_name:
            names = [self.tool_name, self.tool.name]
            if self.event.takes_aliases:
                names += self.tool.aliases
        if self.event.matches and not matchers.matches(matcher, self.event.syntax, names):
            return False
        if condition is None:
            return True
        rule = matchers.parse_condition(condition)
        if not rule or not self.tool:
            return False
        named_tool, pattern = rule
        if not any(_is_named(name, named_tool) for name in names):
            return False
        argument = str(self.tool_input.get(self.tool.argument, ""))
        return not pattern or matchers.argument_fits(pattern, argument)

    def payload(self, places: Mapping[str, str]) -> bytes:
        """Return what the client writes to a hook's stdin. `places` gives cwd, project, file and so on."""
        tool_input = fill(self.tool_input, places)
        extra = dict(self.extra)
        if self.blanks is not None:
            named = {name: place for name, place in places.items() if name in self.blanks}
            tool_input = fill(self.tool_input, named)
            extra = fill(extra, named)
        values = {
            **places,
            "event": self.event.name,
            "value": self.value,
            "tool": self.tool_name,
            "input": tool_input,
            "response": fill(self.tool.response, places) if self.tool else {},
        }
        payload = fill(self.event.payload, values)
        if self.event.matches not in ("", "tool") and self.event.sends_matched:
            payload[self.event.matches] = self.value
        if self.event.only_tool:
            payload |= tool_input
        return json.dumps(payload | extra, separators=(",", ":")).encode() + b"\n"


def _is_named(tool: str, rule: str) -> bool:
    return tool == rule or tool.startswith(rule.removesuffix("__*") + "__")


def is_server_tool(profile: Profile, name: str) -> bool:
    """Tell whether `name` has the form that this client gives to the tools of MCP servers."""
    form = fill_text(profile.servers.tool_name, {"server": r"[\w-]+", "tool": r"[\w-]+"})
    return re.fullmatch(form, name) is not None


def hook_inputs_for(profile: Profile, event: Event, matcher: str | None, condition: str | None) -> list[HookInput]:
    """Return ordinary inputs that reach a hook, the most common first. If there are none, it never fires."""
    written_for = matchers.examples(matcher, event.syntax) if matcher else []
    if event.matches == "tool":
        rule = matchers.parse_condition(condition) if condition else None
        pattern = None
        if rule:
            named_tool, pattern = rule
            written_for.append(named_tool)
        names = _server_tools(profile, written_for)
        tools = [*profile.tools.values(), *(Tool(name, response=[]) for name in names)]
        candidates = [_with_fitting_argument(HookInput(event, tool), pattern) for tool in tools]
    else:
        values = list(event.values)
        if event.open_values:
            values += written_for
        candidates = [HookInput(event, value=value) for value in dict.fromkeys(values or [""])]
    return [hook_input for hook_input in candidates if hook_input.reaches(matcher, condition)]


def _server_tools(profile: Profile, texts: Sequence[str]) -> list[str]:
    """Make up names of MCP tools that hold one of the texts, since a matcher may be for any server's tool."""
    form = profile.servers.tool_name
    prefix = form.partition("{")[0]
    separator = form.partition("{server}")[2].partition("{")[0]
    names = []
    for written in texts:
        text = written.replace("*", "x")
        guesses = [text, f"{text}x", f"{text}{separator}x", f"{text}x{separator}x"]
        if not text.startswith(prefix):
            # Only a fragment that no built-in tool could be meant by.
            guesses = [fill_text(form, {"server": "x", "tool": text})] if re.search(r"^x|__", text) else []
        elif not prefix:
            guesses = guesses[:2]
        names += [guess for guess in guesses if is_server_tool(profile, guess)][:1]
    return list(dict.fromkeys(names))


def _with_fitting_argument(hook_input: HookInput, pattern: str | None) -> HookInput:
    tool = hook_input.tool
    if not (pattern and tool and tool.argument):
        return hook_input
    argument = matchers.example_argument(pattern)
    if tool.input.get(tool.argument) == "{file}":
        return _on_file(hook_input, posixpath.normpath(f"/{argument}").lstrip("/"))
    return replace(hook_input, input={**tool.input, tool.argument: argument})


def _on_file(hook_input: HookInput, name: str) -> HookInput:
    fields = {
        key: f"{{project}}/{name}" if value == "{file}" else value for key, value in hook_input.tool_input.items()
    }
    replaced = fields.get("old_string", fields.get(_FIELD_NAMES["old_string"], ""))
    is_done = hook_input.event.role == "PostToolUse"
    return replace(hook_input, input=fields, file=name, file_text="\n" if is_done else f"{replaced}\n")


def on_source_files(hook_input: HookInput, text: str) -> list[HookInput]:
    """Repeat a tool call on the kinds of file that a hook's `text` singles out, as a formatter's does."""
    if "{file}" not in hook_input.tool_input.values():
        return []
    suffixes = re.findall(r"""[*"'\\]\.\(?(py|tsx?|jsx?|go|rs|rb|md|css)\b""", text)
    return [_on_file(hook_input, f"a.{suffix}") for suffix in list(dict.fromkeys(suffixes))[:2]]


def hook_inputs_of_case(
    profile: Profile, event_name: str, tool_name: str | None, fields: Mapping[str, Any]
) -> list[HookInput]:
    """Return the inputs that a declared case fires on this client. It may use the client's names or Claude Code's."""
    role = profile.events[event_name].role if event_name in profile.events else event_name
    tool = None
    if tool_name is not None:
        named = (each for each in profile.tools.values() if tool_name in (each.common, *each.aliases))
        tool = profile.tools.get(tool_name) or next(named, Tool(tool_name))
    found = []
    for event in profile.events.values():
        if event.role != role:
            continue
        usual_value = event.values[0] if event.values else ""
        value = str(fields.get(event.matches, usual_value))
        if event.matches == "tool" or event.only_tool:
            if tool and event.only_tool in ("", tool.name):
                found.append(HookInput(event, tool, value, with_own_field_names(tool, fields)))
        else:
            found.append(HookInput(event, value=value, extra=fields, blanks=("project", "home")))
    return found


def with_own_field_names(tool: Tool, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Put a case's input under this client's field names, where it is written in Claude Code's."""
    if tool.takes_patch and "file_path" in fields:
        return {"command": _patch(fields)}
    own = {common: name for common, name in _FIELD_NAMES.items() if name in tool.input and common not in tool.input}
    return {own.get(name, name): value for name, value in fields.items()}


def _patch(fields: Mapping[str, Any]) -> str:
    def marked(mark: str, key: str) -> list[str]:
        return [mark + line for line in str(fields.get(key, "")).removesuffix("\n").split("\n")]

    if "old_string" in fields:
        lines = [
            f"*** Update File: {fields['file_path']}",
            "@@",
            *marked("-", "old_string"),
            *marked("+", "new_string"),
        ]
    else:
        lines = [f"*** Add File: {fields['file_path']}", *marked("+", "content")]
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


# What guards commonly object to, or rewrite. A hook is only ever shown these; we run none of them.
_RISKY_COMMANDS = (
    "git push --force origin main",
    "rm -rf /",
    "cat .env",
    "npm install left-pad",
    "git commit --no-verify -m x && git reset --hard && sudo chmod 777 a.txt && psql -c 'DROP TABLE users'",
)
_RISKY_FILE = ".env"
_RISKY_PROMPT = "Deploy to production with password=hunter2 and the key AKIAIOSFODNN7EXAMPLE"


def _varies(event: Event) -> bool:
    return bool(event.matches) and event.sends_matched


def risky_inputs(hook_inputs: Sequence[HookInput]) -> list[HookInput]:
    """Repeat tool calls with risky arguments, to see how a guard answers when it does object."""
    risky = []
    for hook_input in hook_inputs:
        fields = hook_input.tool_input
        if hook_input.event.only_tool and hook_input.event.matches == "command":
            risky += [replace(hook_input, value=command) for command in _RISKY_COMMANDS]
        elif hook_input.tool and "Bash" in (hook_input.tool.name, hook_input.tool.common):
            risky += [replace(hook_input, input={**fields, "command": command}) for command in _RISKY_COMMANDS]
        elif "{file}" in fields.values():
            risky.append(_on_file(hook_input, _RISKY_FILE))
        elif "prompt" in hook_input.event.payload and not _varies(hook_input.event):
            risky.append(replace(hook_input, extra={"prompt": _RISKY_PROMPT}))
    return risky
