"""Places the calls that a guard no longer stops at the line where the guard was edited."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from context_report._util.files import read_within
from context_report._util.text import some
from context_report.repository.changes.model import ChangeKind, Diff
from context_report.repository.changes.subject import stopped_risky_calls
from context_report.repository.result import Measured

_PATH_WORD = re.compile(r"[\w./-]{1,300}")


class _Edit(NamedTuple):
    path: str
    line: int


def with_guard_edits(diff: Diff, old_root: Path) -> Diff:
    """Put each lost call at the first edit of its guards' files, and list the edits, since any may be the cause."""
    changes, remarks = list(diff.changes), list(diff.remarks)
    for old in diff.old.measured:
        key = (ChangeKind.NO_LONGER_STOPPED, old.name, old.target, old.path)
        lost = [index for index, each in enumerate(changes) if (each.kind, each.subject, each.target, each.path) == key]
        files = _guard_files(old, old_root) if lost else []
        edits = [edit for path in files for edit in _edits(path, old_root, diff.new.root)]
        if edits:
            for index in lost:
                changes[index] = replace(changes[index], path=edits[0].path, line=edits[0].line)
        if len(edits) > 1:
            places = some([f"{edit.path}:{edit.line}" for edit in edits], 8)
            remarks.append(f"The guards of {old.name} were edited at {places}. Any of these may be the cause.")
    return replace(diff, changes=changes, remarks=list(dict.fromkeys(remarks)))


def _guard_files(old: Measured, root: Path) -> list[str]:
    """Return the files that declare the hooks which stopped a call, after the files of the subject that they name."""
    guards = {name for call in stopped_risky_calls(old) for name in call.by or ()}
    configs = dict.fromkeys(old.located(part.path) for part in old.components if part.name in guards)
    scripts = []
    for config in configs:
        for word in _PATH_WORD.findall(read_within(root, config) or ""):
            # A variable, such as the plugin's root, may stand before the first slash.
            scripts += [old.located(posixpath.normpath(name)) for name in (word, word.partition("/")[2])]
    return list(dict.fromkeys([*scripts, *configs]))


def _edits(path: str, old_root: Path, new_root: Path) -> Iterator[_Edit]:
    """Yield the first line of each run of lines that differs, as the file numbers them now."""
    old, new = read_within(old_root, path), read_within(new_root, path)
    if old is None or new is None or old == new:
        return
    lines = new.removesuffix("\n").split("\n")
    for tag, _, _, start, _ in SequenceMatcher(None, old.removesuffix("\n").split("\n"), lines).get_opcodes():
        if tag != "equal":
            yield _Edit(path, min(start + 1, len(lines)))
