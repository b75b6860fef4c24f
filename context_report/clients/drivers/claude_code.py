"""The driver for Claude Code."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from context_report.clients.drivers.base import Driver
from context_report.clients.home_layout import DUMMY_KEY, HomeLayout
from context_report.clients.scenario import Scenario
from context_report.llm.gateway.wire_formats import Call

_ASKING_TOOLS = ("Bash", "Edit", "Write", "Read", "NotebookEdit", "WebFetch", "WebSearch", "Skill")


def _with_default(option: Any) -> Any:
    """Give a plugin's option a dummy default, so that the client need not ask the user for it."""
    if not isinstance(option, dict) or "default" in option:
        return option
    value = {"number": option.get("min", 1), "boolean": False}.get(str(option.get("type")), DUMMY_KEY)
    return {**option, "default": value, "required": False, "sensitive": False}


class ClaudeCode(Driver):
    """Runs Claude Code in print mode."""

    target = "claude_code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    model = "claude-opus-5-6"  # What a request holds depends on the model, and this is the client's default.
    provider = "anthropic"
    reading_tools = ("Read", "Bash")
    after_events = ("PostToolUse", "PostToolUseFailure")
    permission_event = "PermissionRequest"
    shows_approval = True
    user_prefix: ClassVar = {"skill": "/", "command": "/"}
    aside_header = "x-claude-code-agent-id"
    asides = r"(?m)^\?\? .*\n?|^The following MCP servers .* failed to(?s:.*?)^Treat this as a connection failure.*\n*"

    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write `settings.json`, and return the arguments and environment of `claude -p`."""
        permissions = {}
        if scenario.granted:
            permissions["ask" if scenario.asks else "allow"] = _ASKING_TOOLS
        layout.write(f"{layout.home}/.claude/settings.json", {**hooks, "permissions": permissions})
        # It has these two only if they are named, and that changes the first request.
        called = {call.name for step in scenario.steps for call in step.calls}
        searching = [name for name in ("Glob", "Grep") if name in called]
        flags = []
        if searching:
            flags.append(f"--allowedTools={','.join(searching)}")
        if layout.servers:
            flags.append(f"--mcp-config={json.dumps({'mcpServers': layout.servers})}")
        flags += ["--permission-mode", "default"]
        flags += ["--model", scenario.model or self.model, "--output-format", "stream-json", "--verbose", *layout.flags]
        env = {
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": layout.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": str(round(scenario.cap * 1000)),
        }
        return ["-p", *flags, "--", scenario.prompt], env

    def configured(self, manifest: Mapping[str, Any]) -> Mapping[str, Any]:
        """Drop the keys that could keep the plugin disabled, and give each of its options a default."""
        settled = {key: value for key, value in manifest.items() if key not in ("dependencies", "defaultEnabled")}
        options = manifest.get("userConfig")
        if isinstance(options, dict):
            settled["userConfig"] = {name: _with_default(option) for name, option in options.items()}
        return settled

    def call(self, tool: str, fields: Mapping[str, Any]) -> Call:
        """Return the tool call. A subagent is made to run in the foreground."""
        return Call(tool, {**fields, "run_in_background": False} if tool == "Agent" else fields)

    def skill_call(self, name: str) -> Call:
        """Return a call of the `Skill` tool."""
        return Call("Skill", {"skill": name})

    def user_commands(self, stdout: str) -> Sequence[str] | None:
        """Read the names of commands and skills from the `init` event that the client prints."""
        for line in stdout.splitlines():
            with suppress(ValueError, AttributeError, KeyError, TypeError):
                event = json.loads(line)
                if event.get("subtype") == "init":
                    return [*event["slash_commands"], *event["skills"]]
        return None
