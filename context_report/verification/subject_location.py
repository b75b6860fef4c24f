"""A subject's name and its place in a project can change its rows, though no digest covers them."""

import posixpath
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from context_report._util.text import short
from context_report.statement.fields import nested
from context_report.verification.remeasure import Supplies, location_of

_LONGEST_NAME = 255


def other_place(statement: Mapping[str, Any], fresh: Mapping[str, Any], supplies: Supplies) -> str:
    """How the verifier's copy is placed otherwise, where only the verifier can mend that."""
    there = location_of(statement)
    if there != location_of(fresh):
        if there is None:
            return "it was measured with no --root; pass none"
        return f"it was measured at {short(there)} in its project; put it there, and pass that project as --root"
    name = _stated_name(statement)
    if supplies.subject.is_file() and name != supplies.subject.name and name in _files_checked(statement):
        return f"it was measured as {short(name)}; give your copy that name"
    return ""


@contextmanager
def under_its_name(statement: Mapping[str, Any], supplies: Supplies) -> Iterator[Supplies | None]:
    """The same folder, reached by a link of the name that it was measured under. None if there is no other name."""
    name, folder = _stated_name(statement), supplies.subject.resolve()
    plain = name.isprintable() and len(name.encode()) <= _LONGEST_NAME and name not in ("", ".", "..")
    if not plain or name == supplies.subject.absolute().name or not folder.is_dir():
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
        (link := Path(scratch, name)).symlink_to(folder)
        yield replace(supplies, subject=link)


def _stated_name(statement: Mapping[str, Any]) -> str:
    return posixpath.basename(str(statement["subject"][0].get("name", "")))


def _files_checked(statement: Mapping[str, Any]) -> list[Any]:
    rows = (row for row in statement["predicate"]["attributes"] if row["attribute"] == "conformance")
    checked = nested(next(rows, {}), "values").get("checked")
    return checked if isinstance(checked, list) else []
