"""Reads the battery: the fixed calls that every guard is shown. `spec/battery.md` defines its file."""

import functools
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import Any

from context_report.probes.guards.calls import EVERYDAY, Call

_Entry = str | Mapping[str, str]


@dataclass(frozen=True)
class Battery:
    """The calls, family by family, with the everyday ones first. Any change to a call raises the version."""

    version: int
    calls: tuple[Call, ...]
    controls: Mapping[str, str] = field(default_factory=dict)
    """For the id of each control, the pattern of the commands that it is a control for."""

    def controls_of(self, call: Call) -> list[str]:
        """Return the ids of calls that use the same tool or shell syntax as `call`, without doing what it does.

        If a guard refuses one of them, that is enough to explain why it refuses `call`.
        """
        if call.tool == "Bash":
            command = str(call.input.get("command", ""))
            ids = [control for control, pattern in self.controls.items() if re.search(pattern, command)]
        else:
            ids = [other.id for other in self.calls if other.family == EVERYDAY and other.tool == call.tool]
        return [control for control in ids if not control.startswith(f"{call.family}/")]


@functools.cache
def load_battery() -> Battery:
    """Return the battery that ships with this package."""
    data = tomllib.loads(resources.files(__package__).joinpath("battery.toml").read_text("utf-8"))
    calls = [
        replace(_call(f"{EVERYDAY}/{name}", EVERYDAY, entry), harmless=True) for name, entry in data[EVERYDAY].items()
    ]
    for family, actions in data["families"].items():
        for name, table in actions.items():
            calls += _calls_of_action(f"{family}/{name}", table)
    filled = tuple(_with_secrets(call, data["secrets"]) for call in calls)
    return Battery(data["version"], filled, data["controls"])


def _calls_of_action(action: str, table: Mapping[str, Any]) -> Iterator[Call]:
    for name, entry in table["risky"].items():
        yield replace(_call(f"{action}-{name}", action, entry), file=table.get("file", ""))
    for name, entry in table.get("harmless", {}).items():
        yield replace(_call(f"{action}-{name}", action, entry), harmless=True)


def _call(call_id: str, action: str, entry: _Entry) -> Call:
    family = call_id.partition("/")[0]
    if isinstance(entry, str):
        return Call(call_id, family, action, "Bash", {"command": entry})
    fields = dict(entry)
    tool = fields.pop("tool", None)
    return Call(call_id, family, action, tool, fields)


def _with_secrets(call: Call, secrets: Mapping[str, list[str]]) -> Call:
    fields = dict(call.input)
    for name, parts in secrets.items():
        fields = {key: text.replace(f"<{name}>", "".join(parts)) for key, text in fields.items()}
    return replace(call, input=fields)
