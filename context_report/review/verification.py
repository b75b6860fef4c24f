"""Is a statement well formed, and is it about these bytes?"""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from context_report.errors import InputError
from context_report.statement.digests import is_within, scan
from context_report.statement.rows import UNMEASURED
from context_report.statement.schema import validate


@dataclass(frozen=True)
class RowSummary:
    attribute: str
    basis: str
    result: str
    has_input_hash: bool


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It recomputes no row, and says nothing about an artifact's quality."""

    schema_errors: list[str]
    subject_digest_matches: bool | None = None
    rows: list[RowSummary] = field(default_factory=list)
    claimed: list[str] = field(default_factory=list)
    rederivable: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """Each digest, of the subject or of a file that it imports, that does not match."""
    unchecked: list[str] = field(default_factory=list)
    """Each binding that could not be checked here, and why."""

    @property
    def ok(self) -> bool:
        return not (self.schema_errors or self.differences or self.unchecked)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "ok": self.ok}


def verify(
    stmt: object,
    *,
    subject_path: str | os.PathLike[str] | None = None,
    root: str | os.PathLike[str] | None = None,
) -> Verification:
    """Check a statement against the schema and, given `subject_path`, against that subject.

    Both digests of the subject are checked, and those of the files that it imports. A statement is
    untrusted, so an import is read only if it lies within `root` (default: the subject's folder).
    """
    errors = validate(stmt)
    if errors or not isinstance(stmt, dict):
        return Verification(errors)
    rows = [
        RowSummary(row["attribute"], row["basis"], row["result"], "inputHash" in row)
        for row in stmt["predicate"]["attributes"]
    ]
    differences: list[str] = []
    unchecked: list[str] = []
    matches = None
    if subject_path is not None:
        subject = Path(subject_path)
        differences = _compare("the subject", stmt["subject"][0]["digest"], subject)
        folder = subject if subject.is_dir() else subject.parent
        for dependency in stmt["predicate"].get("resolvedDependencies", []):
            if dependency.get("annotations", {}).get("role") != "import":
                continue
            name = dependency.get("name", "")
            if "\0" in name or not is_within(folder / name, root or folder):
                unchecked.append(f"{name}: lies outside the root, so it was not read; pass --root")
                continue
            try:
                differences += _compare(name, dependency.get("digest", {}), folder / name)
            except InputError as error:
                differences.append(str(error))
        matches = not differences
    return Verification(
        errors,
        matches,
        rows,
        claimed=[row.attribute for row in rows if row.basis == "claimed"],
        rederivable=[row.attribute for row in rows if row.basis == "re-derivable"],
        unmeasured=[row.attribute for row in rows if row.result in UNMEASURED],
        differences=differences,
        unchecked=unchecked,
    )


def _compare(what: str, stated: dict[str, str], path: Path) -> list[str]:
    actual = scan(path).digests()
    if "sha256" not in stated:
        return [f"{what}: the statement gives no sha256 digest"]
    if stated["sha256"] != actual["sha256"]:
        return [f"{what}: its content differs (sha256)"]
    return [
        f"{what}: its execute bits or links differ ({name})"
        for name, digest in actual.items()
        if stated.get(name, digest) != digest
    ]
