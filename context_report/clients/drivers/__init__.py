"""One driver for each client that can be run headless against a model of ours."""

from context_report.witness.drivers.base import Driver
from context_report.witness.drivers.claude_code import ClaudeCode
from context_report.witness.drivers.codex_cli import Codex
from context_report.witness.drivers.copilot import Copilot
from context_report.witness.drivers.gemini_cli import Gemini

DRIVERS: dict[str, Driver] = {driver.target: driver for driver in (ClaudeCode(), Codex(), Copilot(), Gemini())}

__all__ = ["DRIVERS", "Driver"]
