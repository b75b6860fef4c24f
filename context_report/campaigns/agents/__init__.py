"""Checks and opens the three kinds of adapter: our own small agent, any command, and a real client."""

from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report.campaigns.agents import builtin, client, command
from context_report.campaigns.agents.model_access import ModelAccess
from context_report.campaigns.agents.protocol import Agent
from context_report.campaigns.spec import Json

_CHECKS = {"builtin": builtin.check, "command": command.check, "client": client.check}
_KEYS_BY_KIND = {"builtin": (), "command": ("command", "folder"), "client": ("target", "client")}
_DEFAULT_MAX_REQUESTS = 200


def check_adapter(adapter: Json, model: Json | None, artifacts: Mapping[str, Path], base: Path) -> None:
    """Raise if an adapter cannot be run here as it is pinned. `model` is None if we are not the one to call it."""
    unused = [key for key in adapter if key not in ("kind", "version", *_KEYS_BY_KIND[adapter["kind"]])]
    if unused:
        raise InputError(f'"{unused[0]}" has no meaning for an adapter of the kind {adapter["kind"]}')
    _CHECKS[adapter["kind"]](adapter, model, artifacts, base)


def open_agent(spec: Json, stratum: Json, base: Path, folders: dict[str, Path], access: ModelAccess) -> Agent:
    """Create the agent that serves a stratum."""
    adapter = stratum.get("adapter") or spec["adapter"]
    spec = {**spec, "limits": {"requests": _DEFAULT_MAX_REQUESTS, **spec["limits"]}}
    if adapter["kind"] == "builtin":
        return builtin.BuiltInAgent(access)
    if adapter["kind"] == "client":
        return client.ClientAgent(adapter, spec, base, access)
    return command.CommandAgent(adapter, spec, folders, access, managed=stratum["transport"] == "managed")
