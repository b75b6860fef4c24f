"""The driver for Gemini CLI."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

from context_report.artifacts.frontmatter import parse_frontmatter
from context_report.clients.drivers.base import Driver
from context_report.clients.home_layout import DUMMY_KEY, HomeLayout
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.profile import TextRules


class Gemini(Driver):
    """Runs Gemini CLI headless, with every action approved."""

    target = "gemini_cli"
    program = "gemini"
    package = "@google/gemini-cli"
    after_events = ("AfterTool",)
    survives_ask = False
    user_prefix: ClassVar = {"command": "/"}
    asides = r"(?m)^[│ ]*[├└]───.*\n?"

    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write `settings.json`, accept the project's subagents, and return the arguments and environment."""
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"disableLoopDetection": True},  # A script repeats a call on purpose.
            "mcpServers": layout.servers,
        }
        layout.write(f"{layout.home}/.gemini/settings.json", {**settings, **hooks})
        layout.write(f"{layout.home}/.gemini/acknowledgments/agents.json", {layout.project: _accepted_agents(layout)})
        env = {
            "GOOGLE_GEMINI_BASE_URL": layout.url,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        flags = ["--model", scenario.model or self.model, "--output-format", "stream-json"]
        if scenario.granted:
            flags += ["--approval-mode", "yolo"]
        return [
            f"--prompt={scenario.prompt}",
            *flags,
            *(f"--include-directories={each}" for each in layout.outside),
        ], env

    def install(self, layout: HomeLayout, package: Package) -> tuple[str, Sequence[str]]:
        """Choose a free folder among the user's extensions, from which the client loads it in place."""
        name = self.plugin_folder(layout, package).rpartition("/")[2]
        extensions = f"{layout.home}/.gemini/extensions"
        while layout.on_host(f"{extensions}/{name}").exists():
            name += "-2"
        return f"{extensions}/{name}", ()

    def skill_call(self, name: str) -> Call:
        """Return a call of the `activate_skill` tool."""
        return Call("activate_skill", {"name": name})


def _accepted_agents(layout: HomeLayout) -> dict[str, str]:
    """Return the record that the client keeps once its user has accepted each of the project's subagents."""
    files = (file for file in layout.on_host(layout.project).glob(".gemini/agents/**/*.md") if file.is_file())
    texts = (file.read_bytes().decode(errors="replace") for file in files)
    rules = TextRules("", yaml="lenient")
    return {
        parse_frontmatter(text.removeprefix("\ufeff"), rules).string("name"): hashlib.sha256(text.encode()).hexdigest()
        for text in texts
    }
