"""Reads the parts by which a plugin changes the system prompt: its output styles and its default agent."""

import posixpath

from context_report._util.text import some
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import TextComponent
from context_report.artifacts.encoding import decode
from context_report.artifacts.frontmatter import parse_frontmatter
from context_report.profiles.profile import TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.findings import Place

_STYLE_SYNTAX = TextRules("", yaml="rescue", duplicate_keys=True)


def read_output_styles(builder: ArtifactBuilder, place: str) -> None:
    """Read a file or folder of output styles. One that is not forced is sent only once a user selects it."""
    for path in builder.source.files_at(place):
        if path.endswith(".md"):
            _read_output_style(builder, path)


def _read_output_style(builder: ArtifactBuilder, path: str) -> None:
    data, rules = builder.read_bytes(path), builder.profile.plugins
    if data is None:
        return
    matter = parse_frontmatter(decode(data), _STYLE_SYNTAX)
    name = matter.string("name") or posixpath.basename(path).removesuffix(".md")
    sent = fill_text(rules.style_wrapper, {"plugin": builder.name, "name": name, "text": matter.body.strip()})
    is_forced = matter.fields.get(rules.forced_style_key) in (True, "true")
    # A conversation has one style.
    is_taken = any(other.kind == "output-style" and other.always for other in builder.prose)
    if is_forced and not is_taken:
        builder.prose.append(TextComponent("output-style", name, Place(path), "loaded", always=sent))
    else:
        builder.prose.append(TextComponent("output-style", name, Place(path), "conditional", on_demand=sent))


def read_default_agent(builder: ArtifactBuilder, manifest: Config) -> None:
    """Add the subagent that the plugin's settings make the main one, so that its body is the system prompt."""
    path = builder.profile.plugins.settings_file
    if not path:
        return
    settings = manifest.data.get("settings")
    if builder.source.exists(path):
        config = builder.config(path, "plugin-settings")
        if config:
            settings = config.data
    else:
        path = manifest.path
    if not isinstance(settings, dict):
        return
    others = [key for key in settings if key not in ("agent", "$schema")]
    if others:
        builder.not_read(path, f"of a plugin's settings we read only `agent`, and not {some(others)}.")
    if not settings.get("agent"):
        return
    for agent in builder.prose:
        if agent.kind == "subagent" and agent.loads and settings["agent"] in (agent.name, agent.listed_as):
            body = agent.on_demand.strip()
            builder.prose.append(TextComponent("default-agent", agent.name, agent.place, "loaded", always=body))
            return
    builder.not_read(path, "its default agent is not one that this plugin loads, so we do not have its text.")
