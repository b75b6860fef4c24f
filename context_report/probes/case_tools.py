"""Tells whether the tool that a decision case names is one that a client has."""

import difflib
import re
from collections.abc import Sequence

from context_report.profiles.profile import Profile


def has_tool(profile: Profile, name: str) -> bool:
    """Return whether a name stands for one of the client's tools, or is formed as it names those of MCP servers."""
    if not profile.tools or name in _names_of(profile):
        return True
    fixed_parts = re.split(r"\{\w+\}", profile.servers.tool_name)
    return any(fixed_parts) and re.fullmatch(".+".join(map(re.escape, fixed_parts)), name) is not None


def tool_advice(name: str, clients: Sequence[Profile], others: Sequence[Profile]) -> str:
    """Say which tool of `clients` may have been meant. The name may be that of the same tool in one of `others`."""
    names = {known.lower(): known for profile in reversed(clients) for known in _names_of(profile)}
    if name.lower() in names:
        return f'did you mean "{names[name.lower()]}"? Names are case-sensitive'
    same_tool = [profile.tools[name].common for profile in others if name in profile.tools]
    close = [names[each] for each in difflib.get_close_matches(name.lower(), names, n=1)]
    meant = next(filter(None, [*same_tool, *close]), None)
    if meant:
        return f'did you mean "{meant}"?'
    return f"an MCP server's tool needs its full name, {clients[0].servers.tool_name}"


def _names_of(profile: Profile) -> list[str]:
    other_names = [name for tool in profile.tools.values() for name in (tool.common, *tool.aliases) if name]
    return [*other_names, *profile.tools]
