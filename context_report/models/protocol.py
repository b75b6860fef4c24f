"""The types that a third-party provider takes and returns."""

from context_report.llm.protocol import Answer, Ending, Model, Prompt, Provider, Usage

__all__ = ["Answer", "Ending", "Model", "Prompt", "Provider", "Usage"]
