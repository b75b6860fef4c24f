"""Reads MCP server registrations as the client does, and reports those that it would not load."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PROJECT, DroppedPart, Server
from context_report.artifacts.dropped_parts import drop_declared
from context_report.artifacts.known_clients import MANIFEST_PATHS
from context_report.artifacts.unread_project_parts import report_unread_settings
from context_report.profiles.profile import Layout, Scope, ServerRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

MAX_SERVERS = 100
SERVER_KEYS = ("mcpServers", "mcp_servers")

_PROJECT_VARIABLES = {
    "/": "/",
    "pathSeparator": "/",
    "workspacePath": PROJECT,
    "workspaceFolder": PROJECT,
    "CLAUDE_PROJECT_DIR": PROJECT,
}
_NEAR_KEY = re.compile(r"(mcp[-_]?)?servers?", re.IGNORECASE)
_VARIABLE_SYNTAXES = {
    "shell": re.compile(r"\$\{(?P<name>[\w.:/]{1,200}?)(?::-(?P<default>[^}]{0,1000}))?\}"),
    # A `{file:PATH}` stands for the text of a file of the user's, so it counts as a variable that is not set.
    "env": re.compile(r"\{(?:env:|(?=file:))(?P<name>[^}]{1,200})\}"),
}


def server_entry(rules: ServerRules, argv: Sequence[str], env: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Return the entry that has the client start a server with this command line and these variables."""
    entry: dict[str, Any] = {"type": rules.types[0]} if rules.type_required else {}
    entry |= {"command": list(argv)} if rules.command_is_list else {"command": argv[0], "args": list(argv[1:])}
    return entry if env is None else {**entry, rules.env_key: dict(env)}


def is_bare_map(data: object) -> bool:
    """Return whether `data` maps names to servers directly, with no `mcpServers` key around them."""
    entries = data.values() if isinstance(data, dict) else ()
    return any(isinstance(entry, dict) and ("command" in entry or "url" in entry) for entry in entries)


def read_servers_file(
    builder: ArtifactBuilder, config: Config, scope: Scope, layout: Layout, *, shared: bool = False
) -> None:
    """Read a file of servers. A `shared` settings file need not hold any."""
    data, rules = config.data, builder.profile.servers
    wanted = rules.key if config.path.endswith(".toml") or rules.in_settings else SERVER_KEYS[0]
    shared = shared or rules.in_settings
    report_unread_settings(builder, config)
    keys = list(data) if isinstance(data, dict) else []
    for key in (wanted, rules.key):
        if key in keys:
            read_servers(builder, config, data[key], scope, layout)
            return
    if is_bare_map(data) and scope in rules.bare_map:
        read_servers(builder, config, data, scope, layout)
        return
    if is_bare_map(data) and "plugin" in rules.bare_map and any(map(builder.source.exists, MANIFEST_PATHS)):
        builder.not_read(config.path, "it holds the servers of the plugin in this folder. Measure the plugin.")
        return
    near = [key for key in keys if _NEAR_KEY.fullmatch(key)]
    if near or (data != {} and not shared):
        instead = f' (it has "{near[0]}")' if near else ""
        message = f'{config.path} has no top-level "{wanted}" key{instead}, so {builder.client} finds no server in it.'
        _reject(builder, config.place(*near[:1]), message, f'Put the servers under "{wanted}".')
        drop_declared(builder, "server", config.path, data[near[0]] if near else data)


