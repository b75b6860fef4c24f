"""Workflow scripts, which are listed among the skills by the `meta` object that they export."""

import json
import re
from collections.abc import Iterator

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.listing import list_prose
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_META = re.compile(r"\bexport\s{1,9}const\s{1,9}meta\s{0,9}=\s{0,9}\{")
_TOKEN = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|(["'`])(?:(?!\1)[^\\]|\\[\s\S])*+\1?|\w+|\S""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[\s\S])")
_LONGEST_META = 100_000


def read_workflows(reader: ArtifactBuilder, place: str) -> None:
    """Read a plugin's workflow script, or its folder of them. Other files there are not the client's concern."""
    source, rules = reader.source, reader.profile.prose["workflow", "plugin"]
    for path in source.walk(place, rules.depth) if source.status(place) == "folder" else [place]:
        data = reader.data(path) if path.endswith(tuple(rules.suffixes)) else None
        text = (data or b"").decode("utf-8-sig", "replace")
        if not (start := _META.search(text)):
            continue
        meta = dict(_strings(text[start.end() : start.end() + _LONGEST_META]))
        if name := meta.get("description") and meta.get("name"):
            listed_as = fill_text(rules.qualified, {"plugin": reader.name, "name": name})
            prose = TextComponent("workflow", name, Place(path), "listed", listed_as)
            description = " - ".join(filter(None, (meta["description"], meta.get("whenToUse"))))
            reader.prose.append(list_prose(reader, rules, prose, description, Place(path), {}))
        else:
            message = f"Its `meta` lacks a literal `name` or `description`, so {reader.client} skips the workflow."
            reader.rejected(FindingId.DESCRIPTION_MISSING, Place(path), message, "Give `meta` both, as plain strings.")
            reader.prose.append(TextComponent("workflow", path, Place(path), "dropped"))


def _strings(literal: str) -> Iterator[tuple[str, str]]:
    """The keys with string values in a JavaScript object, given from just after its opening brace."""
    tokens = [match[0] for match in _TOKEN.finditer(literal) if not match[0].startswith(("//", "/*"))]
    depth = 0
    for key, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        depth += (key in ("{", "[")) - (key in ("}", "]"))
        if depth < 0:
            return
        if not depth and colon == ":" and value[0] in "\"'`":
            yield key.strip("\"'"), _ESCAPE.sub(_unescaped, value[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    return str(json.loads(f'"{match[0]}"')) if len(match[1]) > 1 or match[1] in "nrt" else match[1]
