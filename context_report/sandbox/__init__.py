"""The only place that starts foreign code: isolation, limits and clean-up."""

from context_report._util.errors import SandboxError
from context_report.sandbox.backend import Promise
from context_report.sandbox.choice import bubblewrap_problem, choose_backend, isolation_problem
from context_report.sandbox.model import Command, Limits, Mount, Run
from context_report.sandbox.session import Conversation, Sandbox
from context_report.sandbox.trusted import run_trusted

__all__ = [
    "Command",
    "Conversation",
    "Limits",
    "Mount",
    "Promise",
    "Run",
    "Sandbox",
    "SandboxError",
    "bubblewrap_problem",
    "choose_backend",
    "isolation_problem",
    "run_trusted",
]
