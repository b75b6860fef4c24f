"""One driver for each client that can be run headless against a model of ours."""

from context_report.clients.drivers.base import Driver
from context_report.clients.drivers.claude_code import ClaudeCode
from context_report.clients.drivers.codex_cli import Codex
from context_report.clients.drivers.copilot import Copilot
from context_report.clients.drivers.gemini_cli import Gemini
from context_report.clients.drivers.opencode import OpenCode

DRIVERS: dict[str, Driver] = {
    driver.target: driver for driver in (ClaudeCode(), Codex(), Copilot(), Gemini(), OpenCode())
}

__all__ = ["DRIVERS", "Driver"]
