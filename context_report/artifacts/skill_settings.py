"""Reads the file of settings that a client looks for beside a skill, such as Codex's `agents/openai.yaml`."""

import posixpath

from context_report._util.nested import dotted
from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.encoding import decode
from context_report.artifacts.frontmatter import parse_yaml
from context_report.artifacts.source import join
from context_report.profiles.profile import TextRules
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place


def read_skill_settings(builder: ArtifactBuilder, rules: TextRules, skill_file: str) -> bool:
    """Read a skill's settings if it has any, and return whether they let the client list the skill."""
    path = join(posixpath.dirname(skill_file), rules.settings_file)
    if not rules.settings_file or not builder.source.exists(path):
        return True
    data = builder.read_bytes(path)
    if data is None:
        return True
    parsed = parse_yaml(decode(data))
    if parsed.state == "too-long":
        builder.not_read(path, "it is longer than the YAML that we parse.")
    elif parsed.state == "broken":
        message = f"{path} is not valid YAML ({parsed.problem}), so {builder.client} loads the skill without it."
        builder.tolerated(FindingId.SKILL_SETTINGS_INVALID, Place(path, parsed.problem_line), message, "Mend the YAML.")
    settings = dotted(parsed.fields)
    builder.enforce_limit(path, settings, "settings")
    for key, value in settings.items():
        if value and key != rules.listed_setting and key.partition(".")[0] not in rules.display_settings:
            builder.not_read(path, f"we do not measure what `{short(key, 60)}` does.")
    return settings.get(rules.listed_setting) is not False
