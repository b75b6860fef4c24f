"""Tells from a transcript whether an arm's artifact reached the model, and whether the model used it."""

from pathlib import Path

from context_report.artifacts.components import Artifact, TextComponent
from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.changes import text_at
from context_report.clients.drivers import Driver
from context_report.clients.request_diff import Addition, letters_only, listing_status, text_status
from context_report.clients.skill_calls import name_of, skills_in
from context_report.llm.gateway.wire_formats import Request
from context_report.profiles.profile import Profile

_NOTHING = Request((), {})
_LETTERS_TO_TELL_BY = 12
"""A shorter line could be in a request by chance."""


def reached_in_client(transcript: Transcript, artifact: Artifact, profile: Profile) -> bool | None:
    """Tell whether the model was given the artifact's instructions, or offered one of its skills or tools.

    If it was not, the answer is None where a part leaves no such trace, as a hook does.
    """
    sent = Addition.between(_NOTHING, transcript.all_sent, "")
    statuses = [_status(sent, artifact, profile, component) for component in artifact.prose]
    offered = any(sent.tools_of(profile, server, artifact.servers) for server in artifact.servers)
    if offered or set(statuses) - {"absent", None}:
        return True
    return None if None in statuses or artifact.hooks or artifact.language_servers else False


def used_in_client(transcript: Transcript, artifact: Artifact, profile: Profile, driver: Driver) -> bool | None:
    """Tell whether the model invoked a skill or a tool of the artifact. It is None if the artifact has neither."""
    skills = {name_of(component) for component in artifact.prose if component.kind in ("skill", "command")}
    if not (skills or artifact.servers):
        return None
    calls = transcript.tool_calls
    invoked = {skill for call in calls for skill in skills_in(call, driver, artifact)}
    called = Addition.between(_NOTHING, Request((), {call.full_name: {} for call in calls}), "")
    return bool(skills & invoked) or any(called.tools_of(profile, each, artifact.servers) for each in artifact.servers)


def _status(sent: Addition, artifact: Artifact, profile: Profile, component: TextComponent) -> str | None:
    if component.kind in ("instructions", "import"):
        return text_status(sent, artifact, component)
    return listing_status(sent, artifact, profile, component)


def reached_by_command(transcript: Transcript, artifact: Path) -> bool | None:
    """Tell whether a line of the file, or of a folder's Markdown, was sent. It is None if no line could show that."""
    files = sorted(artifact.rglob("*.md")) if artifact.is_dir() else [artifact]
    lines = (line for file in files for line in text_at(file.parent, file.name).splitlines())
    telling = [letters for letters in map(letters_only, lines) if len(letters) >= _LETTERS_TO_TELL_BY]
    sent = letters_only("\n".join(transcript.all_sent.texts))
    return any(line in sent for line in telling) if telling else None
