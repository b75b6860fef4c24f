"""Gemini CLI."""

import hashlib
from collections.abc import Sequence
from typing import Any

from context_report.artifacts.frontmatter import parse_frontmatter
from context_report.clients.drivers.base import Driver
from context_report.clients.home_layout import DUMMY_KEY, URL, HomeLayout
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.profile import TextRules


class Gemini(Driver):
    target = "gemini_cli"
    program = "gemini"
    package = "@google/gemini-cli"
    after_events = ("AfterTool",)
    survives_ask = False
    asides = r"(?m)^[│ ]*[├└]───.*\n?"

    def launch(self, site: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"disableLoopDetection": True},  # A script repeats a call on purpose.
            "mcpServers": site.servers,
        }
        site.write(f"{site.home}/.gemini/settings.json", {**settings, **hooks})
        site.write(f"{site.home}/.gemini/acknowledgments/agents.json", {site.project: _agents(site)})
        env = {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        flags = ["--model", scenario.model or self.model, "--approval-mode", "yolo", "--output-format", "stream-json"]
        return [f"--prompt={scenario.prompt}", *flags, *(f"--include-directories={each}" for each in site.outside)], env

    def install(self, site: HomeLayout, package: Package) -> tuple[str, Sequence[str]]:
        name = self.plugin_folder(site, package).rpartition("/")[2]
        while site.on_host(folder := f"{site.home}/.gemini/extensions/{name}").exists():
            name += "-2"
        return folder, ()

    def skill_call(self, name: str) -> Call:
        return Call("activate_skill", {"name": name})


def _agents(site: HomeLayout) -> dict[str, str]:
    """A user is asked once to accept each of a project's subagents; this is the record of a yes."""
    files = (file for file in site.on_host(site.project).glob(".gemini/agents/**/*.md") if file.is_file())
    texts = (file.read_bytes().decode(errors="replace") for file in files)
    rules = TextRules("", yaml="lenient")
    return {
        parse_frontmatter(text.removeprefix("\ufeff"), rules).string("name"): hashlib.sha256(text.encode()).hexdigest()
        for text in texts
    }
