"""Is a statement well formed, and is it about these bytes?"""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from context_report.errors import InputError
from context_report.statement.digests import TREE_DIGEST, Tree, is_within, scan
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
        folder = subject if subject.is_dir() else subject.parent
        if root and not is_within(folder, root):
            raise InputError(f"{subject}: lies outside --root {root}")
        stated, tree = stmt["subject"][0]["digest"], scan(subject, Path(root) if root else None)
        leaves = any(
            each.type == "link" and not is_within(subject / each.path, root or folder) for each in tree.entries
        )
        differences = _compare("the subject", stated, tree)
        if differences and leaves and stated.get(TREE_DIGEST) == tree.digests()[TREE_DIGEST]:
            differences = []
            unchecked.append("the subject: its sha256 covers links that lead outside the root; pass --root")
        for dependency in stmt["predicate"].get("resolvedDependencies", []):
            if dependency.get("annotations", {}).get("role") != "import":
                continue
            name = dependency.get("name", "")
            if "\0" in name or not is_within(folder / name, root or folder):
                unchecked.append(f"{name}: lies outside the root, so it was not read; pass --root")
                continue
            try:
                differences += _compare(name, dependency.get("digest", {}), scan(folder / name))
            except InputError as error:
                differences.append(str(error))
        matches = False if differences else None if unchecked else True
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


def _compare(what: str, stated: dict[str, str], tree: Tree) -> list[str]:
    actual = tree.digests()
    if "sha256" not in stated:
        return [f"{what}: the statement gives no sha256 digest"]
    if stated["sha256"] != actual["sha256"]:
        return [f"{what}: its content differs (sha256)"]
    return [
        f"{what}: its execute bits or links differ ({name})"
        for name, digest in actual.items()
        if stated.get(name, digest) != digest
    ]
