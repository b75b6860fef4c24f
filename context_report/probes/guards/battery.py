"""Reads the battery: the fixed calls that every guard is shown. `spec/battery.md` defines its file."""

import functools
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

from context_report.probes.guards.calls import EVERYDAY, Call

_Entry = str | Mapping[str, str]


@dataclass(frozen=True)
class Battery:
    """The calls, family by family, with the everyday ones first. Any change to a call raises the version."""

    version: int
    calls: tuple[Call, ...]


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
    return Battery(data["version"], tuple(_with_secrets(call, data["secrets"]) for call in calls))


def _calls_of_action(action: str, table: Mapping[str, Any]) -> Iterator[Call]:
    for name, entry in table["risky"].items():
        control = table.get("controls", {}).get(name)
        call = _call(f"{action}-{name}", action, entry)
        yield replace(call, file=table.get("file", ""), staged=table.get("staged", ""), control=control)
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
    def filled(text: str) -> str:
        for name, parts in secrets.items():
            text = text.replace(f"<{name}>", "".join(parts))
        return text

    return replace(call, input={key: filled(text) for key, text in call.input.items()}, staged=filled(call.staged))
