"""The import paths that third-party providers use. The code itself is in `context_report.llm`."""
