"""Reads workflow scripts, which the client lists among the skills by the `meta` object that they export."""

import json
import re
from collections.abc import Iterator

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.encoding import decode
from context_report.artifacts.listing import with_listing_entry
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_META = re.compile(r"\bexport\s{1,9}const\s{1,9}meta\s{0,9}=\s{0,9}\{")
_TOKEN = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|(["'`])(?:(?!\1)[^\\]|\\[\s\S])*+\1?|\w+|\S""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[\s\S])")
_LONGEST_META = 100_000


def read_workflows(builder: ArtifactBuilder, place: str) -> None:
    """Read a plugin's workflow script, or its folder of them. The client passes over other files there."""
    rules = builder.profile.prose["workflow", "plugin"]
    for path in builder.source.files_at(place, rules.depth):
        if not path.endswith(tuple(rules.suffixes)):
            continue
        text = decode(builder.read_bytes(path) or b"")
        start = _META.search(text)
        if not start:
            continue
        meta = dict(_string_fields(text[start.end() : start.end() + _LONGEST_META]))
        if meta.get("name") and meta.get("description"):
            listed_as = fill_text(rules.qualified, {"plugin": builder.name, "name": meta["name"]})
            component = TextComponent("workflow", meta["name"], Place(path), "listed", listed_as)
            description = " - ".join(filter(None, (meta["description"], meta.get("whenToUse"))))
            builder.prose.append(with_listing_entry(builder, rules, component, description, Place(path), {}))
        else:
            message = f"Its `meta` lacks a literal `name` or `description`, so {builder.client} skips the workflow."
            builder.rejected(FindingId.DESCRIPTION_MISSING, Place(path), message, "Give `meta` both, as plain strings.")
            builder.prose.append(TextComponent("workflow", path, Place(path), "dropped"))


def _string_fields(literal: str) -> Iterator[tuple[str, str]]:
    """Yield the keys and string values of a JavaScript object, whose text starts just after its opening brace."""
    tokens = [match[0] for match in _TOKEN.finditer(literal) if not match[0].startswith(("//", "/*"))]
    depth = 0
    for key, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if key in ("{", "["):
            depth += 1
        elif key in ("}", "]"):
            depth -= 1
        if depth < 0:
            return
        if not depth and colon == ":" and value[0] in "\"'`":
            yield key.strip("\"'"), _ESCAPE.sub(_unescaped, value[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    return str(json.loads(f'"{match[0]}"')) if len(match[1]) > 1 or match[1] in "nrt" else match[1]
