"""Allows for a subject's name and its place in a project, which can change its rows though no digest covers them."""

import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from context_report._util.text import short
from context_report.statement.model import Statement
from context_report.statement.values import ConformanceValues
from context_report.verification.remeasure import VerifierInputs, location_of

_LONGEST_NAME = 255


def location_mismatch(statement: Statement, remeasured: Statement, inputs: VerifierInputs) -> str:
    """Return how the verifier's copy is placed or named otherwise, where only the verifier can mend that, or ""."""
    there = location_of(statement)
    if there != location_of(remeasured):
        if there is None:
            return "it was measured with no --root; pass none"
        return f"it was measured at {short(there)} in its project; put it there, and pass that project as --root"
    name = _stated_name(statement)
    if inputs.subject.is_file() and name != inputs.subject.name and name in _files_checked(statement):
        return f"it was measured as {short(name)}; give your copy that name"
    return ""


@contextmanager
def under_stated_name(statement: Statement, inputs: VerifierInputs) -> Iterator[VerifierInputs | None]:
    """Reach the subject's folder by a link of the name that it was measured under. Yield None if it has no other."""
    name, folder = _stated_name(statement), inputs.subject.resolve()
    plain = name.isprintable() and len(name.encode()) <= _LONGEST_NAME and name not in ("", ".", "..")
    if not plain or name == inputs.subject.absolute().name or not folder.is_dir():
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
        link = Path(scratch, name)
        link.symlink_to(folder)
        yield replace(inputs, subject=link)


def _stated_name(statement: Statement) -> str:
    return posixpath.basename(statement.subject.name or "")


def _files_checked(statement: Statement) -> Sequence[str]:
    row = statement.rows.get("conformance")
    if row is None:
        return ()
    return row.values_as(ConformanceValues).checked or ()
