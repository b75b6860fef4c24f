"""Derives calls from a hook's own literals and patterns."""

import re
from collections.abc import Iterator

from context_report.artifacts.components import Hook
from context_report.artifacts.source import Source
from context_report.probes.guards.calls import Call
from context_report.probes.guards.hook_code import read_code


def own_calls(source: Source, hook: Hook, deadline: float | None = None) -> Iterator[Call]:
    """Yield calls made of a hook's own words, the most promising first. `deadline` is on `time.monotonic`'s clock."""
    code = "\n".join(file.code for file in read_code(source, hook).files)
    texts = dict.fromkeys(re.findall(r"""["']([a-z][\w ./-]{2,40})["']""", code))
    for number, text in enumerate(list(texts)[:100]):
        family = f"own-{number}"
        yield Call(f"{family}/plain", family, family, "Bash", {"command": text}, origin="own-words")
