"""The smallest skills, servers and hooks that can be told apart in a request."""

import re
from typing import Any

from context_report.artifacts.components import Server
from context_report.calibration.hook_files import Entry, hooks_document
from context_report.calibration.harness import Lab, document, mark
from context_report.clients.shell_wrappers import PYTHON
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill_text

TOOL = mark("tool")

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


def about(name: str) -> str:
    """The description of the specimen of this name."""
    return mark("about", name)


def prose(path: str, name: str, description: str = "", kind: str = "skill") -> str:
    description = description or about(name)
    if path.endswith(".toml"):
        body = {"name": name, "developer_instructions": "Do it."} if kind == "subagent" else {"prompt": "Do it."}
        return document(path, {"description": description, **body})
    return f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"


def prose_path(kind: str, folder: str, name: str, suffix: str) -> str:
    return f"{folder}/{name}/SKILL.md" if kind == "skill" else f"{folder}/{name}{suffix}"


def listing(text: str, name: str) -> str:
    return "listed" if about(name) in text else "name only" if name in text else "not listed"


def spelling(text: str, **names: str) -> str:
    """How the client writes the last of `names`, with a blank in the place of each."""
    found = re.search(rf"[\w:-]*{[*names.values()][-1]}(?:[\w:-]*\w)?", text)
    form = found[0] if found else "not listed"
    for blank, name in names.items():
        form = form.replace(name, f"{{{blank}}}")
    return form


def server(description: str = "A tool.", instructions: str = "Use it.") -> dict[str, Any]:
    return {"command": PYTHON[0], "args": [*PYTHON[1:], "-c", _SERVER, description, instructions]}


def server_text(profile: Profile, registered: Server) -> str:
    """What the first request holds of one of our servers, by this profile."""
    rules = profile.servers
    description, instructions = (text[: rules.text_limit] for text in registered.argv[-2:])
    name = fill_text(rules.tool_name, {"server": registered.listed_as, "tool": TOOL})
    shown = "" if isinstance(rules.listing, str) else description
    return "\n".join((name, shown, fill_text(rules.instructions, {"server": "", "text": instructions})))


def start_hooks(lab: Lab, label: str) -> dict[str, Any]:
    """A hook at the start of a session, in every format that the client has for one."""
    return hooks_document(lab, [Entry(event, hook_command(label)) for event in lab.events("SessionStart")])


def hook_command(label: str) -> str:
    return f": {label}"
