"""Is a statement about these bytes?"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report.statement.digests import TREE_DIGEST, Tree, is_within, scan


def imports_of(statement: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    listed = statement["predicate"].get("resolvedDependencies", [])
    return [each for each in listed if each.get("annotations", {}).get("role") == "import"]


def binding(statement: Mapping[str, Any], subject: Path, root: Path | None) -> tuple[list[str], list[str]]:
    """The digests that differ, and those that could not be checked. An import is read only within the root."""
    folder = subject if subject.is_dir() else subject.parent
    if root and not is_within(folder, root):
        raise InputError(f"{subject}: lies outside --root {root}")
    stated, tree = statement["subject"][0]["digest"], scan(subject, root)
    leaves = any(each.type == "link" and not is_within(subject / each.path, root or folder) for each in tree.entries)
    differences, unchecked = _compare("the subject", stated, tree), []
    if differences and leaves and stated.get(TREE_DIGEST) == tree.digests()[TREE_DIGEST]:
        differences = []
        unchecked.append("the subject: its sha256 covers links that lead outside the root; pass --root")
    if len(statement["subject"]) > 1:
        unchecked.append("the statement names further subjects, and its rows are held against the first alone")
    for dependency in imports_of(statement):
        name = dependency.get("name", "")
        if "\0" in name or not is_within(folder / name, root or folder):
            unchecked.append(f"{name}: lies outside the root, so it was not read; pass --root")
            continue
        try:
            differences += _compare(name, dependency.get("digest", {}), scan(folder / name))
        except InputError as error:
            differences.append(str(error))
    return differences, unchecked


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
