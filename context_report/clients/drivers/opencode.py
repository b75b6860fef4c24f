"""The driver for OpenCode."""

from typing import Any, ClassVar

from context_report.clients.drivers.base import Driver
from context_report.clients.home_layout import DUMMY_KEY, HomeLayout
from context_report.clients.scenario import Scenario
from context_report.llm.gateway.wire_formats import Call

_PROVIDER = "gateway"
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")


class OpenCode(Driver):
    """Runs `opencode run` with a provider of ours, and with its downloads turned off."""

    target = "opencode"
    program = "opencode"
    package = "opencode-ai"
    provider = "openai-compatible"
    reading_tools = ("read", "bash")
    after_events = ()
    user_prefix: ClassVar = {"command": "/"}

    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write the user's `opencode.json`, and return the client's arguments and environment."""
        model = scenario.model or self.model
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{layout.url}/v1", "apiKey": DUMMY_KEY},
            "models": {model: {}},
        }
        settings: dict[str, Any] = {
            "provider": {_PROVIDER: provider},
            "enabled_providers": [_PROVIDER],
            "snapshot": False,
            "mcp": {
                name: {"type": "local", "command": [entry["command"], *entry["args"]]}
                for name, entry in layout.servers.items()
            },
        }
        if scenario.granted:
            settings["permission"] = {"external_directory": "allow", "doom_loop": "allow"}
        layout.write(f"{layout.home}/.config/opencode/opencode.json", settings)
        env = {f"OPENCODE_DISABLE_{name}": "true" for name in _SWITCHED_OFF}
        env["npm_config_offline"] = "true"
        is_command = scenario.prompt.startswith("/")
        request = [f"--command={scenario.prompt[1:]}"] if is_command else ["--", scenario.prompt]
        # With a title of ours, it does not ask the model for one.
        return ["run", "--model", f"{_PROVIDER}/{model}", "--title", "Run", "--format", "json", *request], env

    def skill_call(self, name: str) -> Call:
        """Return a call of the `skill` tool."""
        return Call("skill", {"name": name})
