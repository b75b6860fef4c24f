"""The public function that compares two statements, stores or outputs of `check`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report.policy.enforcement import read_statements
from context_report.repository.changes.comparison import compare
from context_report.repository.changes.model import Diff
from context_report.repository.result import CheckResult, Measured, NotMeasured
from context_report.statement.findings import Finding
from context_report.statement.model import Statement

Source = str | os.PathLike[str] | Mapping[str, Any] | Statement | CheckResult


def diff(old: Source, new: Source) -> Diff:
    """Say what changed from `old` to `new`. No signature is checked, and nothing is measured.

    Each is a statement, an envelope, the result or the JSON of `check`, a file that holds any of those, or a store.
    """
    before, after = _read(old), _read(new)
    if len(before.measured) == len(after.measured) == 1:
        # One subject is often measured in folders of different names.
        only, path = before.measured[0], after.measured[0].path
        if only.target != after.measured[0].target:
            raise InputError(f"the old statement is for {only.target}, and the new one for {after.measured[0].target}")
        before = replace(before, measured=[replace(only, path=path)])
    return compare(before, after)


def _read(source: Source) -> CheckResult:
    if isinstance(source, CheckResult):
        return source
    if isinstance(source, Statement):
        return _from_statements(source)
    if isinstance(source, Mapping):
        return _from_check(source, "the result") if "statements" in source else _from_statements(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"diff needs a path, a statement or a result of check, not {type(source).__name__}")
    document = None if os.path.isdir(source) else read_json(Path(source))
    if isinstance(document, dict) and "statements" in document:
        return _from_check(document, os.fspath(source))
    return _from_statements(source)


def _from_statements(source: str | os.PathLike[str] | Mapping[str, Any] | Statement) -> CheckResult:
    """A store's statements do not say where their subjects are, so each is placed by its catalog and name."""
    statements, entries = read_statements(source)
    has_many_catalogs = len({stored.catalog for stored in statements}) > 1
    measured = []
    for stored in statements:
        measured.append(_placed(stored.typed, f"{stored.catalog}/" if has_many_catalogs and stored.catalog else ""))
    passed_over = [
        NotMeasured(str(entry["name"]), entry["target"], str(entry.get("reason", "its statement is gone.")))
        for entry in entries
        if entry.get("status") != "delisted"
    ]
    return CheckResult(Path(), measured, passed_over)


def _from_check(document: Mapping[str, Any], where: str) -> CheckResult:
    statements, unmeasured = document["statements"], document.get("notMeasured", [])
    findings = document.get("findings", [])
    for items in (statements, unmeasured, findings):
        if not isinstance(items, list) or not all(isinstance(each, dict) for each in items):
            raise InputError(f"{where}: statements, notMeasured and findings must be lists of objects")
    try:
        measured = [_placed(read_statements(each)[0][0].typed) for each in statements]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    result = CheckResult(Path(), measured, findings=[Finding.from_dict(each) for each in findings])
    # The list also repeats what the statements say of their own parts, and only the rest are whole subjects.
    repeated = {(each.target, each.to_dict()["reason"]) for each in result.not_measured}
    entries = [
        NotMeasured(str(each.get("path")), str(each["target"]) if each.get("target") else None, str(each.get("reason")))
        for each in unmeasured
    ]
    return replace(result, passed_over=[each for each in entries if (each.target, each.reason) not in repeated])


def _placed(statement: Statement, prefix: str = "") -> Measured:
    name = statement.subject.name or "(unnamed)"
    is_file = any(finding.path == name for row in statement.rows.values() for finding in row.findings)
    return Measured(prefix + name, statement.kind, not is_file, statement)
