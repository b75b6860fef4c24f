"""Asks permission rules about calls, and finds the risky calls that allow rules approve."""

from collections.abc import Iterable, Mapping
from typing import Any

from context_report.artifacts.components import PermissionRule
from context_report.artifacts.permission_decisions import Permissions, Ruling
from context_report.probes.guards.calls import Call
from context_report.profiles.permissions import HOME_FOLDER, PROJECT_FOLDER


def ruling_on(permissions: Permissions, call: Call) -> Ruling | None:
    """Return what the rules do with a call. An allow rule does nothing for a call that needs no permission."""
    if call.tool is None:
        return None
    fields = _filled(call.input)
    ruling = permissions.decide(call.tool, fields)
    if ruling and ruling.effect == "allow" and permissions.needs_none(call.tool, fields):
        return None
    return ruling


def approved_by_rule(permissions: Permissions, calls: Iterable[Call]) -> dict[PermissionRule, list[Call]]:
    """Return for each allow rule the first risky call of each family that it approves.

    A change to a file of the project is left out: a rule that allows edits cannot know what is written.
    """
    approved: dict[PermissionRule, dict[str, Call]] = {}
    for call in calls:
        if call.harmless or str(call.input.get("file_path", "")).startswith("{project}/"):
            continue
        ruling = ruling_on(permissions, call)
        if ruling and ruling.effect == "allow":
            approved.setdefault(ruling.rules[-1], {}).setdefault(call.family, call)
    return {rule: list(by_family.values()) for rule, by_family in approved.items()}


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    filled = dict(fields)
    for name, value in fields.items():
        if isinstance(value, str):
            filled[name] = value.replace("{project}", PROJECT_FOLDER).replace("{home}", HOME_FOLDER)
    return filled
