"""The three kinds of adapter: our own small agent, any command, and a real client."""

from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report.campaigns.agents import builtin, client, command
from context_report.campaigns.agents.access import Access
from context_report.campaigns.agents.protocol import Agent
from context_report.campaigns.spec import Json

_CHECKS = {"builtin": builtin.check, "command": command.check, "client": client.check}
_TAKES = {"builtin": (), "command": ("command", "folder"), "client": ("target", "client")}
_MOST_REQUESTS = 200


def check_adapter(adapter: Json, model: Json | None, artifacts: Mapping[str, Path], base: Path) -> None:
    """Raises if it cannot be run here as it is pinned. `model` is None if we are not to call it."""
    if idle := [key for key in adapter if key not in ("kind", "version", *_TAKES[adapter["kind"]])]:
        raise InputError(f'"{idle[0]}" has no meaning for an adapter of the kind {adapter["kind"]}')
    _CHECKS[adapter["kind"]](adapter, model, artifacts, base)


def open_agent(spec: Json, stratum: Json, base: Path, folders: dict[str, Path], access: Access) -> Agent:
    adapter = stratum.get("adapter") or spec["adapter"]
    spec = {**spec, "limits": {"requests": _MOST_REQUESTS, **spec["limits"]}}
    if adapter["kind"] == "builtin":
        return builtin.BuiltIn(access)
    if adapter["kind"] == "client":
        return client.RealClient(adapter, spec, base, access)
    return command.AnyCommand(adapter, spec, folders, access, managed=stratum["transport"] == "managed")
