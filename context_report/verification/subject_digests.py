"""Checks that a statement is about a subject's bytes, and about those of the files that it imports."""

import logging
from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import short, some
from context_report._util.windows import on_windows
from context_report.artifacts.ignored_files import FileChoice, IgnoredFiles
from context_report.statement.digests import TREE_DIGEST, Tree, is_within, scan
from context_report.statement.model import Resource, Statement
from context_report.verification.changed_files import explain_mismatch

_NO_EXECUTE_BITS = "its execute bits and links cannot be checked on Windows; verify it in WSL"


def imports_of(statement: Statement) -> list[Resource]:
    """Return the files outside the subject that it imports, as the statement lists them."""
    listed = statement.predicate.resolved_dependencies or ()
    return [each for each in listed if (each.annotations or {}).get("role") == "import"]


def ignored_for(statement: Statement, subject: Path, root: Path | None) -> IgnoredFiles:
    """Return what is left out of a subject by the `--files` that the statement records. With none, nothing is."""
    settings = [each for each in statement.predicate.configuration or () if each.name == "settings"]
    asks_git = any((each.annotations or {}).get("files") == "git" for each in settings)
    ignored = FileChoice("git" if asks_git else "all").ignored(subject, root)
    return ignored.for_kind(statement.kind) if subject.is_dir() else ignored


def check_digests(statement: Statement, subject: Path, root: Path | None) -> tuple[list[str], list[str]]:
    """Describe the digests that differ, and those that could not be checked. An import is read only within the root."""
    folder = subject if subject.is_dir() else subject.parent
    if root and not is_within(folder, root):
        raise InputError(f"{subject}: lies outside --root {root}")
    ignored = ignored_for(statement, subject, root)
    left_out = ignored.below(subject)
    if left_out:
        shown = some([short(name) for name in left_out])
        logging.getLogger("context_report").warning("The statement does not cover what git ignores: %s.", shown)
    stated, tree = statement.subject.digest or {}, scan(subject, root, hidden=ignored)
    links = [subject / entry.path for entry in tree.entries if entry.type == "link"]
    links_outside = not all(is_within(link, root or folder) for link in links)
    differences, unchecked = _compare("the subject", stated, tree), []
    if differences and links_outside and stated.get(TREE_DIGEST) == tree.digests()[TREE_DIGEST]:
        differences = []
        unchecked.append("the subject: its sha256 covers links that lead outside the root; pass --root")
    if differences and tree.is_folder:
        differences = [f"{differences[0]}{explain_mismatch(subject, tree, stated)}", *differences[1:]]
    if not differences and _lacks_execute_bits(stated, tree):
        unchecked.append(f"the subject: {_NO_EXECUTE_BITS}")
    if len(statement.subjects) > 1:
        unchecked.append("the statement names further subjects, and its rows are held against the first alone")
    for dependency in imports_of(statement):
        name = dependency.name or ""
        if "\0" in name or not is_within(folder / name, root or folder):
            unchecked.append(f"{name}: lies outside the root, so it was not read; pass --root")
            continue
        try:
            imported = scan(folder / name, hidden=ignored)
        except InputError as error:
            differences.append(str(error))
            continue
        differences += _compare(name, dependency.digest or {}, imported)
        if _lacks_execute_bits(dependency.digest or {}, imported):
            unchecked.append(f"{name}: {_NO_EXECUTE_BITS}")
    return differences, unchecked


def _lacks_execute_bits(stated: Mapping[str, str], tree: Tree) -> bool:
    """Return whether the tree digest differs on a system that has no execute bits to compare."""
    return on_windows() and stated.get(TREE_DIGEST) not in (None, tree.digests()[TREE_DIGEST])


def _compare(what: str, stated: Mapping[str, str], tree: Tree) -> list[str]:
    actual = tree.digests()
    if "sha256" not in stated:
        return [f"{what}: the statement gives no sha256 digest"]
    if stated["sha256"] != actual["sha256"]:
        return [f"{what}: its content differs (sha256)"]
    if _lacks_execute_bits(stated, tree):
        return []
    return [
        f"{what}: its execute bits or links differ ({name})"
        for name, digest in actual.items()
        if stated.get(name, digest) != digest
    ]
