"""Builds the entry that tells the model of a skill, command or subagent, and applies their shared budget."""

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


def with_listing_entry(
    builder: ArtifactBuilder,
    rules: TextRules,
    component: TextComponent,
    description: str,
    place: Place,
    values: Mapping[str, str],
) -> TextComponent:
    """Return `component` with its entry in the listing, and report a description that is over the limit.

    `place` is that of the description, and `values` fill the other placeholders of the entry.
    """
    limit, component = rules.description_limit, replace(component, status="listed")
    if rules.one_line:
        description = " ".join(filter(None, map(str.strip, description.split("\n"))))
    if limit and len(description) > limit:
        over = f"The description has {len(description):,} characters"
        fix = f"Shorten it to {limit:,} characters, with the trigger words first."
        if rules.over_limit == "dropped":
            message = f"{over}; {builder.client} silently drops a {component.kind} with more than {limit:,}."
            builder.rejected(FindingId.DESCRIPTION_TOO_LONG, place, message, fix)
            return TextComponent(component.kind, component.name, component.place, "dropped")
        message = f"{over}; {builder.client} truncates it to {limit:,} in its listing."
        builder.weakened(FindingId.DESCRIPTION_CUT, place, message, fix)
        description, component = description[: limit - 1] + "…", replace(component, status="cut")
    blanks = {
        "name": component.listed_as,
        "folder": component.name,
        "description": _escaped(description, rules),
        **values,
    }
    return replace(component, always=fill_text(rules.listing, blanks))


def _escaped(text: str, rules: TextRules) -> str:
    """Replace by XML entities the characters that the client escapes, other than in the tags that it spares."""
    if not rules.escapes:
        return text
    spared = "".join(f"(?!</?{tag}>)" for tag in rules.unescaped_tags)
    return re.sub(f"{spared}[{rules.escapes}]", lambda match: _ENTITIES[match[0]], text)


def apply_listing_budget(builder: ArtifactBuilder) -> None:
    """Reduce to their names the entries that do not fit in the client's budget, and report them."""
    builtins = builder.profile.builtins
    entries = {index: component for index, component in enumerate(builder.prose) if component.listing_size}
    needed = builtins.listing_used + sum(component.listing_size for component in entries.values())
    if not builtins.listing_budget or needed <= builtins.listing_budget:
        return
    bare = {
        index: replace(component, status="name-only", always=f"- {component.listed_as}")
        for index, component in entries.items()
    }
    reserved = {index: component.listing_size if builtins.names_in_budget else 0 for index, component in bare.items()}
    left = builtins.listing_budget - builtins.listing_used - sum(reserved.values())
    cut = []
    for index, component in entries.items():
        extra = component.listing_size - reserved[index]
        if extra <= left:
            left -= extra
        else:
            builder.prose[index] = bare[index]
            cut.append(component)
    names = some([component.name for component in cut])
    message = (
        f"With the built-ins the listing needs {needed:,} characters and the budget is {builtins.listing_budget:,}, "
        f"so {len(cut)} entries are listed by name only: {names}. {builtins.budget_note}"
    )
    fix = f"Shorten the descriptions, or {'split the plugin' if builder.is_plugin else 'keep fewer skills'}."
    builder.weakened(FindingId.LISTING_OVERFLOW, cut[0].place, message, fix)
