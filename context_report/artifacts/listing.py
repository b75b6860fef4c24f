"""The entry that tells the model of a skill, command or subagent, and the budget that entries share."""

import re
from collections.abc import Mapping
from dataclasses import replace

from context_report._util.text import some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.profiles.profile import TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def list_prose(
    reader: ArtifactBuilder,
    rules: TextRules,
    prose: TextComponent,
    description: str,
    place: Place,
    values: Mapping[str, str],
) -> TextComponent:
    """`prose` with its entry. `place` is that of the description, and `values` fill the entry's other blanks."""
    limit, prose = rules.description_limit, replace(prose, status="listed")
    if rules.one_line:
        description = " ".join(filter(None, map(str.strip, description.split("\n"))))
    if limit and len(description) > limit:
        over = f"The description has {len(description):,} characters"
        fix = f"Shorten it to {limit:,} characters, with the trigger words first."
        if rules.over_limit == "dropped":
            message = f"{over}; {reader.client} silently drops a {prose.kind} with more than {limit:,}."
            reader.rejected(FindingId.DESCRIPTION_TOO_LONG, place, message, fix)
            return TextComponent(prose.kind, prose.name, prose.place, "dropped")
        message = f"{over}; {reader.client} truncates it to {limit:,} in its listing."
        reader.weakened(FindingId.DESCRIPTION_CUT, place, message, fix)
        description, prose = description[: limit - 1] + "…", replace(prose, status="cut")
    blanks = {"name": prose.listed_as, "folder": prose.name, "description": _escaped(description, rules), **values}
    return replace(prose, always=fill_text(rules.listing, blanks))


def _escaped(text: str, rules: TextRules) -> str:
    spared = "".join(f"(?!</?{tag}>)" for tag in rules.unescaped_tags)
    return re.sub(f"{spared}[{rules.escapes}]", lambda match: _ENTITIES[match[0]], text) if rules.escapes else text


def apply_listing_budget(reader: ArtifactBuilder) -> None:
    """Past the client's budget, an entry keeps its name and loses its description."""
    builtins = reader.profile.builtins
    entries = {index: prose for index, prose in enumerate(reader.prose) if prose.listing_size}
    needed = builtins.listing_used + sum(prose.listing_size for prose in entries.values())
    if not builtins.listing_budget or needed <= builtins.listing_budget:
        return
    bare = {
        index: replace(prose, status="name-only", always=f"- {prose.listed_as}") for index, prose in entries.items()
    }
    reserved = {index: prose.listing_size if builtins.names_in_budget else 0 for index, prose in bare.items()}
    left = builtins.listing_budget - builtins.listing_used - sum(reserved.values())
    cut = []
    for index, prose in entries.items():
        if (extra := prose.listing_size - reserved[index]) <= left:
            left -= extra
        else:
            reader.prose[index] = bare[index]
            cut.append(prose)
    message = (
        f"With the built-ins the listing needs {needed:,} characters and the budget is {builtins.listing_budget:,}, "
        f"so {len(cut)} entries are listed by name only: {some([prose.name for prose in cut])}. {builtins.budget_note}"
    )
    reader.weakened(FindingId.LISTING_OVERFLOW, cut[0].place, message, "Shorten the descriptions, or split the plugin.")
