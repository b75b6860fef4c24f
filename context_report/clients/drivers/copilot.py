"""The driver for Copilot CLI."""

from collections.abc import Sequence
from typing import Any

from context_report.clients.drivers.base import Driver, Handler, without_none
from context_report.clients.home_layout import DUMMY_KEY, HomeLayout
from context_report.clients.scenario import Scenario
from context_report.llm.gateway.wire_formats import Call


class Copilot(Driver):
    """Runs Copilot CLI in its offline mode, with a provider of ours."""

    target = "copilot"
    program = "copilot"
    package = "@github/copilot"
    provider = "openai-compatible"
    reading_tools = ("view", "bash")
    start_event = "sessionStart"
    after_events = ("postToolUse", "postToolUseFailure")
    shows_approval = True
    cache = ".cache/copilot"
    plugin_depth = 1

    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write the user's hooks and MCP servers, and return the client's arguments and environment."""
        layout.write(f"{layout.home}/.copilot/hooks/witness.json", hooks)
        layout.write(f"{layout.home}/.copilot/mcp-config.json", {"mcpServers": layout.servers})
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": scenario.model or self.model,
            "COPILOT_PROVIDER_BASE_URL": f"{layout.url}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        }
        flags = ["--trust-folder", "--output-format=json", *layout.flags]
        if scenario.granted:
            flags.append("--allow-all")
        return [f"--prompt={scenario.prompt}", *flags], env

    def skill_call(self, name: str) -> Call:
        """Return a call of the `skill` tool."""
        return Call("skill", {"skill": name})

    def hooks_file(self, handlers: Sequence[Handler]) -> dict[str, Any]:
        """Return a hooks file in Copilot's own format, which has no matcher groups."""
        events: dict[str, list[Any]] = {}
        for each in handlers:
            handler = {
                "type": "command",
                "bash": each.command,
                **without_none(matcher=each.matcher, timeoutSec=each.timeout),
            }
            events.setdefault(each.event, []).append(handler)
        return {"version": 1, "hooks": events}
