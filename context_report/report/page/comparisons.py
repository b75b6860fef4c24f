"""Puts the clients of one artifact side by side, with the figures that `check` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from context_report._util.text import one_line
from context_report.profiles.registry import client_title
from context_report.report.inputs import ReportedStatement, ReportInput, StoreEntry
from context_report.repository.clients import in_order
from context_report.repository.figures import subject_table
from context_report.repository.result import Measured
from context_report.repository.screen import legend
from context_report.statement.overview import NO_REASON


@dataclass
class _Artifact:
    """One catalog entry, for all its clients."""

    places: dict[str, int]
    """For each target, the place of its statement in the report."""
    unmeasured: list[StoreEntry]


def comparisons(report: ReportInput) -> list[dict[str, Any]]:
    """Return a table for each catalog entry. A statement that belongs to no entry has one of its own."""
    artifacts: dict[tuple[str | None, str] | int, _Artifact] = {}
    for place, reported in enumerate(report.statements):
        key, target = (reported.catalog, reported.entry.name), reported.statement.target
        is_alone = not reported.entry.name or (key in artifacts and target in artifacts[key].places)
        artifacts.setdefault(place if is_alone else key, _Artifact({}, [])).places[target] = place
    for entry in report.unmeasured_entries:
        if artifact := artifacts.get((entry.catalog, entry.name)):
            artifact.unmeasured.append(entry)
    return [_comparison(artifact, report.statements) for artifact in artifacts.values()]


def _comparison(artifact: _Artifact, statements: Sequence[ReportedStatement]) -> dict[str, Any]:
    places = [artifact.places[target] for target in in_order(artifact.places)]
    members = [statements[place] for place in places]
    # Another producer may leave out the row that every figure rests on.
    is_comparable = all("reachability" in each.statement.rows for each in members)
    figures = [subject_table(_as_one_subject(members))] if is_comparable else []
    remarks = [remark for table in figures for remark in table.remarks]
    for entry in artifact.unmeasured:
        remarks.append(one_line(f"Not measured for {client_title(entry.target)}: {entry.reason or NO_REASON}"))
    return {
        "items": places,
        "clients": [one_line(client_title(each.statement.target)) for each in members],
        "lines": [line for table in figures for line in table.lines],
        "legend": legend(figures),
        "remarks": remarks,
    }


def _as_one_subject(members: Sequence[ReportedStatement]) -> list[Measured]:
    kind = members[0].entry.kind or members[0].kind
    return [Measured(".", kind, is_folder=True, statement=each.statement) for each in members]
