"""What a row reports besides its result: findings about the artifact, and parts that we could not measure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Literal, Self

from context_report._util.text import some
from context_report.statement.records import Record, not_stored

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

MARKETPLACE_ENTRY = "(marketplace entry)"
NOT_FILES = (".", MARKETPLACE_ENTRY)
"""The paths of findings that are about a subject as a whole, and not about one of its files."""

_MOST_REASONS = 5


@dataclass(frozen=True)
class Place:
    """A file, relative to the subject's folder, and a line in it."""

    path: str
    line: int = 1


@dataclass(frozen=True)
class _StoredFinding(Record):
    """A finding in the shape that statements store."""

    id: str
    severity: Severity
    path: str
    message: str
    fix: str
    line: int | None = None


@dataclass(frozen=True)
class Finding(Record):
    """One thing that is wrong with an artifact, or worth knowing about it, with its cause and its fix.

    Our own ids are the members of `FindingId`. In another producer's finding, a text that it lacks is empty.
    """

    id: str
    severity: Severity
    place: Place
    message: str
    fix: str

    @property
    def path(self) -> str:
        """The file that the finding is about, relative to the subject's folder."""
        return self.place.path

    @property
    def line(self) -> int | None:
        """The line in that file, counted from 1, or None if the finding gives none."""
        return self.place.line if self.place.line > 0 else None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a stored finding, whose path and line stand beside its other keys."""
        flat = _StoredFinding.from_dict(data)
        place = Place(flat.path, flat.line or 0)
        return cls(flat.id, flat.severity, place, flat.message, flat.fix, extra=flat.extra).remember(data)

    def _fields_as_json(self) -> dict[str, Any]:
        return {
            "id": str(self.id),
            "severity": self.severity,
            "path": self.path,
            "line": self.line,
            "message": self.message,
            "fix": self.fix,
        }


class GapCode(StrEnum):
    """Why a part was not measured. Code branches on this, and never on the sentence that explains it."""

    NOT_READ = auto()
    """We do not read this kind of part, or the file lies outside the root or past a limit of ours."""
    ADDS_PARTS = auto()
    """It is code or a setting that we do not read, and that may bring in parts of any kind."""
    NOT_RUNNABLE = auto()
    """It is of a kind that we do not run, such as a hook that asks a model."""
    NO_SANDBOX = auto()
    NEEDS_NETWORK = auto()
    NEEDS_PACKAGES = auto()
    """It downloads packages as it starts, and they were not fetched beforehand."""
    NEEDS_PROGRAM = auto()
    NEEDS_SETTING = auto()
    """It needs a variable, a credential or a file that its user would supply."""
    STOPPED = auto()
    """It had to be stopped, or its run had no clear end."""
    BROKEN = auto()
    """It does not work, which another row reports, so this row has nothing to measure."""
    INCONCLUSIVE = auto()
    """It was tried, and what happened does not tell us."""
    NOT_APPLICABLE = auto()
    BAD_CASES = auto()
    """A file of decision cases cannot be used."""
    NOT_SEEN_IN_CLIENT = auto()
    CRASHED = auto()
    """Our own code failed on it."""


@dataclass(frozen=True)
class Gap(Record):
    """A part that we could not measure. It is our limit, and never the artifact's fault."""

    part: str
    reason: str
    code: GapCode | None = not_stored()
    """Statements store only the sentence, so a gap that was read from one has no code."""
    adds_no_text: bool | None = not_stored()
    """Whether we know that the part sends the model nothing, so that a count of tokens is whole without it."""


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the findings as a row lists them: errors first, and none twice."""
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity)))


def distinct_gaps(gaps: Iterable[Gap]) -> tuple[Gap, ...] | None:
    """Return the gaps as a row lists them: none twice, and no list at all if there are none."""
    return tuple(dict.fromkeys(gaps)) or None


def describe_gaps(gaps: Sequence[Gap]) -> str:
    """Put gaps into one text for a row's `reasoning`. Parts that share a reason are named together."""
    parts_by_reason: dict[str, list[str]] = {}
    for gap in dict.fromkeys(gaps):
        parts_by_reason.setdefault(gap.reason, []).append(gap.part)
    sentences = [f"{some(parts)}: {reason}" for reason, parts in parts_by_reason.items()]
    return " ".join(sentences[:_MOST_REASONS])
