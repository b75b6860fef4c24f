"""The tools that a server lists: which of them the client keeps, and how it sends them to the model."""

import json
import re
from typing import Any

from context_report._util.text import short
from context_report.artifacts.components import Server
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill, fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def tool_name(profile: Profile, server: Server, tool: dict[str, Any]) -> str:
    return fill_text(
        profile.servers.tool_name, {"server": server.listed_as, "tool": re.sub(r"[^\w-]", "_", tool["name"])}
    )


def tool_texts(profile: Profile, server: Server, tool: dict[str, Any]) -> tuple[str, str]:
    """What every conversation carries for a tool, and what comes only when the model asks for it."""
    rules = profile.servers
    values = {
        "name": tool_name(profile, server, tool),
        "tool": tool["name"],
        "description": str(tool.get("description") or "")[: rules.text_limit],
        "schema": tool.get("inputSchema"),
    }
    deferred = isinstance(rules.listing, str)
    shape = (
        {"name": "{name}", "description": "{description}", "input_schema": "{schema}"} if deferred else rules.listing
    )
    definition = json.dumps(fill(shape, values), ensure_ascii=False, separators=(",", ":"))
    return (fill(rules.listing, values), definition) if deferred else (definition, "")


def check_tools(
    profile: Profile, server: Server, listed: list[Any], instructions: str
) -> tuple[list[dict[str, Any]], list[Finding], list[Finding]]:
    """The tools that reach the model, then the findings for conformance and for reachability."""
    rules = profile.servers
    kept: dict[str, dict[str, Any]] = {}
    conformance: list[Finding] = []
    reachability: list[Finding] = []

    def finding(id: str, severity: Severity, cause: str, fix: str) -> Finding:
        return Finding(id, severity, server.place, f"{short(server.name, 40)}: {cause}", fix)

    for tool in listed:
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            conformance.append(
                finding(FindingId.TOOL_INVALID, "error", "a tool has no name.", "Give every tool a `name`.")
            )
            continue
        name = f"the tool {short(tool['name'], 60)}"
        problem = _schema_problem(tool.get("inputSchema"))
        if rules.name_limit and len(tool_name(profile, server, tool)) > rules.name_limit:
            problem = f"has a full name of more than {rules.name_limit} characters"
        if tool["name"] in kept:
            lost = finding(
                FindingId.TOOL_DUPLICATE,
                "error",
                f"{name} is listed twice (a duplicate name), and only one can be called.",
                "Rename one.",
            )
        elif problem:
            dropped = rules.drops_invalid_tools
            effect = f"{profile.title} silently drops it" if dropped else "a client or model API may refuse it"
            lost = finding(
                FindingId.TOOL_INVALID,
                "error" if dropped else "warning",
                f"{name} {problem}, so {effect}.",
                'Use a short name and a valid JSON Schema with "type": "object".',
            )
        else:
            lost = None
        if lost:
            conformance.append(lost)
            if lost.severity == "error":
                reachability.append(lost)
                continue
        kept[tool["name"]] = tool
        if not _NAME.fullmatch(tool["name"]):
            conformance.append(
                finding(
                    FindingId.TOOL_NAME,
                    "warning",
                    f"{name} has a name that the MCP specification does not allow.",
                    "Use letters, digits, `_`, `-` and `.`.",
                )
            )
        description = tool.get("description")
        if not description:
            conformance.append(
                finding(FindingId.TOOL_DESCRIPTION, "note", f"{name} has no description.", "Say when to call it.")
            )
        elif rules.text_limit and len(str(description)) > rules.text_limit:
            reachability.append(
                finding(
                    FindingId.DESCRIPTION_CUT,
                    "warning",
                    f"the description of {name} is truncated to {rules.text_limit:,} characters.",
                    "Shorten it.",
                )
            )
    if rules.text_limit and len(instructions) > rules.text_limit:
        reachability.append(
            finding(
                FindingId.DESCRIPTION_CUT,
                "warning",
                f"its instructions are truncated to {rules.text_limit:,} characters.",
                "Shorten them.",
            )
        )
    return list(kept.values()), conformance, reachability


def _schema_problem(schema: Any) -> str | None:
    import jsonschema

    if not isinstance(schema, dict) or schema.get("type") != "object":
        return 'has no `inputSchema` with "type": "object"'
    try:
        dialect = schema.get("$schema")
        validator = jsonschema.validators.validator_for(
            schema if isinstance(dialect, str) else {}, jsonschema.Draft202012Validator
        )
        # Patterns are JavaScript's, so Python's reading of them is no test.
        error = next(validator(validator.META_SCHEMA).iter_errors(schema), None)
    except RecursionError:
        return "has an `inputSchema` that is nested too deeply"
    if error:
        return (
            f"has an `inputSchema` that is not valid JSON Schema at /{short('/'.join(map(str, error.absolute_path)))}"
        )
    if odd := next((key for key in schema.get("properties", {}) if not _PROPERTY.fullmatch(key)), None):
        return f'has an `inputSchema` property named "{short(odd, 30)}"'
    return None
