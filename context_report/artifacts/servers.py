"""MCP server registrations, read as the client reads them."""

import re
from collections.abc import Mapping
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PROJECT, Server
from context_report.profiles.profile import Layout, Scope
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId

MAX_SERVERS = 100
SERVER_KEYS = ("mcpServers", "mcp_servers")

_NEAR_KEY = re.compile(r"(mcp[-_]?)?servers?", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{([\w.:/]{1,200}?)(?::-([^}]{0,1000}))?\}")


def is_bare_map(data: Any) -> bool:
    entries = data.values() if isinstance(data, dict) else ()
    return any(isinstance(entry, dict) and ("command" in entry or "url" in entry) for entry in entries)


def read_servers_file(
    reader: ArtifactBuilder, config: Config, scope: Scope, layout: Layout, *, shared: bool = False
) -> None:
    """Read a file of servers. A `shared` settings file need not hold any."""
    data = config.data
    wanted = reader.profile.servers.key if config.path.endswith(".toml") else SERVER_KEYS[0]
    keys = list(data) if isinstance(data, dict) else []
    if key := next((key for key in (wanted, reader.profile.servers.key) if key in keys), None):
        read_servers(reader, config, data[key], scope, layout)
    elif is_bare_map(data) and scope in reader.profile.servers.bare_map:
        read_servers(reader, config, data, scope, layout)
    elif (near := [key for key in keys if _NEAR_KEY.fullmatch(key)]) or (data != {} and not shared):
        reader.lost.add("server")
        instead = f' (it has "{near[0]}")' if near else ""
        message = f'{config.path} has no top-level "{wanted}" key{instead}, so {reader.client} finds no server in it.'
        reader.rejected(
            FindingId.SERVER_INVALID, config.place(*near[:1]), message, f'Put the servers under "{wanted}".'
        )


def read_servers(reader: ArtifactBuilder, config: Config, servers: Any, scope: Scope, layout: Layout) -> None:
    if not isinstance(servers, dict):
        reader.lost.add("server")
        message = "The servers are not an object of names, so none is loaded."
        reader.rejected(
            FindingId.SERVER_INVALID, config.place("mcpServers"), message, 'Write {"NAME": {"command": ...}}.'
        )
        return
    if len(servers) > MAX_SERVERS:
        reader.source.refuse(f"{config.path} registers more than the limit of {MAX_SERVERS} servers")
    for name, entry in servers.items():
        if problem := _problem(reader, entry):
            reader.lost.add("server")
            message = f"The server {short(name, 40)} {problem[0]}, so {reader.client} does not load it."
            reader.rejected(FindingId.SERVER_INVALID, config.place(name), message, problem[1])
        elif all(server.name != name for server in reader.servers):
            reader.servers.append(_server(reader, config, name, entry, scope, layout))


def _url(entry: Mapping[str, Any]) -> Any:
    return entry.get("url") or entry.get("httpUrl")


def _problem(reader: ArtifactBuilder, entry: Any) -> tuple[str, str] | None:
    rules = reader.profile.servers
    if not isinstance(entry, dict):
        return "is not an object", "Give it a `command` or a `url`."
    if "type" in entry and entry["type"] not in rules.types:
        return "has a `type` that this client lacks", f"Use one of {', '.join(rules.types)}."
    if entry.get("type", "stdio" if "command" in entry else "http") not in ("stdio", "local"):
        if not isinstance(_url(entry), str):
            return "has neither a `command` nor a `url`", "Give it one."
        if rules.url_needs_type and "type" not in entry:
            return "has a `url` but no `type`", 'Add "type": "http".'
        return None
    args, env = entry.get("args", []), entry.get("env", {})
    if not isinstance(entry.get("command"), str) or not entry["command"]:
        return "has no `command` string", "Name the program in `command` and its arguments in `args`."
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        return "has `args` that are not a list of strings", 'Write "args": ["...", "..."].'
    if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
        return "has an `env` that is not an object of strings", "Put every value in quotes."
    return None


def _server(
    reader: ArtifactBuilder, config: Config, name: str, entry: dict[str, Any], scope: Scope, layout: Layout
) -> Server:
    rules = reader.profile.servers
    in_plugin = scope == "plugin"
    qualified = fill_text(rules.qualified, {"plugin": reader.name, "name": name}) if in_plugin else name
    listed_as = re.sub(r"[^\w-]", "_", qualified)
    if "command" not in entry or entry.get("type") not in (None, "stdio", "local"):
        return Server(name, listed_as, config.place(name), scope, url=_url(entry))
    own = {
        variable: f"{PROJECT}/.plugin-data" if variable.endswith("DATA") else reader.plugin_root
        for variable in (layout.server_variables if in_plugin else ())
    }
    known = {
        **own,
        "/": "/",
        "workspacePath": PROJECT,
        "workspaceFolder": PROJECT,
        "CLAUDE_PROJECT_DIR": PROJECT,
    }
    unset: set[str] = set()

    def expand(text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] in own or (rules.expands_variables and match[1] in known):
                return known[match[1]]
            if rules.expands_variables and match[1] in reader.env:
                return reader.env[match[1]]
            if rules.expands_variables and match[2] is not None:
                return match[2]
            unset.add(match[1])
            return match[0]

        return _VARIABLE.sub(value, text)

    cwd = reader.plugin_root if in_plugin and layout.server_cwd == "plugin" else PROJECT
    if isinstance(entry.get("cwd"), str) and rules.honours_cwd:
        written = expand(entry["cwd"])
        cwd = written if written.startswith("/") else f"{reader.plugin_root if in_plugin else PROJECT}/{written}"
    argv = [expand(word) for word in (entry["command"], *entry.get("args", []))]
    env = {**own, **{key: expand(value) for key, value in entry.get("env", {}).items()}}
    return Server(name, listed_as, config.place(name), scope, None, argv, env, cwd, unset=sorted(unset))
