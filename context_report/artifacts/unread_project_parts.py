"""Names what a client loads and we cannot measure: plugins that are programs, and some of a project's settings."""

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.project_locations import files_matching
from context_report.statement.findings import Gap, GapCode


def report_code_plugin(builder: ArtifactBuilder) -> None:
    """Record a plugin as unmeasured, for a client that has no plugin layout."""
    manifest = builder.profile.plugins.code_manifest
    if manifest and builder.source.exists(manifest):
        _report_code(builder, manifest)
    else:
        builder.not_read("the plugin", f"{builder.client} loads no plugin of this form. Measure its parts one by one.")


def report_unread_project_files(builder: ArtifactBuilder) -> None:
    """Record a gap for each file of a project that the client runs or reads, and that no reader takes."""
    rules = builder.profile.projects
    for path in files_matching(builder.source, rules.code):
        _report_code(builder, short(path))
    for path in files_matching(builder.source, rules.other_parts):
        _report_unread(builder, short(path))


def report_unread_settings(builder: ArtifactBuilder, config: Config) -> None:
    """Record a gap for each key of a settings file that gives the agent something which we do not measure."""
    settings = config.data if isinstance(config.data, dict) else {}
    for key in builder.profile.projects.code_keys:
        if settings.get(key):
            _report_code(builder, f'"{key}" in {config.path}')
    for key in builder.profile.projects.other_keys:
        if settings.get(key):
            _report_unread(builder, f'"{key}" in {config.path}')


def _report_unread(builder: ArtifactBuilder, part: str) -> None:
    builder.gaps.append(Gap(part, f"{builder.client} uses this, and we do not measure it.", GapCode.ADDS_PARTS))


def _report_code(builder: ArtifactBuilder, part: str) -> None:
    reason = f"it brings in code that {builder.client} runs and we do not, so what it adds is unknown."
    gap = Gap(part, reason, GapCode.ADDS_PARTS)
    builder.gaps.append(gap)
    builder.unread_code.append(gap)
