"""Checks that the globs which limit a rule to some files match a file of the project."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.project_files import project_around
from context_report.profiles.permissions import gitignore_spec
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_MOST_FILES = 50_000
_MOST_PATTERNS = 200
_LONGEST_GLOB = 2000
_BRACES = re.compile(r"\{([^{}]*)\}")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


def check_globs(builder: ArtifactBuilder, place: Place, globs: Sequence[str]) -> None:
    """Report a rule of a project whose globs match none of its files."""
    project = project_around(builder.source)
    if project is None or any(len(glob) > _LONGEST_GLOB or "(" in glob for glob in globs):
        return
    patterns = [each for glob in globs for each in islice(expand(glob), _MOST_PATTERNS + 1)]
    if not builder.profile.instructions.scope_is_gitignore:
        patterns = [pattern.removeprefix("./") for pattern in patterns]
    # A folder's name alone matches at any depth, and Claude Code reads `NAME/**` so too.
    specs = [gitignore_spec(pattern.lower().removesuffix("/**")) for pattern in patterns if pattern[0] != "!"]
    if not specs or len(patterns) > _MOST_PATTERNS:
        return
    for count, path in enumerate(project.files()):
        if count > _MOST_FILES:
            builder.not_read(
                place.path, f"its globs were tried on only {_MOST_FILES:,} of the project's files.", adds_no_text=True
            )
            return
        if any(spec and spec.match_file(path.lower()) for spec in specs):
            return
    if any(project.ignores(pattern.replace("*", "x")) for pattern in patterns):
        return
    shown = some([short(glob, 60) for glob in globs])
    message = f"The rule is limited to {shown}, which matches no file in the project, so it does not load."
    fix = "Write the glob from the project's root, with no leading `./`, or remove the rule."
    builder.weakened(FindingId.RULE_GLOB_DEAD, place, message, fix)


def expand(glob: str) -> Iterator[str]:
    """Yield the patterns that a text with commas between globs, and with `{a,b}` choices in them, stands for."""
    pending = _COMMA_OUTSIDE_BRACES.split(glob)
    for _ in range(_MOST_PATTERNS * _MOST_PATTERNS):
        if not pending:
            return
        pattern = pending.pop().strip()
        braces = _BRACES.search(pattern)
        if braces:
            pending += [pattern[: braces.start()] + each + pattern[braces.end() :] for each in braces[1].split(",")]
        elif pattern:
            yield pattern