def read_servers(builder: ArtifactBuilder, config: Config, servers: object, scope: Scope, layout: Layout) -> None:
    """Read the object of `config` that maps names to servers. Of two servers with one name, the first is kept."""
    if not isinstance(servers, dict):
        message = "The servers are not an object of names, so none is loaded."
        _reject(builder, config.place("mcpServers"), message, 'Write {"NAME": {"command": ...}}.')
        drop_declared(builder, "server", config.path)
        return
    if len(servers) > MAX_SERVERS:
        builder.source.refuse(f"{config.path} registers more than the limit of {MAX_SERVERS} servers")
    rules = builder.profile.servers
    for name, entry in servers.items():
        problem = _entry_problem(builder, entry)
        if name in builder.disabled_servers:
            switch = f"`{rules.disabled_list_key}` in {builder.disabled_servers[name]}"
            reason = f"{switch} lists it, so {builder.client} does not start it, and nor did we."
            builder.not_read(short(name), reason, adds_no_text=True)
        elif problem:
            cause, fix = problem
            outcome = "refuses to start" if rules.invalid_is_fatal else "does not load it"
            message = f"The server {short(name, 40)} {cause}, so {builder.client} {outcome}."
            _reject(builder, config.place(name), message, fix)
            builder.dropped.append(DroppedPart("server", name, config.path))
        elif rules.enabled_key and entry.get(rules.enabled_key) is False:
            reason = f"its `{rules.enabled_key}` is false, so {builder.client} does not start it, and nor did we."
            builder.not_read(short(name), reason, adds_no_text=True)
        elif rules.type_required and "type" not in entry:
            builder.not_read(short(name), "it has no `type`, so it only turns on a server that is declared elsewhere.")
        elif _is_remote(entry) and not _url(entry):
            _report_placeholder(builder, config.place(name), name)
        elif all(server.name != name for server in builder.servers):
            _report_tool_filters(builder, name, entry)
            server = _make_server(builder, config, name, entry, scope, layout)
            always_load = entry.get(rules.always_load_key) is True
            builder.servers.append(replace(server, always_load=always_load))


def _report_placeholder(builder: ArtifactBuilder, place: Place, name: str) -> None:
    message = (
        f"The server {short(name, 40)} has an empty `url`, so {builder.client} shows it as not configured "
        "and does not connect to it."
    )
    fix = "If it is not meant as a placeholder, give it its URL."
    builder.noted(FindingId.SERVER_NOT_CONFIGURED, place, message, fix)
    builder.not_read(short(name), "its `url` is empty, so there is no server to measure.", adds_no_text=True)


def _report_tool_filters(builder: ArtifactBuilder, name: str, entry: Mapping[str, Any]) -> None:
    for key in builder.profile.servers.tool_filters:
        if entry.get(key) and entry[key] not in ("*", ["*"]):
            builder.not_read(short(name), f"we do not apply its `{key}`, and so count every tool that it has.")


def _reject(builder: ArtifactBuilder, place: Place, message: str, fix: str) -> None:
    builder.lost.add("server")
    builder.rejected(FindingId.SERVER_INVALID, place, message, fix)


def _url(entry: Mapping[str, Any]) -> Any:
    return entry.get("url") or entry.get("httpUrl", entry.get("url"))


def _is_remote(entry: Mapping[str, Any]) -> bool:
    default_type = "stdio" if "command" in entry else "http"
    return entry.get("type", default_type) not in ("stdio", "local")


def _entry_problem(builder: ArtifactBuilder, entry: object) -> tuple[str, str] | None:
    """Return why the client would not load an entry, and the fix, or None if it is valid."""
    rules = builder.profile.servers
    if not isinstance(entry, dict):
        return "is not an object", "Give it a `command` or a `url`."
    if rules.type_required and "type" not in entry:
        is_switch = isinstance(entry.get(rules.enabled_key), bool)
        return None if is_switch else ("has no `type`", f"Give it one of {', '.join(rules.types)}.")
    if "type" in entry and entry["type"] not in rules.types:
        return "has a `type` that this client lacks", f"Use one of {', '.join(rules.types)}."
    if not _is_remote(entry):
        return _command_problem(entry, rules)
    if not isinstance(_url(entry), str):
        return "has neither a `command` nor a `url`", "Give it one."
    if not _url(entry) and not rules.empty_url_is_placeholder:
        return "has an empty `url`", "Give it its URL."
    if rules.url_needs_type and "type" not in entry:
        return "has a `url` but no `type`", 'Add "type": "http".'
    return None


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _command_problem(entry: Mapping[str, Any], rules: ServerRules) -> tuple[str, str] | None:
    command, env = entry.get("command"), entry.get(rules.env_key, {})
    if rules.command_is_list:
        if not (command and _is_string_list(command)):
            return "has no `command` list", 'Write "command": ["PROGRAM", "ARGUMENT"].'
    elif not isinstance(command, str) or not command:
        return "has no `command` string", "Name the program in `command` and its arguments in `args`."
    elif not _is_string_list(entry.get("args", [])):
        return "has `args` that are not a list of strings", 'Write "args": ["...", "..."].'
    if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
        return f"has an `{rules.env_key}` that is not an object of strings", "Put every value in quotes."
    return None


