"""Checks the tools that a server lists: which of them the client keeps, and how it sends them to the model."""

import json
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from context_report._util.text import short
from context_report.artifacts.components import Server
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill, fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# How a tool is defined to the model by a client that first lists only its name.
_DEFERRED_DEFINITION = {"name": "{name}", "description": "{description}", "input_schema": "{schema}"}


def tool_name(profile: Profile, server: Server, tool: dict[str, Any]) -> str:
    """Return the full name that the client gives to a server's tool."""
    return fill_text(
        profile.servers.tool_name, {"server": server.listed_as, "tool": re.sub(r"[^\w-]", "_", tool["name"])}
    )


def tool_texts(profile: Profile, server: Server, tool: dict[str, Any], plugin: str = "") -> tuple[str, str]:
    """Return the text that every conversation carries for a tool, and the text sent only when the model asks for it."""
    rules = profile.servers
    values = {
        "name": tool_name(profile, server, tool),
        "tool": tool["name"],
        "description": str(tool.get("description") or "")[: rules.text_limit],
        "schema": tool.get("inputSchema"),
    }
    if server.scope == "plugin":
        values["description"] = fill_text(rules.plugin_description, {**values, "plugin": plugin})
    if not isinstance(rules.listing, str):
        return _compact(fill(rules.listing, values)), ""
    definition, meta = _compact(fill(_DEFERRED_DEFINITION, values)), tool.get("_meta")
    if server.always_load or (isinstance(meta, dict) and meta.get(rules.always_load_meta) is True):
        return definition, ""
    return fill(rules.listing, values), definition


def _compact(definition: Any) -> str:
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))


@dataclass
class CheckedTools:
    """The tools that reach the model, by name, and the findings for the two rows that report on tools."""

    kept: dict[str, dict[str, Any]] = field(default_factory=dict)
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)


def server_finding(server: Server, id: FindingId, severity: Severity, cause: str, fix: str) -> Finding:
    """Make a finding that names a server, at the place where it is declared."""
    return Finding(id, severity, server.place, f"{short(server.name, 40)}: {cause}", fix)


def check_tools(profile: Profile, server: Server, listed: list[Any], instructions: str) -> CheckedTools:
    """Check the tools and the instructions that a server gave, as this client would take them."""
    checked = CheckedTools()
    for tool in listed:
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            fix = "Give every tool a `name`."
            checked.conformance.append(
                server_finding(server, FindingId.TOOL_INVALID, "error", "a tool has no name.", fix)
            )
            continue
        unusable = _unusable(profile, server, tool, checked.kept)
        if unusable:
            checked.conformance.append(unusable)
            if unusable.severity == "error":
                checked.reachability.append(unusable)
                continue
        checked.kept[tool["name"]] = tool
        _check_name_and_description(profile, server, tool, checked)
    limit = profile.servers.text_limit
    if limit and len(instructions) > limit:
        cause = f"its instructions are truncated to {limit:,} characters."
        checked.reachability.append(
            server_finding(server, FindingId.DESCRIPTION_CUT, "warning", cause, "Shorten them.")
        )
    return checked


def _label(tool: dict[str, Any]) -> str:
    return f"the tool {short(tool['name'], 60)}"


def _unusable(profile: Profile, server: Server, tool: dict[str, Any], taken: Container[str]) -> Finding | None:
    """Report a tool that the client drops (an error) or that may be refused (a warning)."""
    rules = profile.servers
    if tool["name"] in taken:
        cause = f"{_label(tool)} is listed twice (a duplicate name), and only one can be called."
        return server_finding(server, FindingId.TOOL_DUPLICATE, "error", cause, "Rename one.")
    problem = _schema_problem(tool.get("inputSchema"))
    if rules.name_limit and len(tool_name(profile, server, tool)) > rules.name_limit:
        problem = f"has a full name of more than {rules.name_limit} characters"
    if not problem:
        return None
    fix = 'Use a short name and a valid JSON Schema with "type": "object".'
    if rules.drops_invalid_tools:
        cause = f"{_label(tool)} {problem}, so {profile.title} silently drops it."
        return server_finding(server, FindingId.TOOL_INVALID, "error", cause, fix)
    cause = f"{_label(tool)} {problem}, so a client or model API may refuse it."
    return server_finding(server, FindingId.TOOL_INVALID, "warning", cause, fix)


def _check_name_and_description(profile: Profile, server: Server, tool: dict[str, Any], checked: CheckedTools) -> None:
    if not _NAME.fullmatch(tool["name"]):
        cause = f"{_label(tool)} has a name that the MCP specification does not allow."
        fix = "Use letters, digits, `_`, `-` and `.`."
        checked.conformance.append(server_finding(server, FindingId.TOOL_NAME, "warning", cause, fix))
    description = tool.get("description")
    limit = profile.servers.text_limit
    if not description:
        cause = f"{_label(tool)} has no description."
        fix = "Say when to call it."
        checked.conformance.append(server_finding(server, FindingId.TOOL_DESCRIPTION, "note", cause, fix))
    elif limit and len(str(description)) > limit:
        cause = f"the description of {_label(tool)} is truncated to {limit:,} characters."
        checked.reachability.append(server_finding(server, FindingId.DESCRIPTION_CUT, "warning", cause, "Shorten it."))


def _schema_problem(schema: Any) -> str | None:
    """Say what is wrong with a tool's `inputSchema`, as a clause that follows the tool's name."""
    import jsonschema

    if not isinstance(schema, dict) or schema.get("type") != "object":
        return 'has no `inputSchema` with "type": "object"'
    try:
        names_dialect = isinstance(schema.get("$schema"), str)
        validator = jsonschema.validators.validator_for(
            schema if names_dialect else {}, jsonschema.Draft202012Validator
        )
        # Patterns are JavaScript's, so Python's reading of them is no test.
        error = next(validator(validator.META_SCHEMA).iter_errors(schema), None)
    except RecursionError:
        return "has an `inputSchema` that is nested too deeply"
    if error:
        where = "/".join(map(str, error.absolute_path))
        return f"has an `inputSchema` that is not valid JSON Schema at /{short(where)}"
    odd = next((key for key in schema.get("properties", {}) if not _PROPERTY.fullmatch(key)), None)
    if odd:
        return f'has an `inputSchema` property named "{short(odd, 30)}"'
    return None
