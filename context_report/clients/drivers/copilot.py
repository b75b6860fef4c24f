"""Copilot CLI."""

from collections.abc import Sequence
from typing import Any

from context_report.clients.drivers.base import Driver, Handler, given
from context_report.clients.home_layout import DUMMY_KEY, URL, HomeLayout
from context_report.clients.scenario import Scenario
from context_report.llm.gateway.wire_formats import Call


class Copilot(Driver):
    target = "copilot"
    program = "copilot"
    package = "@github/copilot"
    provider = "openai-compatible"
    reading_tools = ("view", "bash")
    start_event = "sessionStart"
    after_events = ("postToolUse", "postToolUseFailure")
    cache = ".cache/copilot"
    plugin_cache = ".copilot/installed-plugins"
    plugin_depth = 1

    def launch(self, site: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        site.write(f"{site.home}/.copilot/hooks/witness.json", hooks)
        site.write(f"{site.home}/.copilot/mcp-config.json", {"mcpServers": site.servers})
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": scenario.model or self.model,
            "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        }
        return [
            f"--prompt={scenario.prompt}",
            "--allow-all",
            "--trust-folder",
            "--output-format=json",
            *site.flags,
        ], env

    def skill_call(self, name: str) -> Call:
        return Call("skill", {"skill": name})

    def hooks_file(self, handlers: Sequence[Handler]) -> dict[str, Any]:
        events: dict[str, list[Any]] = {}
        for each in handlers:
            handler = {"type": "command", "bash": each.command, **given(matcher=each.matcher, timeoutSec=each.timeout)}
            events.setdefault(each.event, []).append(handler)
        return {"version": 1, "hooks": events}
