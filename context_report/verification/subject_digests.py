"""Checks that a statement is about a subject's bytes, and about those of the files that it imports."""

from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report.statement.digests import TREE_DIGEST, Tree, is_within, scan
from context_report.statement.model import Resource, Statement


def imports_of(statement: Statement) -> list[Resource]:
    """Return the files outside the subject that it imports, as the statement lists them."""
    listed = statement.predicate.resolved_dependencies or ()
    return [each for each in listed if (each.annotations or {}).get("role") == "import"]


def check_digests(statement: Statement, subject: Path, root: Path | None) -> tuple[list[str], list[str]]:
    """Describe the digests that differ, and those that could not be checked. An import is read only within the root."""
    folder = subject if subject.is_dir() else subject.parent
    if root and not is_within(folder, root):
        raise InputError(f"{subject}: lies outside --root {root}")
    stated, tree = statement.subject.digest or {}, scan(subject, root)
    links = [subject / entry.path for entry in tree.entries if entry.type == "link"]
    links_outside = not all(is_within(link, root or folder) for link in links)
    differences, unchecked = _compare("the subject", stated, tree), []
    if differences and links_outside and stated.get(TREE_DIGEST) == tree.digests()[TREE_DIGEST]:
        differences = []
        unchecked.append("the subject: its sha256 covers links that lead outside the root; pass --root")
    if len(statement.subjects) > 1:
        unchecked.append("the statement names further subjects, and its rows are held against the first alone")
    for dependency in imports_of(statement):
        name = dependency.name or ""
        if "\0" in name or not is_within(folder / name, root or folder):
            unchecked.append(f"{name}: lies outside the root, so it was not read; pass --root")
            continue
        try:
            differences += _compare(name, dependency.digest or {}, scan(folder / name))
        except InputError as error:
            differences.append(str(error))
    return differences, unchecked


def _compare(what: str, stated: Mapping[str, str], tree: Tree) -> list[str]:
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
