"""Builds the smallest skills, servers and hooks that can be told apart in a request."""

import re
from typing import Any

from context_report.artifacts.components import Server
from context_report.calibration.harness import Harness, serialize, unique_name
from context_report.calibration.hook_files import HookEntry, hooks_document
from context_report.clients.shell_wrappers import PYTHON
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill_text

TOOL = unique_name("tool")

_SERVER = f"""
import json, sys
tool = dict(name="{TOOL}", description=sys.argv[1], inputSchema=dict(type="object", properties=dict()))
for line in sys.stdin:
    call = json.loads(line)
    reply = dict(error=dict(code=-32601, message="No such method"))
    if call.get("method") == "initialize":
        own = dict(capabilities=dict(tools=dict()), serverInfo=dict(name="probe", version="1"))
        reply = dict(result=dict(own, protocolVersion=call["params"]["protocolVersion"], instructions=sys.argv[2]))
    elif call.get("method") == "tools/list":
        reply = dict(result=dict(tools=[tool]))
    if "id" in call:
        print(json.dumps(dict(reply, jsonrpc="2.0", id=call["id"])), flush=True)
"""


def description_of(name: str) -> str:
    """Return the description of the sample component of this name."""
    return unique_name("about", name)


def component_text(path: str, name: str, description: str = "", kind: str = "skill") -> str:
    """Return the text of a valid skill, command or subagent, as Markdown or TOML according to `path`."""
    description = description or description_of(name)
    if path.endswith(".toml"):
        body = {"name": name, "developer_instructions": "Do it."} if kind == "subagent" else {"prompt": "Do it."}
        return serialize(path, {"description": description, **body})
    return f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"


def component_path(kind: str, folder: str, name: str, suffix: str) -> str:
    """Return the path of a component's file in a folder."""
    return f"{folder}/{name}/SKILL.md" if kind == "skill" else f"{folder}/{name}{suffix}"


def listing(text: str, name: str) -> str:
    """Say how the sample component of this name appears in a request's text."""
    if description_of(name) in text:
        return "listed"
    return "name only" if name in text else "not listed"


def spelling(text: str, **names: str) -> str:
    """Return how the client writes the last of `names`, with a `{placeholder}` in the place of each."""
    found = re.search(rf"[\w:-]*{[*names.values()][-1]}(?:[\w:-]*\w)?", text)
    form = found[0] if found else "not listed"
    for blank, name in names.items():
        form = form.replace(name, f"{{{blank}}}")
    return form


def server_command(description: str = "A tool.", instructions: str = "Use it.") -> list[str]:
    """Return the command line of an MCP server with one tool, and these texts."""
    return [*PYTHON, "-c", _SERVER, description, instructions]


def server(instructions: str = "Use it.") -> dict[str, Any]:
    """Return the entry of such a server, in the form that most clients take."""
    program, *arguments = server_command(instructions=instructions)
    return {"command": program, "args": arguments}


def server_text(profile: Profile, registered: Server) -> str:
    """Return what the profile predicts that the first request holds of one of our servers."""
    rules = profile.servers
    description, instructions = (text[: rules.text_limit] for text in registered.argv[-2:])
    name = fill_text(rules.tool_name, {"server": registered.listed_as, "tool": TOOL})
    shown = "" if isinstance(rules.listing, str) else description
    return "\n".join((name, shown, fill_text(rules.instructions, {"server": "", "text": instructions})))


def start_hooks(harness: Harness, label: str) -> dict[str, Any]:
    """Return a hooks file with a hook at the start of a session, in every format that the client has for one."""
    return hooks_document(harness, [HookEntry(event, hook_command(label)) for event in harness.events("SessionStart")])


def hook_command(label: str) -> str:
    """Return a command that does nothing, and is known by its label."""
    return f": {label}"