def _make_server(
    builder: ArtifactBuilder, config: Config, name: str, entry: dict[str, Any], scope: Scope, layout: Layout
) -> Server:
    """Make the server of a valid entry, with its variables expanded as the client expands them."""
    rules = builder.profile.servers
    in_plugin = scope == "plugin"
    qualified = fill_text(rules.qualified, {"plugin": builder.name, "name": name}) if in_plugin else name
    listed_as = re.sub(r"[^\w-]", "_", qualified)
    env = _plugin_variables(builder, layout) if in_plugin else {}
    if rules.expands_variables:
        variables = {**builder.env, **env, **_PROJECT_VARIABLES}
    else:
        variables = {name: _PROJECT_VARIABLES.get(name, value) for name, value in env.items()}
    expander = _Expander(variables, _VARIABLE_SYNTAXES[rules.variable_syntax], uses_defaults=rules.expands_variables)
    if _is_remote(entry):
        return _with_address(builder, Server(name, listed_as, config.place(name), scope), entry, expander)

    cwd = builder.plugin_root if in_plugin and layout.server_cwd == "plugin" else PROJECT
    if isinstance(entry.get("cwd"), str) and rules.honours_cwd:
        cwd = expander.expand(entry["cwd"])
        if not cwd.startswith("/"):
            base = builder.plugin_root if in_plugin else PROJECT
            cwd = f"{base}/{cwd}"
    words = entry["command"] if rules.command_is_list else [entry["command"], *entry.get("args", [])]
    argv = [expander.expand(word) for word in words]
    env |= {key: expander.expand(value) for key, value in entry.get(rules.env_key, {}).items()}
    return Server(name, listed_as, config.place(name), scope, None, argv, env, cwd, unset=sorted(expander.unset))


def _with_address(builder: ArtifactBuilder, server: Server, entry: Mapping[str, Any], expander: "_Expander") -> Server:
    """Give a remote server its URL, its transport, and the headers that the client would send."""
    rules = builder.profile.servers
    url = expander.expand(_url(entry))
    headers = {name: expander.expand(value) for name, value in _strings(entry.get(rules.headers_key)).items()}
    for name, variable in _strings(entry.get(rules.variable_headers_key)).items():
        if variable in builder.env:
            headers[name] = builder.env[variable]
    token_variable = entry.get(rules.token_variable_key)
    if isinstance(token_variable, str) and token_variable in builder.env:
        headers["Authorization"] = f"Bearer {builder.env[token_variable]}"
    elif isinstance(token_variable, str):
        expander.unset.add(token_variable)
    transport = entry.get("type", "http" if "httpUrl" in entry else None)
    if transport == "remote":  # This type names no transport, so the client tries each.
        transport = None
    return replace(server, url=url, transport=transport, headers=headers, unset=sorted(expander.unset))


def _strings(table: object) -> dict[str, str]:
    return {key: value for key, value in table.items() if isinstance(value, str)} if isinstance(table, dict) else {}


def _plugin_variables(builder: ArtifactBuilder, layout: Layout) -> dict[str, str]:
    """Return the variables that the client sets for a plugin's server: its root and its data folder."""
    data_folder = f"{PROJECT}/.plugin-data"
    return {name: data_folder if name.endswith("DATA") else builder.plugin_root for name in layout.server_variables}


@dataclass
class _Expander:
    """Expands the variables of one syntax, and remembers the names that it had to leave as they were."""

    variables: Mapping[str, str]
    syntax: re.Pattern[str]
    uses_defaults: bool
    unset: set[str] = field(default_factory=set)

    def expand(self, text: str) -> str:
        return self.syntax.sub(self._value, text)

    def _value(self, match: re.Match[str]) -> str:
        name, default = match["name"], match.groupdict().get("default")
        if name in self.variables:
            return self.variables[name]
        if self.uses_defaults and default is not None:
            return default
        self.unset.add(name)
        return match[0]
