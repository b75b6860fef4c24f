"""The driver for Codex CLI."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from context_report.clients.drivers.base import Driver
from context_report.clients.home_layout import DUMMY_KEY, HomeLayout
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.wire_formats import Call

# A model that Codex does not know is given no tool to edit with, unless a catalog describes it.
_EDITING_MODEL = {
    "apply_patch_tool_type": "freeform",
    "shell_type": "unified_exec",
    "base_instructions": "Do as the user says.",
    "supported_reasoning_levels": [],
    "experimental_supported_tools": [],
    "truncation_policy": {"mode": "tokens", "limit": 10_000},
    "visibility": "list",
    "priority": 1,
    "supported_in_api": True,
    "support_verbosity": False,
}


class Codex(Driver):
    """Runs `codex exec`."""

    target = "codex_cli"
    program = "codex"
    package = "@openai/codex"
    provider = "openai-compatible"
    reading_tools = ("exec_command", "exec", "shell", "shell_command")
    after_events = ("PostToolUse",)
    permission_event = "PermissionRequest"
    user_prefix: ClassVar = {"skill": "$", "command": "$"}

    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write `config.toml` and `hooks.json`, and return the arguments and environment of `codex exec`."""
        import tomli_w

        model = scenario.model or self.model
        provider = {
            "name": "scripted",
            "base_url": f"{layout.url}/v1",
            "env_key": "SCRIPTED_KEY",
            "wire_api": "responses",
        }
        config = {
            "model": model,
            "model_provider": "scripted",
            "model_providers": {"scripted": {**provider, "request_max_retries": 0, "stream_max_retries": 0}},
            "projects": {layout.project: {"trust_level": "trusted"}},
            "analytics": {"enabled": False},
            "mcp_servers": layout.servers,
            # By default it waits one second, so that on a busy machine a healthy server misses the first request.
            "mcp_optional_startup_grace_ms": 15_000,
        }
        if any(call.name == "apply_patch" for step in scenario.steps for call in step.calls):
            config["model_catalog_json"] = catalog = f"{layout.home}/.codex/models.json"
            layout.write(catalog, {"models": [{**_EDITING_MODEL, "slug": model, "display_name": model}]})
        layout.write(f"{layout.home}/.codex/config.toml", tomli_w.dumps(config))
        layout.write(f"{layout.home}/.codex/hooks.json", hooks)
        flags = ["--json", "--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust"]
        return ["exec", *flags, "--", scenario.prompt], {"SCRIPTED_KEY": DUMMY_KEY}

    def install(self, layout: HomeLayout, package: Package) -> tuple[str, Sequence[str]]:
        """Install the plugin from a marketplace, whether or not it has an entry in one."""
        folder = self.plugin_folder(layout, package)
        return folder, self.install_from_marketplace(layout, package, folder, "add")

    def skill_call(self, name: str) -> str:
        """Return the mention that invokes a skill in a prompt, as Codex has no tool for that."""
        return f"${name}"

    def call(self, tool: str, fields: Mapping[str, Any]) -> Call:
        """Translate the tool name and input that a hook sees into those that the model uses."""
        if tool == "Bash":
            return Call("exec_command", {"cmd": fields.get("command")})
        if tool == "apply_patch":
            return Call(tool, str(fields.get("command")))
        server = re.fullmatch(r"(mcp__.+?)__(.+)", tool)
        if server:
            return Call(server[2], fields, server[1])
        return Call(tool, fields, "multi_agent_v1" if tool == "spawn_agent" else "")
