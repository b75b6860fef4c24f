"""Opens a provider by its name."""

from context_report.llm.registry import open_provider

__all__ = ["open_provider"]
