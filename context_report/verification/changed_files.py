"""Names the files behind a digest that does not match. A statement lists none, so git is asked."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import ContextReportError
from context_report._util.text import short, some
from context_report.artifacts.ignored_files import FileChoice, git_records, repository_root
from context_report.statement.digests import Entry, Tree

_MODES = {"file": "100644", "executable": "100755", "link": "120000"}
_SHA1_DIGITS = 40


def explain_mismatch(subject: Path, tree: Tree, stated: Mapping[str, str]) -> str:
    """Return a clause that names the files of a folder that differ, or may. It is empty if git cannot tell."""
    folder = Path(os.path.realpath(subject))
    if repository_root(folder) is None:
        return ""
    try:
        ignored = FileChoice("git").ignored(folder)
        shipped = tuple(entry for entry in tree.entries if folder / entry.path not in ignored)
        if shipped != tree.entries and Tree(True, shipped).digests()["sha256"] == stated.get("sha256"):
            return f"; it matches without what git ignores: {_listed(ignored.below(folder))}"
        changed = _changed_since_commit(folder, shipped)
    except (ContextReportError, OSError):
        return ""
    return f"; these differ from the last commit: {_listed(changed)}" if changed else ""


def _changed_since_commit(folder: Path, entries: tuple[Entry, ...]) -> list[str]:
    """Compare the files here, as `git diff` could start a filter that the repository names."""
    records = {name: fields.split() for fields, name in git_records(folder, "ls-tree", "-r", "HEAD")}
    if not records:
        return []
    submodules = tuple(f"{name}/" for name, (_, kind, _) in records.items() if kind == "commit")
    committed = {name: (mode, id) for name, (mode, kind, id) in records.items() if kind == "blob"}
    changed = []
    for entry in entries:
        mode, id = committed.pop(entry.path, ("", ""))
        if entry.path.startswith(submodules):
            continue
        if mode != _MODES.get(entry.type) or id != _blob_id(folder, entry, len(id)):
            changed.append(entry.path)
    return sorted([*changed, *committed])


def _blob_id(folder: Path, entry: Entry, digits: int) -> str:
    digest = hashlib.new("sha1" if digits == _SHA1_DIGITS else "sha256", usedforsecurity=False)
    if entry.type == "link":
        target = os.fsencode(entry.link)
        digest.update(b"blob %d\0%s" % (len(target), target))
        return digest.hexdigest()
    with (folder / entry.path).open("rb") as file:
        digest.update(b"blob %d\0" % os.fstat(file.fileno()).st_size)
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _listed(names: list[str]) -> str:
    return some([short(name) for name in names])
